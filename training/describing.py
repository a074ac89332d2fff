"""Teaches a bundle crops and causes from a file that describes them, with no photos."""

import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import ValidationError

from schemas import limits
from schemas.crops import crop_name
from schemas.descriptions import Descriptions
from schemas.errors import BadInput, NotFound, TooLarge
from schemas.labels import HEALTHY, View, is_healthy, normalise
from worker.inference import hub, siglip
from worker.inference.bundle import Bundle, check_destination, derive_bundle
from worker.inference.readout import Array
from worker.inference.sentences import SentenceVectors

T = TypeVar("T")
Group = tuple[str, ...]
WHAT_IT_IS = ("a field of {crop}", "a photo of {crop} plants", "a close-up of a {crop} leaf")


def read_descriptions(path: Path) -> Descriptions:
    if not path.is_file():
        raise NotFound(f"There is no file {path}.")
    if path.stat().st_size > limits.DESCRIPTIONS_BYTES:
        raise TooLarge(f"{path.name} is larger than {limits.DESCRIPTIONS_BYTES // limits.MB} MB.")
    try:
        found = Descriptions.model_validate(tomllib.loads(path.read_text("utf-8-sig")))
    except UnicodeDecodeError:
        raise BadInput(f"{path.name} is not UTF-8 text. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise BadInput(f"{path.name} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise BadInput(f"{path.name}: {_first_problem(error)}") from None
    if not found.crops and not found.causes and not found.others:
        raise BadInput(f"{path.name} describes nothing. Start with a line such as [crops.teff] or [causes.frost].")
    return found


def describe(parent: Bundle, added: Descriptions, out: Path) -> Bundle:
    """Writes a bundle with more crops or causes described.

    A crop or cause that the bundle has already gets the new description in place of its old one.
    """
    check_destination(out)
    if not (language := parent.manifest.language):
        raise BadInput(f"Bundle {parent.name} cannot read descriptions. Start from one that can, with --model field.")
    old, vectors = language.descriptions, SentenceVectors.of(parent)
    try:
        merged = Descriptions(
            crops=_merged(old.crops, added.crops, crop_name),
            causes=_merged(old.causes, added.causes, lambda name: HEALTHY if is_healthy(name) else normalise(name)),
            others=list(dict.fromkeys([*old.others, *added.others])),
        )
    except ValidationError as error:
        raise BadInput(f"With the bundle's own descriptions, {_first_problem(error)}") from None
    if not (merged.causes[HEALTHY].plot and merged.causes[HEALTHY].leaf):
        raise BadInput("Every cause is measured against healthy, so healthy needs both plot and leaf sentences.")
    known = dict(zip(_groups(old), vectors.flat(), strict=True))
    changes = {"language": language.model_copy(update={"descriptions": merged})}
    return derive_bundle(out, parent, changes, embed_descriptions(merged, vectors.healthy_photo, known).tensors())


def embed_descriptions(
    descriptions: Descriptions, healthy_photo: Array, known: Mapping[Group, Array]
) -> SentenceVectors:
    """Turns descriptions into sentence vectors.

    `known` holds the vectors of groups of sentences that need not be read again.
    """
    from worker.inference.text_encoder import embed_sentences

    groups, vectors = _groups(descriptions), {(): np.zeros(siglip.WIDTH, np.float32), **known}
    if sentences := sorted({sentence for group in groups if group not in vectors for sentence in group}):
        files = (hub.download(hub.CHECKPOINT), hub.download(hub.VOCABULARY))
        read = dict(zip(sentences, embed_sentences(sentences, *files), strict=True))
        vectors |= {group: np.mean([read[one] for one in group], 0) for group in groups if group not in vectors}
    flat, crops = np.stack([vectors[group] for group in groups]), len(descriptions.crops)
    causes, what, others = np.split(flat, np.cumsum([crops * len(descriptions.causes) * len(View), crops]))
    return SentenceVectors(causes.reshape(crops, -1, len(View), siglip.WIDTH), what, others, healthy_photo)


def _groups(descriptions: Descriptions) -> list[Group]:
    """The sentences behind each vector, in the order of `SentenceVectors.flat`."""
    words = {name: crop.called or name.replace("_", " ") for name, crop in descriptions.crops.items()}

    def about(crop: str, sentences: Iterable[str]) -> Group:
        return tuple(sentence.replace("{crop}", words[crop]) for sentence in sentences)

    causes = [
        about(crop, sentences)
        for crop in words
        for cause in descriptions.causes.values()
        for sentences in (cause.plot, cause.leaf)
    ]
    crops = [
        about(name, [*WHAT_IT_IS, f"{{crop}}, {crop.looks}"] if crop.looks else list(WHAT_IT_IS))
        for name, crop in descriptions.crops.items()
    ]
    return [*causes, *crops, *((sentence,) for sentence in descriptions.others)]


def _merged(old: Mapping[str, T], added: Mapping[str, T], key: Callable[[str], str]) -> dict[str, T]:
    spellings = {key(name): name for name in old}
    return {**old, **{spellings.setdefault(key(name), name): described for name, described in added.items()}}


def _first_problem(error: ValidationError) -> str:
    first = error.errors()[0]
    problem = first["msg"].removeprefix("Value error, ")
    if first["type"] == "extra_forbidden":
        problem = "unknown. Tables are [crops.NAME], with looks and called, and [causes.NAME], with plot and leaf"
    return f"{'.'.join(map(str, first['loc']))}: {problem}."
