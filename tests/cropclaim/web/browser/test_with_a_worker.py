import re

import pytest
from playwright.sync_api import expect

from schemas.labels import Role
from tests.support.browsing import (
    keys,
    press,
    submit,
    take_next,
    visitors,
)
from tests.support.desk import PASSWORD
from tests.support.pictures import plot, write
from tests.support.servers import eventually
from worker.auth.users import add_user


@pytest.fixture
def page(browser, product, tiny):
    """An agronomist at `cropclaim serve`, with its own worker."""
    product.run("model", "promote", tiny)
    product.run("policy", "set", "audit_share=1e-9")
    product.db.transact(lambda connection: add_user(connection, "one", Role.AGRONOMIST, PASSWORD, "test"))
    product.serve()
    with visitors(browser, product.url) as visit:
        yield visit("one")


def test_a_photo_is_uploaded_scored_explained_and_agreed_with(product, page):
    page.goto("/upload")
    page.set_input_files("#picker", {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": plot(4242, "drought")})
    page.click("summary")
    page.fill("[name=claim]", "sent")
    submit(page, "Upload")
    eventually(lambda: product.count("review_queue WHERE ready"), 180)
    assert take_next(page) == "sent"
    keys(page, "m")
    expect(page.locator("#shown canvas")).to_be_visible()
    press(page, "a")
    assert product.sql("SELECT finding, cause FROM assessments") == [("damaged", "drought")]


def test_plots_unlike_any_labelled_photo_get_an_impression_and_nothing_to_agree_with(product, page, field):
    folder = write(product.folder / "untaught", {f"dry-plot/{i}.jpg": plot(7000 + i, "drought") for i in range(2)})
    (product.folder / "m.csv").write_text("claim,crop\ndry-plot,sorghum\n")
    product.run("score", folder, "--manifest", "m.csv", "--model", "field")
    assert take_next(page) == "dry-plot"
    expect(page.locator("#model")).to_contain_text(
        re.compile("(possible damage|no clear sign).*not a finding", re.DOTALL)
    )
    expect(page.locator("#agree")).to_have_count(0)
    keys(page, "m")
    expect(page.locator("#shown canvas")).to_be_visible(timeout=120_000)
