import re

import pytest
from playwright.sync_api import expect

from tests.support.browsing import (
    PHONE,
    button,
    keys,
    press,
    row,
    take_next,
)
from tests.support.ledger import DARK


def test_a_whole_review_by_keyboard(desk, visit):
    desk.arrive({"dry": ["healthy", "drought"], "next": ["weeds", "weeds"]})
    page = visit("one")
    with page.expect_request(re.compile("/photos/4/preview")):
        press(page, "n")
    expect(page.locator(".verdict")).to_contain_text("The model suggests drought")
    press(page, "a")
    expect(page.locator("h1")).to_have_text("next")
    expect(page.locator("#similar")).to_contain_text("Drought")
    keys(page, "r", "closer")
    press(page, "Enter")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    assert desk.answers("dry") == [("damaged", "drought", 40)] and desk.status("next") == ("retake", "retake_asked")


@pytest.mark.parametrize("cause", ["drought", "hail"])
def test_d_enters_the_cause_when_damaged_is_chosen_already(desk, visit, cause):
    desk.arrive({"c": ["drought", "drought"]})
    page = visit("one")
    take_next(page)
    keys(page, "d", "wind", "Escape", "p", "d", cause, "Tab", "70")
    press(page, "Enter")
    assert desk.answers("c") == [("damaged", cause, 70)]
    press(page, "u")
    expect(page.locator("[name=extent]")).to_have_value("70")
    expect(page.locator("#marks")).to_contain_text("Wind")
    keys(page, "d", "flood")
    press(page, "Enter")
    assert desk.answers("c") == [("damaged", "flood", 70)]


@pytest.mark.parametrize("clicked", ["#rotate", "#mark", "#timeline button", "#history summary"])
def test_enter_saves_whichever_button_was_clicked_last(desk, visit, clicked):
    desk.arrive({"c": ["healthy"]})
    page = visit("one")
    take_next(page)
    keys(page, "h")
    page.click(clicked)
    press(page, "Enter")
    assert desk.answers("c") == [("healthy", None, None)]


def test_enter_presses_a_button_that_was_reached_by_keyboard(desk, visit):
    desk.arrive({"c": ["healthy", "healthy"]})
    page = visit("one")
    take_next(page)
    page.click("#earlier")
    keys(page, "Tab", "Enter")
    expect(page.locator("#position")).to_have_text("2 of 2")


def test_agreeing_keeps_what_was_typed(desk, visit):
    desk.arrive({"c": ["drought"]})
    page = visit("one")
    take_next(page)
    keys(page, "d", "Tab", "65")
    page.fill("[name=stage]", "maturity")
    with page.expect_navigation():
        page.click("#agree")
    assert desk.sql("SELECT cause, extent, stage, crop FROM assessments") == [("drought", 65, "maturity", "maize")]


def test_the_form_says_what_is_covered_and_what_it_would_pay(desk, visit):
    desk.arrive({"c": ["drought"]}, sum_insured=5000, currency="KES")
    page = visit("one")
    take_next(page)
    keys(page, "d", "drought", "Enter")
    expect(page.locator("[name=extent]")).to_be_focused()
    keys(page, "40")
    expect(page.locator("#quote")).to_have_text(
        "Drought: covered. It would pay 2,000.00 KES of the 5,000.00 KES insured."
    )
    button(page, "Weeds, not covered").click()
    expect(page.locator("#quote")).to_contain_text("Weeds: not covered. It would pay nothing.")
    page.fill("[name=cause]", "kiangazi")
    expect(page.locator("#quote")).to_contain_text("is not a known peril")
    assert desk.answers("c") == []


def test_a_refused_answer_is_mended_in_place(desk, visit):
    desk.arrive({"c": ["drought"]})
    page = visit("one")
    take_next(page)
    keys(page, "d", "drought", "Tab", "30")
    page.click("text=More causes")
    for name, text in {"cause2": "weeds", "extent2": "90", "loss_date": "2999-04-01"}.items():
        page.fill(f"[name={name}]", text)
    keys(page, "Enter")
    expect(page.locator("#message")).to_contain_text("The extents add up to more than 100.")
    page.fill("[name=extent2]", "20")
    keys(page, "Enter")
    expect(page.locator(".fault")).to_have_text("The date of the loss is in the future.")
    page.fill("[name=loss_date]", "2026-04-01")
    press(page, "Enter")
    page.goto(desk.page_of("c"))
    expect(page.locator("#findings")).to_contain_text("Drought 30%, weeds 20%")


def test_marks_crop_and_stage_are_shown_again_and_a_marked_photo_reaches_retakes(desk, visit):
    desk.arrive({"c": ["healthy", "drought"], "queued": ["drought", DARK]})
    page = visit("one")
    page.goto(desk.page_of("c"))
    press(page, "t")
    keys(page, "ArrowLeft", "r", "Escape", "p", "d", "hail")
    expect(page.locator("#timeline .badge")).to_have_text("Retake")
    page.fill("[name=stage]", "flowering")
    press(page, "Enter")
    page.goto(desk.page_of("c"))
    expect(page.locator("#timeline [data-name^=healthy]")).to_contain_text("Retake")
    expect(page.locator("#findings")).to_contain_text(re.compile("Maize.*Flowering.*jpg: Retake", re.DOTALL))
    page.goto("/retakes")
    expect(row(page, "taken again")).to_contain_text("healthy-")
    expect(row(page, "too dark")).to_contain_text("queued")


def test_on_a_phone_the_photo_and_the_answers_are_on_screen_together(desk, visit):
    desk.arrive({"c": ["drought"]})
    page = visit("one", **PHONE)
    take_next(page)
    page.tap(".findings .damaged")
    button(page, "Hail").tap()
    keys(page, "50")
    expect(page.locator("#save")).to_be_in_viewport(ratio=1)
    photo, form = page.locator("#shown").bounding_box(), page.locator("#answer").bounding_box()
    assert form["y"] - max(0, photo["y"]) > 200
    with page.expect_navigation():
        page.tap("#save")
    assert desk.answers("c") == [("damaged", "hail", 50)]
