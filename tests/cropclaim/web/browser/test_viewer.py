import re

import pytest
from playwright.sync_api import expect

from tests.support.browsing import (
    PHONE,
    keys,
)
from tests.support.servers import eventually


def box(page, pane="shown"):
    return page.locator(f"#{pane} .frame").bounding_box()


def place_in(frame, x, y):
    return (x - frame["x"]) / frame["width"], (y - frame["y"]) / frame["height"]


@pytest.fixture
def opened(desk, visit):
    desk.arrive({"c": ["healthy", "drought", "healthy"]}, weekly=True)

    def open_claim(**options):
        (page := visit("one", **options)).goto(desk.page_of("c"))
        return page

    return open_claim


def test_the_wheel_zooms_at_the_pointer_and_two_photos_move_in_step(opened):
    page = opened()
    expect(page.locator("#position")).to_have_text("2 of 3")
    keys(page, "c")
    for pane, photo in (("beside", 2), ("shown", 1)):
        expect(page.locator(f"#{pane} img")).to_have_attribute("src", re.compile(f"/photos/{photo}/large.jpg"))
    before = box(page)
    page.mouse.move(x := round(before["x"] + 100), y := round(before["y"] + 120))
    page.mouse.wheel(0, -500)
    expect(page.locator(".panes")).to_have_class(re.compile("zoomed"))
    assert box(page)["width"] > 2 * before["width"]
    assert place_in(box(page), x, y) == pytest.approx(place_in(before, x, y), abs=0.01)
    assert len({frame.get_attribute("style") for frame in page.locator(".frame").all()}) == 1


def test_a_pinch_zooms_and_a_swipe_turns_to_the_next_photo(opened):
    page = opened(**PHONE)
    before, touch = box(page), page.context.new_cdp_session(page)

    def drag(*steps):
        for i, xs in enumerate(steps):
            points = [{"x": x, "y": before["y"] + 100, "id": finger} for finger, x in enumerate(xs)]
            touch.send("Input.dispatchTouchEvent", {"type": "touchMove" if i else "touchStart", "touchPoints": points})
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    drag([300], [200], [100])
    expect(page.locator("#position")).to_have_text("3 of 3")
    drag([170, 230], [140, 260], [110, 290])
    eventually(lambda: box(page)["width"] == pytest.approx(3 * before["width"], rel=0.05))


def test_a_photo_fills_the_screen_and_turns(opened):
    page = opened()
    keys(page, "f", "z", "o")
    assert page.locator("#viewer").bounding_box()["width"] == page.evaluate("innerWidth")
    expect(page.locator("#shown .frame")).to_have_attribute("style", re.compile(r"scale\(2\) rotate\(90deg\)"))
    keys(page, "Escape")
    expect(page.locator("#full")).to_have_attribute("aria-pressed", "false")
    page.locator("#season .photo").first.click()
    expect(page.locator("#position")).to_have_text("1 of 3")
