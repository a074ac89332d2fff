import re

from playwright.sync_api import expect

from schemas.tables.claims import viewings
from tests.support.browsing import (
    button,
    confirm,
    keys,
    press,
    row,
    submit,
    take_next,
)
from worker.review.appealing import appeal


def test_a_second_tab_leaves_the_first_its_claim(desk, visit):
    desk.arrive({name: ["drought"] for name in "abc"})
    first = visit("one")
    second = first.context.new_page()
    assert (take_next(first), take_next(second)) == ("a", "b")
    press(second, "n")
    expect(second.locator("h1")).to_have_text("c")
    colleague = visit("two")
    assert take_next(colleague) == "b"
    colleague.goto(first.url)
    expect(colleague.get_by_text("one is reviewing this claim")).to_be_visible()
    press(first, "a")
    assert desk.answers("a") == [("damaged", "drought", 40)]


def test_the_filter_holds_from_claim_to_claim_and_skipped_claims_are_not_called_nothing(desk, visit):
    desk.arrive({"elsewhere": ["drought"]}, region="South")
    desk.arrive({"a": ["drought"], "b": ["drought"]}, region="North")
    page = visit("one")
    page.goto("/queue")
    with page.expect_navigation():
        page.select_option("[name=region]", "North")
    with page.expect_navigation():
        row(page, "North").first.get_by_role("link").click()
    for key in "tauan":
        press(page, key)
        assert "region=North" in page.url
    expect(page.get_by_role("status")).to_contain_text("What is left is what you skipped")
    press(page, "n")
    expect(page.locator("h1")).to_have_text("b")


def test_nothing_is_offered_that_would_be_refused(desk, visit):
    desk.arrive({"appealed": ["drought"], "paid": ["drought"]})
    desk.says("one", "appealed", "healthy")
    desk.do(appeal, desk.people["one"], desk.claim("appealed").id, "The field is dry.")
    desk.says("one", "paid", "damaged")
    page = visit("one")
    page.goto("/queue")
    expect(button(page, "Undo U")).to_be_visible()
    desk.pay()
    page.reload()
    expect(row(page, "appealed")).to_contain_text("For a colleague")
    expect(page.locator("[data-key=u], [data-key=n]")).to_have_count(0)
    page.goto(desk.page_of("appealed"))
    expect(page.get_by_text("This claim needs a different person.")).to_be_visible()
    expect(page.locator("[data-key=t]")).to_have_count(0)


def test_a_dispute_shows_both_sides_and_goes_to_a_supervisor_who_is_no_party_to_it(desk, visit):
    desk.arrive({"c": ["drought"]})
    desk.says("boss", "c", "healthy", note="It is only ripening.")
    one, boss, admin = map(visit, ("one", "boss", "admin"))
    one.goto(desk.page_of("c"))
    button(one, "Appeal").click()
    one.fill("[name=reason]", "The field is dry.")
    submit(one, "Lodge appeal")
    press(one, "t")
    press(one, "a")
    expect(boss.get_by_text("Disputes to settle")).to_have_count(0)
    boss.goto("/queue")
    expect(row(boss, "Disagreement")).to_contain_text("For a colleague")
    assert take_next(admin) == "c"
    sides = re.compile("Healthy.*boss.*only ripening.*The field is dry.*Drought.*one", re.DOTALL)
    expect(admin.locator(".panel > :first-child")).to_contain_text(sides)
    press(admin, "a")
    assert desk.status("c") == ("assessed", "assessed")


def test_a_blind_audit_hides_the_model_until_it_is_answered(desk, visit):
    desk.arrive({"c": ["weeds", "weeds"]}, audit=True)
    take_next(page := visit("one"))
    expect(page.get_by_role("heading", name="Blind audit")).to_be_visible()
    assert not page.locator("#model, #heat, #similar, [data-outcome]").count() and "model sees" not in page.content()
    keys(page, "h")
    press(page, "Enter")
    page.goto(desk.page_of("c"))
    expect(page.locator(".verdict")).to_contain_text("drought")
    expect(page.locator("#history")).to_contain_text("one found it healthy (audit, blind)")


def test_a_pending_audit_hides_no_note_from_the_supervisor_and_no_payment_from_the_auditor(desk, visit):
    desk.arrive({"escalated": ["drought"], "paid": ["drought"]}, audit=True, sum_insured=1000)
    desk.says("one", "escalated", "escalate", note="Two crops in one plot.")
    desk.do(lambda connection: connection.execute(viewings.insert().values(claim_id=2, user_id=1)))
    desk.says("one", "paid", "damaged", cause="hail", extent=40)
    desk.pay()
    boss, auditor, two = map(visit, ("boss", "auditor", "two"))
    boss.goto(desk.page_of("escalated"))
    expect(boss.locator("#dispute")).to_contain_text("Two crops in one plot.")
    expect(boss.locator("#model")).to_have_count(0)
    auditor.goto(desk.page_of("paid"))
    expect(auditor.locator("#history")).to_contain_text("sent it for payment in batch 1: 400.00")
    for path in ("/claims", desk.page_of("paid")):
        two.goto(path)
        assert not re.search("(?i)hail|400", two.inner_text("main")), path
    boss.goto(desk.page_of("paid"))
    button(boss, "See it all now").click()
    confirm(boss)
    expect(boss.locator("#payment")).to_contain_text("400.00")


def test_claims_are_found_sorted_and_exported(desk, visit):
    desk.arrive({"CLM-00417": ["drought"]}, farmer_name="Zoé Wanjirũ", sum_insured=1000, currency="KES")
    desk.arrive({"CLM-00418": ["weeds"]}, farmer_name="Abel")
    desk.says("one", "CLM-00417", "damaged", extent=40)
    desk.says("one", "CLM-00418", "damaged", cause="weeds")
    page = visit("auditor")
    keys(page, "/", "wanjiru zoe")
    press(page, "Enter")
    expect(page.locator("tbody tr")).to_have_text(
        [re.compile(r"CLM-00417.*Drought 40%Covered\s*Due400.00 KES", re.DOTALL)]
    )
    page.goto("/claims")
    with page.expect_navigation():
        page.click("th >> text=Farmer")
    expect(page.locator("tbody tr").first).to_contain_text("Not covered")
    with page.expect_download() as download:
        page.click("text=CSV")
    assert [line[:9] for line in download.value.path().read_text().splitlines()[1:]] == ["CLM-00418", "CLM-00417"]
