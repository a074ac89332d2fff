"""Chooses the photos to evaluate on, and gathers the figures."""

from collections.abc import Callable, Sequence
from functools import partial

from schemas.errors import BadInput
from schemas.settings import Settings
from training.data.examples import DataSet
from training.evaluation import metrics, studies
from training.evaluation.metrics import Figures
from training.evaluation.observing import Run, observe
from worker.inference.bundle import Bundle
from worker.inference.model import Model

STUDIES = ("stress", "gates", "msp", "temperature", "v11", "adding", "transfer")
NEED_TRAINING = STUDIES[4:]


def evaluate(
    bundle: Bundle, settings: Settings, data: DataSet, split: str | None, wanted: Sequence[str] = ()
) -> tuple[Figures, Run]:
    """Measures a bundle on labelled photos.

    Uses `split`; without one, the test split; without that, every photo that the bundle has not learnt from.
    """
    if unknown := [name for name in wanted if name not in STUDIES]:
        raise BadInput(f"There is no study {unknown[0]!r}. Choose from: {', '.join(STUDIES)}.")
    if bundle.manifest.kernel and (slow := [name for name in wanted if name in NEED_TRAINING]):
        raise BadInput(f"The {slow[0]} study is of a bundle with a tuned backbone alone. Try --model starter.")
    model, everything = Model(bundle, settings), DataSet(data.examples)
    split = split or ("test" if any(example.split == "test" for example in data.examples) else None)
    if split and split != "all":
        data.examples = [example for example in data.examples if example.split == split]
        if not data.examples:
            raise BadInput(f"The data has no {split} split.")
    run = observe(model, data, leave_out=() if split else bundle.seen())
    photos = run.photos
    by_source = metrics.grouped(photos, lambda photo: photo.example.source or "all")
    figures: Figures = {
        "model": bundle.name,
        "runtime": model.runtime.name,
        "split": split or "unseen",
        "tau": bundle.manifest.cascade[0].tau,
        "overall": metrics.summary(photos),
        "sources": {source: metrics.summary(members) for source, members in by_source.items()},
        "classes": metrics.classes(photos),
        "routes": metrics.routes(photos),
        "calibration": metrics.calibration(photos),
        "gate_auroc": metrics.gate_auroc(photos),
        "tau_sweep": studies.tau_sweep(run),
        "left_out": data.summary_of_left_out(),
    }
    quick: dict[str, Callable[[], Figures]] = {
        "stress": lambda: studies.stress(model, run),
        "gates": lambda: studies.gate_rules(run),
        "msp": lambda: studies.router_confidence_sweep(run),
        "temperature": lambda: studies.temperature_scaling(run),
    }
    figures["studies"] = {name: study() for name, study in quick.items() if name in wanted}
    if slow := [name for name in NEED_TRAINING if name in wanted]:
        figures["studies"] |= _by_training(bundle, settings, everything, run, slow)
    return figures, run


def _by_training(bundle: Bundle, settings: Settings, data: DataSet, run: Run, wanted: list[str]) -> Figures:
    from training.evaluation.retraining import Retraining
    from training.workspace import workspace
    from worker.inference.devices import torch_device

    with workspace(settings.cache / "studies", data, bundle.name) as work:
        again = Retraining(bundle, data, work, torch_device(settings.device))
        slow: dict[str, Callable[[], Figures]] = {
            "v11": partial(again.against_v11, run),
            "adding": again.adding_crops,
            "transfer": again.transfer,
        }
        return {name: slow[name]() for name in wanted}
