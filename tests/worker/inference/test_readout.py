import numpy as np
import pytest

from schemas.bundle import Heads, Labels, Temperatures, Thresholds
from worker.inference.readout import ExpertLogits, crop_chances, read_diagnoses

GATES = Thresholds(knn_alone=0.5, knn_healthy=0.4, knn=0.3, energy=-3, novelty=2)


def test_an_unsure_router_fuses_the_adapter_with_the_direct_head():
    labels = Labels(crops={"bean": ["healthy", "rust"], "maize": ["blight", "healthy"]})
    heads = Heads(labels=labels, thresholds=GATES, tau=0.5)
    crops = np.array([[0, 5.0, 0], [0, 0.5, 0]])
    pairs, direct = np.array([[9, 9, 0, 0.4]] * 2), np.array([[0, 0, 4.0, 0]] * 2)
    sure, unsure = read_diagnoses(heads, ExpertLogits(crops, pairs, direct, np.zeros(2)), np.zeros(2))
    assert (sure.route, sure.crop, sure.condition, sure.extent) == ("adapter", "maize", "healthy", None)
    assert (unsure.route, unsure.crop, unsure.condition) == ("fusion", "maize", "blight")


def test_the_same_logits_count_for_less_far_from_the_training_photos():
    heads = Heads(
        labels=Labels(crops={"bean": ["healthy", "rust"]}),
        temperatures=Temperatures(growth=2),
        thresholds=GATES,
        tau=0.5,
    )
    logits = np.array([[0, 3.0]] * 2)
    near, far = read_diagnoses(
        heads, ExpertLogits(np.array([[20.0, 0]] * 2), logits, logits, np.zeros(2)), np.array([0, 0.5])
    )
    assert near.condition == far.condition == "rust"
    assert (near.confidence, far.confidence) == pytest.approx((0.953, 0.751), abs=1e-3)


@pytest.mark.parametrize(
    ("logits", "insured", "expected"),
    [
        ([2, 0, -3], "", "bean"),
        ([2, 0, -3], "Corn", "maize"),
        ([12, 0, -3], "maize", "bean"),
        ([0, 1, 2], "maize", "Others"),
        ([12, 0, -3], "cowpeas", "Others"),
    ],
)
def test_the_insured_crop_settles_a_doubt_and_hides_no_clear_case(logits, insured, expected):
    labels = Labels(crops={"bean": ["healthy"], "maize": ["healthy"]})
    assert ["bean", "maize", "Others"][crop_chances(labels, np.array([logits], float), [insured]).argmax()] == expected
