"""Commands that make and measure bundles."""

import time
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cropclaim.cli.common import AsJson, BundleOption, connect, counts, listed, report, say, start
from cropclaim.cli.figures import show_comparison, show_data, show_evaluation
from cropclaim.wording import percent
from schemas.errors import BadInput

if TYPE_CHECKING:
    from schemas.bundle import Labels
    from schemas.settings import Settings
    from training.data.examples import DataSet
    from worker.inference.bundle import Bundle

DATA_HELP = "A table (path, crop, condition), class folders or an Eyes on the Ground layout."
Data = Annotated[Path, typer.Argument(help=DATA_HELP)]
Out = Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write. Run again to resume.")]
Crops = Annotated[str | None, typer.Option(metavar="A,B", help="The covered crops. The rest are Others. Default: all.")]
PresetName = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="heads (the default) takes seconds. fast, accurate and tiny tune a backbone."),
]
Parent = Annotated[
    str | None, typer.Option("--model", metavar="BUNDLE", help="The bundle to start from. Default: the active one.")
]
Epochs = Annotated[int | None, typer.Option(min=0, max=1000, help="Of backbone tuning. Default: the preset's.")]
Seed = Annotated[int, typer.Option(min=0, max=10**9)]
Report = Annotated[
    Path | None, typer.Option("--out", "--report", metavar="HTML", dir_okay=False, help="Write a report with plots.")
]


def train(
    out: Out,
    data: Annotated[Path | None, typer.Argument(help=DATA_HELP)] = None,
    preset: PresetName = None,
    model: Parent = None,
    crops: Crops = None,
    head: Annotated[
        str | None, typer.Option(metavar="NAME", help="A diagnosis head that `compare` lists, for a tuned backbone.")
    ] = None,
    from_reviews: Annotated[
        bool, typer.Option("--from-reviews", help="Learn from assessed claims, and DATA if given.")
    ] = False,
    epochs: Epochs = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Teach a bundle your labelled photos or reviews, or tune a new one on them."""
    settings, began = _start_training(), time.monotonic()
    from training.data.examples import DataSet
    from training.presets import HEADS, preset_named

    if not data and not from_reviews:
        raise BadInput("Name the labelled photos, or pass --from-reviews.")
    asks_for_tuning = head is not None or epochs is not None
    preset = preset or ("fast" if asks_for_tuning else HEADS)
    if preset == HEADS and asks_for_tuning:
        raise BadInput("--head and --epochs are for the presets that tune a backbone.")
    tuning = None if preset == HEADS else preset_named(preset, epochs)
    if tuning and model:
        raise BadInput(f"--model is for the heads preset. The {preset} preset makes a new bundle.")
    found, db = _understood(data, _only(crops)) if data else DataSet([]), connect()[0] if from_reviews else None
    if tuning:
        from training.data.reviews import with_reviews
        from training.train import Recipe, train
        from worker.inference.devices import torch_device

        recipe, device = Recipe(tuning, listed(crops), head or Recipe.head, seed), torch_device(settings.device)
        with with_reviews(db, settings, found, out, _only(crops) or "") if db else nullcontext():
            bundle = train(found, out, recipe, device)
    else:
        from training.heads.programme import fit_programme

        bundle = fit_programme(_bundle(settings, model), settings, found, out, listed(crops), db, seed)
    _report_bundle(bundle, began, as_json)


def add_crop(
    data: Data, out: Out, model: Parent = None, crops: Crops = None, seed: Seed = 0, as_json: AsJson = False
) -> None:
    """Teach a bundle one more crop, leaving its backbone and its adapters as they are."""
    settings, began = _start_training(), time.monotonic()
    from training.data.examples import keep_new_crops

    found, parent = _understood(data, _only(crops)), _bundle(settings, model)
    new = keep_new_crops(found, parent.manifest.known, listed(crops))
    if parent.manifest.cascade[0].kernel:
        from training.heads.programme import fit_programme

        bundle = fit_programme(parent, settings, found, out, new, seed=seed)
    else:
        from training.adding import add_crop
        from worker.inference.devices import torch_device

        bundle = add_crop(parent, found, new, out, torch_device(settings.device), seed)
    _report_bundle(bundle, began, as_json)


def describe(
    file: Annotated[Path, typer.Argument(help="A TOML file with [crops.NAME] and [causes.NAME] tables.")],
    out: Annotated[Path, typer.Option(metavar="BUNDLE", help="The folder to write.")],
    model: Parent = None,
    as_json: AsJson = False,
) -> None:
    """Add crops or causes to a bundle by describing them in words, with no photos."""
    settings = _start_training()
    from training.describing import describe, read_descriptions

    added = read_descriptions(file)
    bundle = describe(_bundle(settings, model), added, out)
    content = {"model": bundle.name, "out": str(out), "crops": list(added.crops), "causes": list(added.causes)}
    lines = [
        f"Wrote bundle {bundle.name} to {out}.",
        *(f"  {kind}: {', '.join(content[kind])}" for kind in ("crops", "causes") if content[kind]),
        f"Put it to work with: cropclaim model promote {out}",
    ]
    report(content, as_json, lambda _: say(*lines))


def evaluate(
    data: Data,
    model: BundleOption = None,
    out: Report = None,
    split: Annotated[
        str | None, typer.Option(help="train, val, test or all. Default: test, else every unseen photo.")
    ] = None,
    crop: Annotated[str | None, typer.Option(help="The crop, where DATA does not name it.")] = None,
    studies: Annotated[bool, typer.Option("--studies", help="Add the papers' stress tests and ablations.")] = False,
    study: Annotated[
        str | None,
        typer.Option(
            metavar="A,B", help="Add these: stress, gates, msp, temperature; or v11, adding, transfer, which train."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure a bundle on labelled photos, source by source."""
    settings = _start_training()
    from training.evaluation.evaluate import STUDIES, evaluate

    bundle = _bundle(settings, model)
    crops = bundle.manifest.cascade[0].labels.crop_names
    found = _understood(data, crop or (crops[0] if len(crops) == 1 else None), bundle.manifest.known)
    usual = STUDIES[:4] if studies else ()
    figures, run = evaluate(bundle, settings, found, split, [*usual, *listed(study)])
    if out:
        from training.evaluation.report import write_report

        write_report(out, figures, run)
    report(figures, as_json, show_evaluation)


def compare(
    data: Data,
    systems: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Default: every head. Also simple-cnn, resnet18, efficientnet-b0, v11."),
    ] = None,
    crops: Crops = None,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="How many.")] = 5,
    backbone: Annotated[
        str | None, typer.Option(metavar="NAME", help="Any timm model. Default: the fast preset's.")
    ] = None,
    size: Annotated[int, typer.Option(min=32, max=1024, help="The backbone's input size.")] = 224,
    epochs: Annotated[int, typer.Option(min=0, max=1000, help="Of backbone tuning, or of end-to-end training.")] = 3,
    end_to_end: Annotated[
        bool, typer.Option("--end-to-end", help="Train each head with its own copy of the backbone.")
    ] = False,
    out: Report = None,
    as_json: AsJson = False,
) -> None:
    """Train and test the papers' systems on one split, over several seeds. Run again to resume."""
    settings = _start_training()
    from training.comparison.compare import Protocol, compare, write_report
    from training.comparison.systems import tuning_for
    from training.presets import SMALL
    from worker.inference.devices import torch_device

    protocol = Protocol(tuning_for(backbone or SMALL, size, epochs), listed(crops), end_to_end)
    found, device = _understood(data, _only(crops)), torch_device(settings.device)
    figures = compare(found, listed(systems), seeds, protocol, settings.cache / "comparison", device)
    if out:
        write_report(out, figures)
    report(figures, as_json, show_comparison)


