from itertools import combinations
from random import Random

import numpy as np

from tests.support.pictures import opened, plot
from training.fingerprint import EDITS, edited_copy
from worker.images import code_index
from worker.images.alignment import same_picture
from worker.images.code_index import CodeIndex
from worker.images.fingerprint import CODE_WIDTH, codes_of
from worker.inference.loading import load_photo


def fingerprint_of(data):
    return load_photo(data, [224]).fingerprint


def test_edited_copies_are_found():
    photos, draw = [plot(i, "weeds" if i % 2 else "drought") for i in range(30)], Random(0)
    stored, index, found = [fingerprint_of(photo) for photo in photos], CodeIndex(), []
    index.add(np.arange(30), codes_of([one.code for one in stored]))
    for number, photo in enumerate(photos):
        for edits in [*((edit,) for edit in EDITS), EDITS]:
            copy = fingerprint_of(edited_copy(opened(photo), edits, draw))
            near = index.candidates([99], codes_of([copy.code]))[99]
            found.append(
                [other for other in near if same_picture(*draw.sample([copy.thumbnail, stored[other].thumbnail], 2))]
                == [number]
            )
    assert np.mean(found) >= 0.95


def test_a_large_index_still_finds_near_codes(monkeypatch):
    monkeypatch.setattr(code_index, "CELLS_FROM", 3000)
    monkeypatch.setattr(code_index, "CELLS", 64)
    draw, index = np.random.default_rng(0), CodeIndex()
    codes = (10 * draw.normal(size=(5000, CODE_WIDTH))).astype(np.float32)
    for start in range(0, 5000, 1000):
        index.add(np.arange(start, start + 1000), codes[start : start + 1000])
    found = index.candidates(
        list(range(9000, 9050)), codes[::100] + draw.normal(size=(50, CODE_WIDTH)).astype(np.float32)
    )
    assert list(found.values()) == [[i] for i in range(0, 5000, 100)] and index.index.nlist == 64


def test_a_plot_framed_alike_each_week_is_no_copy():
    weeks = [fingerprint_of(plot(week, plot=5)).thumbnail for week in range(12)]
    assert not any(same_picture(*pair) for pair in combinations(weeks, 2))
