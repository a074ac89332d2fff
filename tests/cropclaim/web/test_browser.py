import csv
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from schemas.labels import Role
from tests.support.ledger import Ledger
from tests.support.pictures import plot, write
from tests.support.product import Product
from tests.support.servers import eventually
from worker.auth.users import add_user

PASSWORD = "a long password"
PEOPLE = {"one": "agronomist", "two": "agronomist", "boss": "supervisor", "auditor": "auditor", "admin": "admin"}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def desk(tmp_path_factory, cache, tiny):
    with Product(tmp_path_factory.mktemp("desk"), cache) as product:
        product.run("model", "promote", tiny)
        product.ledger = Ledger(product.db, product.settings)
        for name, role in PEOPLE.items():
            product.ledger.do(add_user, name, Role(role), PASSWORD, "test")
        product.serve()
        yield product


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def page_of(desk, browser):
    problems, contexts = [], []

    def page_for(name, **options):
        contexts.append(browser.new_context(base_url=desk.url, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
        page.on("request", lambda request: request.url.startswith(desk.url) or problems.append(request.url))
        page.goto("/")
        page.fill("[name=name]", name)
        page.fill("[name=password]", PASSWORD)
        press(page, "Enter")
        return page

    yield page_for
    for context in contexts:
        context.close()
    assert not problems


def press(page, key):
    """A key that leads to another page."""
    with page.expect_navigation():
        page.keyboard.press(key)


def arrive(desk, region, claims, audit=False):
    """Claims, given as name to its photos' conditions, in a region of their own so that tests do not meet."""
    share = 1 if audit else 1e-9
    desk.ledger.policy(audit_share=share, least_audit_share=share, second_opinion_share=0)
    seed = 1000 + 10 * desk.count("photos")
    files = {
        f"{name}/{i}.jpg": condition for name, conditions in claims.items() for i, condition in enumerate(conditions)
    }
    folder = write(
        desk.folder / region, {path: plot(seed + n, condition) for n, (path, condition) in enumerate(files.items())}
    )
    (desk.folder / "m.csv").write_text(
        "claim,photo,region,complete\n" + "".join(f"{p.split('/')[0]},{p},{region},yes\n" for p in files)
    )
    desk.run("score", folder, "--manifest", "m.csv")


def take_next(page, region):
    page.goto(f"/?region={region}")
    press(page, "n")
    return page.locator("h1").inner_text()


def answers(desk, claim):
    return desk.sql(
        f"SELECT finding, cause, extent FROM assessments WHERE claim_id = {desk.ledger.claim(claim).id} ORDER BY id"
    )


def test_a_whole_review_by_keyboard(desk, page_of):
    arrive(desk, "keys", {"dry": ["healthy", "drought"], "weedy": ["weeds", "weeds"]})
    page = page_of("one")
    with page.expect_request(re.compile(f"/photos/{desk.sql('SELECT max(id) FROM photos')[0][0]}/preview")):
        assert take_next(page, "keys") == "dry", "and the next claim's previews are loaded ahead"
    expect(page.locator(".verdict")).to_contain_text("Drought")
    with page.expect_response(re.compile("large.jpg")):
        page.keyboard.press("z")
    page.keyboard.press("o")
    expect(page.locator("#shown .frame")).to_have_attribute("style", re.compile(r"scale\(2\) rotate\(90deg\)"))
    page.keyboard.press("c")
    expect(page.locator("#beside img")).to_be_visible()
    page.keyboard.press("m")
    expect(page.locator("#shown canvas")).to_be_visible()

    press(page, "a")
    expect(page.locator("h1")).to_have_text("weedy")
    expect(page.locator("#similar")).to_contain_text("drought")
    press(page, "u")
    expect(page.locator("[name=cause]")).to_have_value("drought")
    for key in ("ArrowLeft", "h", "p", "d", "Control+a", *"hail", "Tab", *"70"):
        page.keyboard.press(key)
    press(page, "Enter")
    assert [row[:2] for row in answers(desk, "dry")] == [("damaged", "drought"), ("damaged", "hail")] and answers(
        desk, "dry"
    )[1][2] == 70
    assert '"healthy"' in desk.sql("SELECT photo_labels FROM assessments WHERE cause = 'hail'")[0][0]
    for key in ("r", *"Closer"):
        page.keyboard.press(key)
    press(page, "Enter")
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()
    assert desk.ledger.status("weedy") == ("retake", "retake_asked")


def test_no_typed_answer_is_lost_and_a_late_photo_is_seen(desk, page_of):
    arrive(desk, "weak", {"far": ["drought"]})
    page = page_of("one", viewport={"width": 390, "height": 800})
    take_next(page, "weak")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for key in ("d", *"flood"):
        page.keyboard.press(key)
    write(desk.folder / "weak", {"far/late.jpg": plot(77, "drought")})
    desk.run("score", desk.folder / "weak")
    page.keyboard.press("Enter")
    expect(page.locator("#message")).to_contain_text("arrived while you were reviewing")
    press(page, "Enter")
    expect(page.locator("#timeline button")).to_have_count(2)

    page.context.set_offline(True)
    page.keyboard.press("Enter")
    expect(page.locator("#message")).to_contain_text("No connection")
    with page.expect_navigation():
        page.context.set_offline(False)
    assert answers(desk, "far") == [("damaged", "flood", None)]


def test_the_blind_audit(desk, page_of):
    arrive(desk, "blind", {"drawn": ["drought", "drought"]}, audit=True)
    page = page_of("one")
    take_next(page, "blind")
    url = page.url
    expect(page.get_by_role("heading", name="Blind audit")).to_be_visible()
    assert (
        "drought" not in page.inner_text("main").lower() and not page.locator("#agree, #heat, .dot, .history").count()
    )
    page.keyboard.press("h")
    press(page, "Enter")
    page.goto(url)
    expect(page.locator(".verdict")).to_contain_text("Drought")
    expect(page.locator(".history")).to_contain_text("one found it healthy (audit, blind)")


def test_the_lock_and_the_appeal(desk, page_of):
    arrive(desk, "appeal", {"disputed": ["drought"]})
    one, two, boss = map(page_of, ("one", "two", "boss"))
    assert (take_next(one, "appeal"), take_next(two, "appeal")) == ("disputed", "Queue")
    two.goto(url := one.url)
    expect(two.get_by_text("one is reviewing this claim")).to_be_visible()
    one.keyboard.press("h")
    press(one, "Enter")

    one.goto(url)
    one.fill("[name=reason]", "The field is dry.")
    one.get_by_role("button", name="Lodge appeal").click()
    expect(one.get_by_text("The result was appealed.").first).to_be_visible()
    assert (take_next(one, "appeal"), take_next(two, "appeal")) == ("Queue", "disputed")
    press(two, "a")
    assert (take_next(two, "appeal"), take_next(boss, "appeal")) == ("Queue", "disputed")
    expect(boss.locator(".history")).to_contain_text("The field is dry.")
    press(boss, "a")
    assert desk.ledger.status("disputed") == ("assessed", "assessed")


@pytest.mark.parametrize(
    ("name", "refused"),
    [
        ("auditor", {"GET /upload", "GET /users", "POST /api/queue/next", "POST /tau/recalibrate", "POST /payments"}),
        ("one", {"GET /payments", "GET /activity", "GET /users", "POST /tau/recalibrate", "POST /payments"}),
        ("boss", {"GET /users"}),
        ("admin", set()),
    ],
)
def test_each_roles_refusals(page_of, name, refused):
    page = page_of(name)
    statuses = {
        f"GET {path}": page.goto(path).status for path in ("/upload", "/payments", "/activity", "/users", "/dashboard")
    }
    for path in ("/api/queue/next", "/tau/recalibrate", "/payments"):
        statuses[f"POST {path}"] = page.evaluate("async (path) => (await api('POST', path)).status", path)
    assert statuses == {request: 403 if request in refused else 200 for request in statuses}


def test_dragging_photos_in(desk, page_of):
    page = page_of("one")
    page.goto("/upload")
    script = (
        "(bytes) => { const t = new DataTransfer(); t.items.add(new File([new Uint8Array(bytes)], 'a.jpg')); return t }"
    )
    page.dispatch_event(".drop", "drop", {"dataTransfer": page.evaluate_handle(script, list(plot(4242, "drought")))})
    page.fill("[name=claim]", "dragged")
    page.get_by_role("button", name="Upload").click()
    expect(page.locator("#message")).to_contain_text("Photos received: 1")
    eventually(lambda: desk.ledger.status("dragged")[0] == "in_review")


def test_plots_unlike_any_labelled_photo_get_an_impression_and_nothing_to_agree_with(desk, page_of, field):
    folder = write(desk.folder / "untaught", {f"dry-plot/{i}.jpg": plot(7000 + i, "drought") for i in range(2)})
    desk.ledger.policy(audit_share=1e-9, least_audit_share=1e-9)
    (desk.folder / "m.csv").write_text("claim,region,crop\ndry-plot,untaught,sorghum\n")
    desk.run("score", folder, "--manifest", "m.csv", "--model", "field")
    page = page_of("one")
    assert take_next(page, "untaught") == "dry-plot"
    expect(page.locator(".verdict")).to_contain_text(re.compile(r"(Possible damage|No clear sign) score 0\.\d\d"))
    expect(page.locator(".side")).to_contain_text("This is not a finding.")
    expect(page.locator("#agree")).to_have_count(0)
    page.keyboard.press("m")
    expect(page.locator("#shown canvas")).to_be_visible()


def test_a_supervisor_enrols_corrects_holds_pays_and_takes_a_transfer_back(desk, page_of):
    page = page_of("boss")
    page.goto("/enrol")
    for name, text in {
        "name": "Paying",
        "season": "Pay26",
        "payee": "0711",
        "sum_insured": "1,000",
        "currency": "kes",
    }.items():
        page.fill(f"[name={name}]", text)
    page.click("button:text('Enrol')")
    claim_page = page.url
    desk.ledger.add({"Paying/1.jpg": 0.9})
    desk.ledger.answer(desk.ledger.user("field"), "Paying", "damaged", cause="kiangazi", extent=40)
    page.click("text=Correct its details")
    desk.run("claim", "correct", "Paying", "sum_insured=2000")
    page.fill("[name=payee]", "0722")
    page.click("button:text('Save')")
    page.goto("/payments")
    page.select_option("[name=peril]", "drought")
    page.click("text=Map it")
    page.goto(claim_page)
    for decision, state in (("Hold", "Held: Premium."), ("Release", "owed 800.00 KES")):
        page.click("text=Hold, release or refuse")
        page.fill("textarea[name=reason] >> nth=-1", "Premium.")
        page.click(f"button:text-is('{decision}')")
        expect(page.get_by_label("Payment")).to_contain_text(state)
    page.goto("/terms")
    page.fill("[name=season][list]", "Pay26")
    page.fill("[name=payout_cap] >> nth=-1", "30")
    page.click("text=Save the season's terms")
    page.goto("/payments")
    page.click("text=Make the next batch")
    with page.expect_download() as download:
        page.click("text=Download CSV")
    (row,) = [
        row
        for row in csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
        if row["claim"] == "Paying"
    ]
    assert (row["payee"], row["amount"]) == ("0722", "600.00")
    page.fill("[name=reference]", row["reference"])
    page.click("text=Mark it as returned")
    expect(page.get_by_label("Payment").locator(".tag")).to_have_text("due")


def test_a_second_cause_and_the_date_of_the_loss_are_stored(desk, page_of):
    arrive(desk, "Causes", {"two-causes": ["drought"]})
    page = page_of("one")
    page.goto("/?region=Causes")
    press(page, "n")
    page.keyboard.press("d")
    page.click("text=More causes")
    for name, text in {
        "cause": "drought",
        "extent": "30",
        "cause2": "weeds",
        "extent2": "20",
        "loss_date": "2026-04-01",
    }.items():
        page.fill(f"[name={name}]", text)
    press(page, "Enter")
    assert "drought, extent 30%, and by weeds, extent 20%, on 2026-04-01" in desk.run("explain", "two-causes")