def _understood(data: Path, crop: str | None, known: "Labels | None" = None) -> "DataSet":
    """Reads a data set, and says what it was taken to hold before any time is spent on it."""
    from training.data.examples import spell_as_known
    from training.data.layouts import read_data

    found = read_data(data, crop)
    unknown = spell_as_known(found, known) if known else []
    show_data(found, unknown)
    return found


def _start_training() -> "Settings":
    from worker.inference.runtimes import require_networks

    require_networks()
    return start()


def _only(crops: str | None) -> str | None:
    return names[0] if len(names := listed(crops)) == 1 else None


def _bundle(settings: "Settings", model: str | None) -> "Bundle":
    from worker.policy import registry

    if model and (Path(model).exists() or registry.is_packaged(model)):
        return registry.open_written(model, settings)
    db, _ = connect()
    return registry.resolve(db, settings, model or registry.active_bundle(db, settings))


def _report_bundle(bundle: "Bundle", began: float, as_json: bool) -> None:
    manifest = bundle.manifest
    heads, checked = manifest.cascade[0], manifest.metrics["val"]
    content = {"model": bundle.name, "out": str(bundle.folder), "seconds": round(time.monotonic() - began)}
    content |= {"crops": heads.labels.crops, "tau": heads.tau, "metrics": manifest.metrics} | manifest.training

    def show(_: object) -> None:
        say(f"Wrote bundle {bundle.name} to {bundle.folder} in {content['seconds']} s.")
        say(*(f"  {crop}: {', '.join(conditions)}" for crop, conditions in heads.labels.crops.items()))
        if few := manifest.training.get("too_few_labels"):
            say(f"Not learnt, for want of both healthy and damaged plots: {', '.join(few)}.")
        counts("Photos", manifest.training["photos"])
        counts("Left out", {why: left["photos"] for why, left in manifest.training["left_out"].items()})
        say("", f"On photos held out of fitting, {percent(checked.get('accuracy'), 0)} got the right answer.")
        if not heads.tau:
            say("It calls none of your photos healthy yet: that takes more damaged plots to learn from.")
        if manifest.programme and not manifest.language:
            say("Its backbone was tuned on other photos. Whole plots are learnt better with --model field.")
        say(f"Measure it with: cropclaim evaluate DATA --model {bundle.folder}")

    report(content, as_json, show)
