"""Screenshots, borders and stamped panels, on synthetic photos."""

from random import Random

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.support.framed import FRAMES, border, framed_copy, screenshot
from tests.support.pictures import opened, plot, saved, texture
from worker.images.alignment import same_picture
from worker.inference.loading import WHOLE, load_photo


def loaded(data):
    return load_photo(data, [224])


@pytest.mark.parametrize("frame", FRAMES)
def test_a_framed_copy_is_recognised_and_another_photo_in_the_same_frame_is_not(frame):
    photos = [texture(seed, (640, 480)) for seed in range(10)]
    originals = [loaded(data).fingerprint.thumbnail for data in photos]
    copies = [loaded(framed_copy(opened(data), frame, Random(seed))) for seed, data in enumerate(photos)]
    copies = [copy.fingerprint.thumbnail for copy in copies]
    assert sum(map(same_picture, originals, copies)) >= 8
    assert not any(map(same_picture, copies, copies[1:]))


@pytest.mark.parametrize("frame", [screenshot, border])
def test_the_networks_see_the_photo_without_its_frame(frame):
    photo = texture(1, (640, 480))
    (original,), (copy,) = loaded(photo).views, loaded(framed_copy(opened(photo), frame, Random(1))).views
    assert np.abs(original.astype(int) - copy).mean() < 12


def test_a_plot_under_its_sky_is_left_whole():
    assert {loaded(plot(seed, "drought")).box for seed in range(8)} == {WHOLE}


@pytest.mark.parametrize("water", [(235, 235, 235), (20, 25, 30)])
def test_flat_water_under_a_straight_bank_is_no_panel(water):
    image = opened(texture(1, (640, 480)))
    ImageDraw.Draw(image).rectangle((0, 360, 640, 480), water)
    assert loaded(saved(image)).box == WHOLE


@pytest.mark.parametrize("size", [(1, 1), (2, 900), (900, 2), (9, 9)])
def test_a_sliver_is_too_poor_and_no_error(size):
    assert loaded(saved(Image.new("RGB", size))).verdict
