import copy

import numpy as np
import pytest
import torch

from schemas.settings import Settings
from tests.support.pictures import plot
from worker.inference.bundle import load_bundle
from worker.inference.cascade import judge
from worker.inference.loading import load_photo
from worker.inference.model import Model
from worker.inference.runtimes.pytorch import TorchRuntime

CPU = torch.device("cpu")


@pytest.mark.parametrize("faster", ["auto", "float32"])
def test_a_faster_runtime_gives_the_reference_answers(tiny, cache, faster):
    photos = [
        load_photo(plot(i, condition), [96]).views for i, condition in enumerate(["healthy", "weeds", "drought"] * 4)
    ]
    fast, exact = (
        judge(Model(load_bundle(tiny), Settings(cache=cache, runtime=runtime, device="cpu")), photos)
        for runtime in (faster, "eager")
    )
    assert [one.verdict.condition for one in fast] == [one.verdict.condition for one in exact]
    assert np.allclose([one.triage.p_damaged for one in fast], [one.triage.p_damaged for one in exact], atol=0.05)


def test_a_close_call_is_judged_again_in_float32(tiny, cache):
    model, photos = Model(load_bundle(tiny), Settings(cache=cache, device="cpu")), [load_photo(plot(1), [96]).views]
    model.runtime = copy.copy(model.runtime)
    model.runtime.is_coarse, model.runtime.name = True, "coarse"
    (clear,) = judge(model, photos, lambda *_: 0.9)
    (close,) = judge(model, photos, lambda *_: clear.triage.p_damaged)
    assert (clear.runtime, close.runtime) == ("coarse", "openvino-f32")


def test_running_out_of_gpu_memory_shrinks_the_batch(tiny):
    runtime = TorchRuntime(load_bundle(tiny), CPU, exact=True)
    photos = [load_photo(plot(i), [96]).views[0] for i in range(11)]
    expected = runtime.triage(photos)

    def holds_three(_, inputs):
        if len(inputs[0]) > 3:
            raise torch.OutOfMemoryError

    runtime.stages[0].register_forward_pre_hook(holds_three)
    assert np.allclose(runtime.triage(photos)[1], expected[1], atol=1e-3) and runtime.most <= 3
