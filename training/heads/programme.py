"""The `heads` preset: gives a bundle heads for a programme's own photos, in front of those that it was made with.

The first heads and the descriptions stay as they are, and still answer the photos that the new heads do not know.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from schemas.bundle import Labels
from schemas.crops import crop_name
from schemas.errors import BadInput
from schemas.labels import normalise
from schemas.settings import Settings
from training.data.examples import DataSet, count_classes, labels_of
from training.data.prepared import Prepared, prepare
from training.evaluation.metrics import headline_values
from training.evaluation.observing import HeadOutputs, Run
from training.heads.embedding import Embedder, rows_of, space_of
from training.heads.fitting import fit_heads
from training.heads.rehearsal import rehearsal
from training.heads.reviews import reviewed_rows, without_reviews_in
from training.heads.ridge import choose_smoothing
from training.heads.rows import Rows, rare_kinds_first
from training.workspace import workspace
from worker.db.database import Database
from worker.inference.bundle import SEEN, Bundle, check_destination, derive_bundle
from worker.inference.embedding import CENTRE, Space
from worker.inference.kernel_heads import PROGRAMME, load_bank
from worker.inference.readout import Array

# Fitting takes time with the cube of this.
MOST_ROWS = 3000
# With fewer, leaving one plot out leaves nothing of its kind to learn from.
LEAST_GROUPS = 2
TOO_MANY = f"heads learn from at most {MOST_ROWS:,} photos, the rarest kinds first"


def fit_programme(
    parent: Bundle,
    settings: Settings,
    data: DataSet,
    out: Path,
    crops: Sequence[str] = (),
    reviews_in: Database | None = None,
    seed: int = 0,
) -> Bundle:
    check_destination(out)
    embedder, space, earlier = Embedder(parent, settings), space_of(parent), _earlier_rows(parent)
    new, seen, tests = [], [parent.tensor(SEEN)], 0
    if reviews_in:
        new.append(reviewed_rows(reviews_in, embedder, space, data, crops[0] if len(crops) == 1 else ""))
        earlier = [without_reviews_in(reviews_in, rows) for rows in earlier]
    if data.examples:
        labelled, prepared = _labelled_rows(embedder, space, data, out, crops, seed)
        new.append(labelled)
        seen.append(prepared.seen())
        tests = len(prepared.of("test"))

    own = _spelt_alike(Rows.joined([*earlier, *new]).latest_of_each_photo(), parent.manifest.known)
    seen.append(own.photo)
    own = own.take(rare_kinds_first(list(zip(own.crop, own.condition, strict=True)), MOST_ROWS, seed))
    taught, too_few = _teachable(own, crops, _crops_taught(parent))
    covered = own.take(np.isin(own.crop, taught))
    rows = Rows.joined([own, rehearsal(parent, space, covered, seed)])
    fitted = fit_heads(space, rows, labels_of(rows.examples(), taught), choose_smoothing(space, covered, seed))

    training = {
        "photos": {"train": sum(map(len, new)), "test": tests},
        "classes": count_classes(own.examples()),
        "left_out": data.summary_of_left_out(),
        "too_few_labels": too_few,
        "recipe": {"preset": "heads", "crops": list(crops), "seed": seed},
        "started_from": f"bundle {parent.name}",
    }
    checked = Run(fitted.checked.examples(), [HeadOutputs(fitted.heads, fitted.triage, fitted.expert)])
    changes = {"programme": fitted.heads, "training": training, "metrics": {"val": headline_values(checked.photos)}}
    tensors = fitted.tensors(PROGRAMME) | {CENTRE: space.centre, SEEN: np.unique(np.concatenate(seen))}
    return derive_bundle(out, parent, changes, tensors)


def _crops_taught(bundle: Bundle) -> list[str]:
    return bundle.manifest.programme.labels.crop_names if bundle.manifest.programme else []


def _earlier_rows(bundle: Bundle) -> list[Rows]:
    """The programme's photos that the bundle has learnt from already, if any."""
    if not (heads := bundle.manifest.programme) or not heads.kernel:
        return []
    rows = Rows.from_bank(load_bank(bundle, PROGRAMME), heads.kernel)
    return [rows.take(~rows.rehearsed)]


def _labelled_rows(
    embedder: Embedder, space: Space, data: DataSet, out: Path, crops: Sequence[str], seed: int
) -> tuple[Rows, Prepared]:
    """The rows of all but the test split. The heads check themselves, so the validation split is learnt from too."""
    # Refuse a wrong crop before any slow step.
    labels_of(data.examples, crops)
    with workspace(out, data, embedder.bundle.name, seed) as work:
        prepared = prepare(data, embedder.bundle.manifest.sizes[:1], work, seed, needs_val=False)
        usable = [row for row, example in enumerate(prepared.examples) if example.split != "test"]
        kinds = [(prepared.examples[row].crop, prepared.examples[row].condition) for row in usable]
        chosen = [usable[place] for place in rare_kinds_first(kinds, MOST_ROWS, seed)]
        data.left_out[TOO_MANY] += [prepared.examples[row].path.name for row in sorted(set(usable) - set(chosen))]
        placed = space.place(embedder.embed_prepared(prepared, chosen, work))
    return rows_of(prepared, chosen, placed), prepared


def _spelt_alike(rows: Rows, known: Labels) -> Rows:
    """Gives each crop and condition one spelling.

    "Corn" and "maize" are one crop, spelt as the bundle spells it, or else as it was first met.
    """

    def respelt(column: Array, key: Callable[[str], str], usual: Iterable[str]) -> Array:
        spellings = {key(name): name for name in usual}
        return np.array([spellings.setdefault(key(name), name) for name in column], object)

    return replace(
        rows,
        crop=respelt(rows.crop, crop_name, known.crops),
        condition=respelt(rows.condition, normalise, (condition for _, condition in known.pairs)),
        stage=respelt(rows.stage, normalise, known.stages),
    )


def _teachable(rows: Rows, wanted: Sequence[str], taught_before: Sequence[str]) -> tuple[list[str], list[str]]:
    """The crops that have both healthy and damaged photos, and those that do not.

    Taught one kind alone, heads would say it of every photo.
    """
    found, asked = set(rows.crop) - {""}, {crop_name(crop) for crop in wanted}
    if missing := asked - {crop_name(crop) for crop in found}:
        raise BadInput(f"No labelled photo of {', '.join(sorted(missing))}. Found: {', '.join(sorted(found))}.")
    plots = {
        crop: [len(set(rows.group[(rows.crop == crop) & kind])) for kind in (rows.healthy, rows.damaged)]
        for crop in sorted(found)
        if not asked or crop_name(crop) in asked or crop in taught_before
    }
    too_few = [crop for crop, counts in plots.items() if min(counts) < LEAST_GROUPS]
    if len(too_few) == len(plots) or any(crop_name(crop) in asked for crop in too_few):
        held = "".join(f" {crop} has {plots[crop][0]} healthy and {plots[crop][1]} damaged." for crop in too_few)
        raise BadInput(
            f"Training needs healthy and damaged photos of a crop, from at least {LEAST_GROUPS} plots each, with the "
            f"condition of undamaged photos written as 'healthy'.{held}"
        )
    return [crop for crop in plots if crop not in too_few], too_few
