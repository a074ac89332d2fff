import pytest
from playwright.sync_api import expect

from tests.support.browsing import button, keys, press, sign_in, submit, take_next
from tests.support.servers import eventually

ANSWERS = "**/assessments"


@pytest.fixture
def page(desk, visit):
    """A reviewer, who has typed an answer."""
    desk.arrive({"c": ["drought"]})
    take_next(page := visit("one"))
    keys(page, "d", "flood")
    return page


def save_unheard(page):
    keys(page, "Enter")
    expect(page.locator("#message")).to_contain_text("No connection")


def test_a_corrected_answer_is_the_one_that_is_sent(desk, page):
    page.context.set_offline(True)
    save_unheard(page)
    keys(page, "Escape", "d", "hail")
    expect(page.locator("#message")).to_contain_text("you began to correct it")
    save_unheard(page)
    with page.expect_navigation():
        page.context.set_offline(False)
    assert desk.sql("SELECT cause FROM assessments") == [("hail",)]


def test_a_correction_replaces_an_answer_whose_reply_was_lost(desk, page):
    page.route(ANSWERS, lambda route: (route.fetch(), route.abort()))
    save_unheard(page)
    assert desk.answers("c") == [("damaged", "flood", None)]
    keys(page, "Escape", "d", "hail")
    page.unroute_all(behavior="wait")
    press(page, "Enter")
    assert desk.answers("c") == [("damaged", "hail", None)]


def test_every_page_shows_and_sends_an_answer_whose_page_was_left(desk, page):
    page.route(ANSWERS, lambda route: route.abort())
    save_unheard(page)
    page.goto("/retakes")
    expect(page.locator("#outbox")).to_contain_text("c: Flood. No connection.")
    page.unroute_all()
    expect(page.locator("#outbox")).to_be_hidden()
    assert desk.answers("c") == [("damaged", "flood", None)]


def test_an_answer_outlasts_its_session_and_is_never_sent_as_someone_else(desk, page):
    page.context.clear_cookies()
    keys(page, "Enter")
    expect(page.locator("#message")).to_contain_text("You were signed out")
    sign_in(page, "two").wait_for_load_state("networkidle")
    assert desk.answers("c") == []
    sign_in(page, "one")
    eventually(lambda: page.wait_for_timeout(50) or desk.sql("SELECT user_id FROM assessments") == [(1,)])


def test_an_answer_that_a_colleague_overtook_is_shown_and_can_become_an_appeal(desk, page, later):
    page.route(ANSWERS, lambda route: route.abort())
    save_unheard(page)
    page.goto("/")
    later(minutes=20)
    desk.says("two", "c", "healthy")
    page.unroute_all()
    expect(page.locator("#outbox")).to_contain_text("c: Flood. It was not saved. two has answered this claim")
    page.goto(desk.page_of("c"))
    button(page, "Appeal with it").click()
    submit(page, "Lodge appeal")
    expect(page.locator("#dispute")).to_contain_text("I found it otherwise: Flood.")
    button(page, "Discard").click()
    button(page, "Confirm").click()
    expect(page.locator("#outbox")).to_be_hidden()


def test_a_late_photo_is_seen_and_the_answer_kept(desk, page):
    desk.arrive({"c": ["drought"]})
    keys(page, "Enter")
    expect(page.locator("#message")).to_contain_text("arrived while you were reviewing")
    press(page, "Enter")
    expect(page.locator("#timeline button")).to_have_count(2)
    press(page, "Enter")
    assert desk.answers("c") == [("damaged", "flood", None)]


def test_keys_typed_ahead_do_not_change_an_answer_that_is_on_its_way(desk, page):
    held = []
    page.route(ANSWERS, lambda route: held.append(route))
    keys(page, "Enter", "Escape", "h", "Enter")
    eventually(lambda: page.wait_for_timeout(50) or held)
    with page.expect_navigation():
        held[0].continue_()
    assert desk.sql("SELECT finding FROM assessments") == [("damaged",)]
