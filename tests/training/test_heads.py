"""Kernel heads, on made-up embeddings."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from training.data.examples import Example, labels_of
from training.heads.fitting import fit_heads
from training.heads.ridge import Ridge, Smoothing, kernels_among, similarities
from training.heads.rows import Rows, rare_kinds_first
from training.heads.showing import NO_CLAIM, showing_their_label
from worker.inference.embedding import Space
from worker.inference.kernel_heads import predict
from worker.inference.outcome import decide
from worker.inference.readout import read_diagnoses, read_triage

WIDTH = 48
SPACE, SMOOTHING = Space(np.zeros(WIDTH, np.float32), has_language=False), Smoothing(0.1, (1.0,))
CONDITIONS = ("healthy", "drought", "weeds", "never seen")


def plots(seasons, seed=0, labels=None):
    """Each season is the conditions that one plot's photos show. A plot's photos are alike in other ways too."""
    draw, examples, vectors = np.random.default_rng(seed), [], []
    for number, season in enumerate(seasons):
        ground = 0.12 * draw.standard_normal(WIDTH)
        for shown in season:
            condition = labels[number] if labels else shown
            extent = 60 if condition == "drought" else None
            examples.append(Example(Path(), "maize", condition, "early", extent, f"{seed}-{number}"))
            vectors.append(
                np.eye(WIDTH)[[CONDITIONS.index(shown), -1]].sum(0) + ground + 0.05 * draw.standard_normal(WIDTH)
            )
    return Rows.of(examples, SPACE.place(np.array(vectors)), range(1000 * seed, 1000 * seed + len(examples)))


def verdicts(rows, unseen):
    fitted = fit_heads(SPACE, rows, labels_of(rows.examples()), SMOOTHING)
    heads, near = fitted.heads, similarities(SPACE, unseen, rows)
    triage, expert = predict(heads.labels, fitted.weights, near, heads.kernel.sharpness, heads.neighbours)
    scores = zip(read_triage(heads, triage), read_diagnoses(heads, expert, triage.distance), strict=True)
    return [decide(*both, heads.tau, heads.thresholds) for both in scores]


def test_leaving_a_group_out_equals_fitting_without_it():
    rows = plots([CONDITIONS[:3]] * 5)
    (kernel,), targets = kernels_among(SPACE, rows), rows.damaged - 0.5
    left_out = Ridge(kernel, rows.group, 0.1).solve(targets)[1]
    for group in set(rows.group):
        rest = rows.group != group
        weights = np.linalg.solve(kernel[np.ix_(rest, rest)] + 0.1 * np.eye(rest.sum()), targets[rest])
        assert left_out[~rest] == pytest.approx(kernel[np.ix_(~rest, rest)] @ weights, abs=1e-3)


def test_heads_answer_new_plots_and_not_a_new_kind_of_damage():
    rows = plots([[condition] * 2 for condition in CONDITIONS[:3]] * 30)
    found = verdicts(rows, plots([CONDITIONS], seed=1))
    assert [(v.outcome, v.condition, v.stage) for v in found[:3]] == [
        ("healthy", "healthy", "early"),
        ("damaged", "drought", "early"),
        ("damaged", "weeds", "early"),
    ]
    assert found[1].extent == 60
    assert not {"healthy", "damaged"} & {v.outcome for v in verdicts(rows, plots([["never seen"]] * 20, seed=2))}


def test_many_photos_of_a_few_damaged_plots_make_nothing_healthy():
    rows = plots([["healthy"] * 20] * 10 + [["drought"] * 20] * 3)
    assert {v.outcome for v in verdicts(rows, plots([["healthy"]] * 10, seed=1))} == {"uncertain"}


@pytest.mark.parametrize("showing", [1, 4, 10])
def test_a_claims_label_finds_the_photos_that_show_it(showing):
    seasons = [["healthy"] * 10] * 12 + [["healthy"] * (10 - showing) + ["drought"] * showing] * 12
    rows = plots(seasons, labels=["healthy"] * 12 + ["drought"] * 12)
    claims = np.where(rows.healthy, NO_CLAIM, rows.group)
    right = showing_their_label(SPACE, rows, claims) == (rows.healthy | plots(seasons).damaged)
    assert right[rows.healthy].all() and right[rows.damaged].mean() > 0.95


def test_a_photos_later_label_replaces_its_earlier_one():
    first = plots([["healthy", "weeds"]])
    corrected = replace(first.take([1]), condition=np.array(["drought"], object))
    assert list(Rows.joined([first, corrected]).latest_of_each_photo().condition) == ["healthy", "drought"]


@given(st.lists(st.integers(0, 4), max_size=60), st.integers(0, 30), st.integers(0, 9))
def test_a_sample_thins_the_commonest_kinds_first(kinds, most, seed):
    chosen = rare_kinds_first(kinds, most, seed)
    kept = [kinds[row] for row in chosen]
    assert len(set(chosen)) == min(most, len(kinds))
    for kind in set(kinds):
        assert kept.count(kind) == kinds.count(kind) or kept.count(kind) >= max(map(kept.count, kinds)) - 1
