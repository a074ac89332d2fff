from dataclasses import replace

import numpy as np
import pytest
import torch

from schemas.bundle import Backbone, Labels
from schemas.errors import Unavailable
from schemas.settings import Settings
from tests.support.pictures import plot
from training import tuning, weights
from training.comparison.systems import answers
from training.data.layouts import read_data
from training.data.targets import AllTargets
from training.fitting import FeatureSet, fit_head, sentinel_merit
from training.presets import PRESETS, Preset
from training.train import Recipe, train
from worker.inference.cascade import judge
from worker.inference.heads import HEADS, make_head
from worker.inference.loading import load_photo
from worker.inference.model import Model
from worker.inference.network import Encoder

CPU = torch.device("cpu")

pytestmark = pytest.mark.slow


QUICK = replace(
    PRESETS["tiny"].shared, backbone=PRESETS["tiny"].shared.backbone.model_copy(update={"size": 48}), epochs=2, views=0
)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", HEADS)
def test_every_head_learns_and_exports(name):
    from worker.inference.runtimes.openvino import openvino

    torch.manual_seed(0)
    labels, kind = Labels(crops={"a": ["healthy", "rust"], "b": ["healthy", "spot"]}), torch.arange(200) % 5
    unknown = torch.full((200,), -1)
    targets = AllTargets(kind // 2, torch.where(kind < 4, kind, -1), unknown, unknown, unknown, torch.ones(200))
    data = FeatureSet((4 * torch.eye(32)[kind] + 0.3 * torch.randn(200, 32))[None], targets)
    fit_head(head := make_head(name, 32, labels), data, epochs=10, rate=5e-3)
    probabilities, guesses = answers(head, data, data)
    assert (guesses == kind.numpy()).mean() > 0.95 and np.allclose(probabilities.sum(1), 1)
    exported = openvino.compile_model(
        openvino.convert_model(head, example_input=data.clean[:1]), "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
    )
    assert np.allclose(exported(data.clean[:1].numpy())[1], head(data.clean[:1]).pairs.detach(), atol=1e-3)


def test_the_sentinels_checkpoint_meets_the_recall_floor_before_it_is_precise():
    damaged = torch.arange(200) < 100
    precise, safe, safer = (
        sentinel_merit(routed, damaged)
        for routed in (torch.arange(200) < 94, torch.arange(200) < 120, torch.ones(200, dtype=bool))
    )
    assert safe > safer > precise


def test_an_interrupted_run_resumes_to_the_same_bundle(training_table, tmp_path, monkeypatch):
    def one_crop():
        data = read_data(training_table)
        data.examples = [example for example in data.examples if example.crop == "maize"][:70]
        return data

    recipe, real, steps = Recipe(Preset(QUICK)), tuning.augment, []
    whole = train(one_crop(), tmp_path / "whole", recipe, CPU)

    def interrupting(*arguments):
        steps.append(1)
        if len(steps) == tuning.LEAST_STEPS_AN_EPOCH + 2:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(tuning, "augment", interrupting)
    with pytest.raises(KeyboardInterrupt):
        train(one_crop(), tmp_path / "broken", recipe, CPU)
    assert train(one_crop(), tmp_path / "broken", recipe, CPU).name == whole.name
    assert len(steps) == 2 * tuning.LEAST_STEPS_AN_EPOCH + 2 and not (tmp_path / "broken.work").exists()


def test_an_expert_with_its_own_backbone_and_another_head_is_served(training_table, tmp_path, cache, monkeypatch):
    def offline(backbone, device):
        if backbone.architecture != "test_vit":
            raise Unavailable("No network.")
        return Encoder(backbone)

    monkeypatch.setattr(weights, "pretrained", offline)
    expert = replace(QUICK, backbone=Backbone(architecture="test_vit", size=64), from_starter=False, epochs=1)
    shared = replace(QUICK, from_starter=False, epochs=0)
    bundle = train(read_data(training_table), tmp_path / "b", Recipe(Preset(shared, expert), head="film"), CPU)
    assert bundle.manifest.sizes == (48, 64) and bundle.manifest.training["started_from"].startswith("bundle")
    photos = [load_photo(plot(i, "drought"), (48, 64)).views for i in range(8)]
    diagnoses = [
        one.diagnosis for one in judge(Model(bundle, Settings(cache=cache)), photos, lambda *_: 0) if one.diagnosis
    ]
    assert diagnoses and all(d.crop is None or (d.crop, d.condition) in bundle.manifest.labels.pairs for d in diagnoses)
    eager = judge(Model(bundle, Settings(runtime="eager", device="cpu")), photos, lambda *_: 0)
    assert [one.diagnosis.crop for one in eager if one.diagnosis] == [d.crop for d in diagnoses]
