import re

from playwright.sync_api import expect

from tests.support.browsing import (
    button,
    confirm,
    row,
    sign_in,
    submit,
    take_next,
)
from tests.support.desk import PASSWORD
from worker.policy.programme import current_policy


def save_policy(page, **typed):
    for name, text in typed.items():
        page.fill(f"[name={name}]", text)
    button(page, "Save changes").click()
    button(page, "Confirm").click()


def test_the_policy_is_in_peoples_units_and_shows_every_fault_beside_its_field(desk, visit):
    (page := visit("boss")).goto("/policy")
    expect(page.get_by_role("textbox", name="Recall floor %")).to_have_value("95")
    expect(page.locator("[name=recalibrate_seconds] option:checked")).to_have_text("Week")
    save_policy(page, recall_floor="0.9", quiet_days="soon", far_km="2,5", season_name="LR26")
    expect(page.locator(".fault")).to_contain_text(["whole of each row", "Write a number", "at least 50%"])
    for name, text in {
        "recall_floor": "90%",
        "quiet_days": "7",
        "season_first": "2026-03-01",
        "season_last": "2026-08-31",
    }.items():
        page.fill(f"[name={name}]", text)
    page.uncheck("[value=pest]")
    button(page, "Save changes").click()
    expect(page.locator("#confirm")).to_contain_text("Recall floor: 95% → 90%")
    confirm(page)
    policy = desk.do(current_policy)
    assert (policy.recall_floor, policy.far_km, policy.uncovered_perils) == (0.9, 2.5, ["weeds", "pest"])
    assert list(policy.seasons) == ["LR26"] and policy.audit_share == 1e-9
    page.goto("/activity?topic=Policy+and+terms&who=boss")
    expect(page.locator("tbody tr")).to_contain_text([re.compile("Recall floor: 95% became 90%")])


def test_saving_the_policy_undoes_no_colleagues_change(desk, visit):
    (page := visit("boss")).goto("/policy")
    desk.policy(review_days=3, quiet_days=20)
    save_policy(page, quiet_days="10")
    expect(page.locator(".fault")).to_contain_text("A colleague changed this to 20 days")
    with page.expect_navigation():
        save_policy(page, quiet_days="14", photo_days="10")
    policy = desk.do(current_policy)
    assert (policy.review_days, policy.quiet_days, policy.photo_days) == (3, 20, 10)


def test_a_new_password_is_made_once_and_ends_the_lockout_and_the_tokens(desk, visit):
    (page := visit("admin")).goto("/users")
    button(page, "Make a token").click()
    page.fill("[name=label]", "finance")
    page.select_option("#token [name=name]", "one")
    submit(page, "Make the token")
    token = {"Authorization": f"Bearer {page.inner_text('#secret')}"}
    assert page.request.get("/api/queue", headers=token).status == 200
    other = visit("two")
    for _ in range(6):
        sign_in(other, "one", "a guess")
    expect(other.get_by_role("alert")).to_contain_text("Too many failed attempts")

    button(row(page.locator("#people"), re.compile(r"^\s*one")), "New password").click()
    confirm(page)
    password = page.inner_text("#secret")
    page.reload()
    expect(page.locator("#secret")).to_have_count(0)
    expect(sign_in(other, "one", password).locator(".me")).to_contain_text("one")
    assert page.request.get("/api/queue", headers=token).status == 401
    page.goto("/activity?topic=Failed+sign-ins")
    expect(row(page, "Wrong password")).to_have_count(5)


def test_people_change_their_own_password(visit):
    page, elsewhere = visit("auditor"), visit("auditor")
    page.goto("/account")
    for name, text in {
        "current": "not my password",
        "password": "a newer password",
        "again": "a newer password",
    }.items():
        page.fill(f"[name={name}]", text)
    button(page, "Change the password").click()
    expect(page.locator(".fault")).to_have_text("That is not your password.")
    page.fill("[name=current]", PASSWORD)
    submit(page, "Change the password")
    expect(page.locator("#notice")).to_contain_text("Your password is changed")
    elsewhere.reload()
    assert "/sign-in" in elsewhere.url
    expect(sign_in(elsewhere, "auditor", "a newer password").locator("h1")).to_have_text("Today")


def test_a_disabled_user_gives_up_their_claim(desk, visit):
    desk.arrive({"c": ["drought"]})
    take_next(visit("one"))
    (page := visit("admin")).goto("/users")
    person = row(page, re.compile(r"^\s*one"))
    expect(person).to_contain_text("Signed in")
    button(person, "Disable").click()
    confirm(page)
    assert take_next(page) == "c"
