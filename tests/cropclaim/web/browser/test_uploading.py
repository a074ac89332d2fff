import re

import pytest
from playwright.sync_api import expect

from tests.support.browsing import (
    button,
    row,
    submit,
)
from tests.support.ledger import DARK
from tests.support.pictures import zipped

DROP = """([name, bytes]) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([new Uint8Array(bytes)], name));
    document.dispatchEvent(new DragEvent("drop", { dataTransfer: transfer }));
}"""


@pytest.fixture
def page(visit):
    (page := visit("one")).goto("/upload")
    return page


def drop(page, files):
    for name, data in files.items():
        page.evaluate(DROP, [name, list(data)])
        expect(page.locator("#files")).to_contain_text(name)


def test_a_manifest_joins_its_zip_a_double_click_sends_once_and_the_receipt_lasts(desk, page):
    archive = zipped({"a.jpg": desk.picture(), "stray.jpg": desk.picture(), "notes.txt": b"-"})
    drop(page, {"photos.zip": archive, "m.csv": b"claim,photo\nC1,a.jpg\nC2,lost.jpg\n"})
    with page.expect_navigation():
        button(page, "Upload").dblclick()
    assert desk.sql("SELECT count(*) FROM uploads") == [(1,)]
    page.goto("/upload")
    with page.expect_navigation():
        row(page, "one").get_by_role("link").click()
    for name, said in {
        "a.jpg": "Received.*C1",
        "stray.jpg": "No row of the manifest lists it",
        "lost.jpg": "Row without a photo.*C2.*Line 3 of m.csv",
        "notes.txt": "Left out",
    }.items():
        expect(row(page, name)).to_contain_text(re.compile(said, re.DOTALL))


def test_the_page_asks_which_column_and_which_date_order(desk, page):
    drop(page, {"a.jpg": desk.picture(), "m.csv": b"Sinistre;Cliche;Jour\nS1;a.jpg;03/04/2026\n"})
    button(page, "Upload").click()
    page.select_option("[data-field=claim]", label="Sinistre")
    page.select_option("[data-field=date]", label="Jour")
    button(page, "Upload").click()
    expect(page.locator("#date-question")).to_contain_text("03/04/2026")
    page.check("[value=mdy]")
    submit(page, "Upload")
    assert desk.claim("S1").photos == 1 and desk.sql("SELECT date FROM manifest_rows") == [("2026-03-04",)]


def test_every_fault_shows_at_once_and_no_bad_file_rejects_the_rest(desk, page):
    faulty = b"claim,photo,date,sum_insured\nC1,a.jpg,soon,5\n,b.jpg,,5\nC3,c.jpg,,much\n"
    drop(page, {"a.jpg": desk.picture(), "cut.zip": b"PK", "m.csv": faulty})
    button(page, "Upload").click()
    expect(page.locator("#problems li")).to_contain_text(["line 2", "line 3", "line 4"])
    submit(page, "Upload the rest without it")
    expect(row(page, "cut.zip")).to_contain_text("cut off")
    expect(row(page, "a.jpg")).to_contain_text("Received")

    page.goto("/upload")
    drop(page, {"m.csv": b"claim,photo\nC1,a.jpg\n"})
    submit(page, "Upload")
    page.goto("/uploads/1")
    expect(row(page, "a.jpg")).to_contain_text("C1")


def test_a_retake_is_answered_from_its_row(desk, page):
    desk.arrive({"c": [DARK]}, season="LR26")
    page.goto("/retakes")
    page.get_by_label("Add photos to c").set_input_files(
        {"name": "new.jpg", "mimeType": "image/jpeg", "buffer": desk.picture()}
    )
    expect(row(page, "too dark")).to_contain_text("1 new of 1 received")
    desk.score_waiting()
    page.reload()
    expect(page.get_by_text("none needs to be taken again")).to_be_visible()
    assert desk.sql("SELECT name, photos, status FROM claims") == [("c", 2, "in_review")]
