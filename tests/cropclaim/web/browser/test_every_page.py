import html
import re

import pytest
from playwright.sync_api import expect

from tests.support.browsing import (
    PHONE,
    button,
    keys,
    press,
    visitors,
)
from tests.support.busy_season import fill_with_a_season
from tests.support.desk import Desk
from tests.support.product import Product
from tests.support.servers import ROOT

AXE = ROOT / "node_modules/axe-core/axe.min.js"
# JSON, a name from the code, or what Python and its libraries print.
NOT_FOR_PEOPLE = re.compile(
    r"[{}]|\b[a-z]+_[a-z]+\b|\b(None(?! has)|True|False|null|undefined|NaN)\b|Error|Input should|`"
)
OVERFLOWING = """() => [...document.querySelectorAll("body *")]
    .filter((one) => one.checkVisibility() && !one.closest(".strip, .perils, .unseen, .frame"))
    .filter((one) => {
        const holder = one.parentElement.closest(".card, dialog, html");
        return one.getBoundingClientRect().right > holder.getBoundingClientRect().right + 1;
    })
    .map((one) => one.outerHTML.slice(0, 100))"""


@pytest.fixture(scope="module")
def season(tmp_path_factory, cache):
    with Product(tmp_path_factory.mktemp("season"), cache) as product, Desk(product).serving() as desk:
        desk.paths = fill_with_a_season(desk)
        yield desk


def faults_of(page):
    page.evaluate(AXE.read_text())
    violations = page.evaluate("axe.run()")["violations"]
    faults = [(one["id"], [node["html"][:120] for node in one["nodes"][:3]]) for one in violations]
    return (
        faults + page.evaluate(OVERFLOWING) + [found[0] for found in NOT_FOR_PEOPLE.finditer(page.inner_text("body"))]
    )


@pytest.mark.parametrize("device", [{"color_scheme": "light"}, PHONE | {"color_scheme": "dark"}], ids=["desk", "phone"])
def test_every_page_is_accessible_fits_and_is_in_plain_words(browser, season, device):
    faults = {}
    with visitors(browser, season.url) as visit:
        page = visit("admin", **device)
        for path in season.paths:
            assert page.goto(path).status == (404 if path == "/nowhere" else 200), path
            faults[path] = faults_of(page)
        page.goto(season.page_of("Reported"))
        if page.locator("[data-key=t]").count():
            press(page, "t")
        keys(page, "d", "weeds")
        expect(page.locator("#quote")).to_be_visible()
        faults["the form"] = faults_of(page)
        page.goto("/users")
        button(page, "Add a user").click()
        faults["a dialog"] = faults_of(page)
        page.goto("/sign-in")
        faults["signing in"] = faults_of(page)
    assert {path: found for path, found in faults.items() if found} == {}


@pytest.mark.parametrize("name", ["one", "auditor", "boss"])
def test_no_role_is_shown_a_link_that_it_may_not_follow(browser, season, name):
    with visitors(browser, season.url) as visit:
        page, links = visit(name), set()
        for path in season.paths:
            if (response := page.request.get(path)).ok:
                links |= {html.unescape(link) for link in re.findall(r'<a [^>]*href="(/[^"#]*)', response.text())}
        one_of_each_kind = {re.sub(r"\d+|=[^&]*", "", link): link for link in sorted(links)}.values()
        assert len(one_of_each_kind) > 20
        assert [link for link in one_of_each_kind if not page.request.get(link).ok] == []
