import csv
import re

from playwright.sync_api import expect

from schemas.payments import Correction
from tests.support.browsing import (
    button,
    confirm,
    row,
    submit,
)
from worker.claims.corrections import correct_claim
from worker.review.appealing import appeal


def test_a_supervisor_enrols_corrects_holds_pays_and_takes_a_transfer_back(desk, visit):
    (page := visit("boss")).goto("/enrol")
    for name, text in {
        "name": "c",
        "season": "LR26",
        "payee": "0711",
        "sum_insured": "a lot",
        "currency": "kes",
    }.items():
        page.fill(f"[name={name}]", text)
    button(page, "Enrol").click()
    expect(page.locator(".fault")).to_contain_text("It is not an amount")
    page.fill("[name=sum_insured]", "1,000")
    submit(page, "Enrol")
    desk.arrive({"c": ["drought"]}, season="LR26")
    desk.says("one", "c", "damaged", cause="kiangazi", extent=40)
    page.goto(desk.page_of("c") + "/correct")
    desk.do(correct_claim, 1, Correction(sum_insured=2000), "colleague")
    page.fill("[name=payee]", "0722")
    submit(page, "Save")

    page.goto("/payments?show=held")
    button(page, "Choose its peril").click()
    page.select_option("[name=peril]", "drought")
    submit(page, "Save")
    page.goto("/payments")
    expect(row(page, "800.00 KES")).to_contain_text(re.compile("Payee: 0711.*0722"))
    button(row(page, "800.00 KES"), "Hold").click()
    page.fill("dialog[open] [name=reason]", "No premium.")
    submit(page, "Hold")
    page.goto("/payments?show=held")
    button(row(page, "No premium."), "Release").click()
    submit(page, "Release")

    page.goto("/terms")
    page.click("text=Give a season its own terms")
    page.fill("#new-terms [name=season]", "LR26")
    page.fill("#new-terms [name=payout_cap]", "30")
    button(page, "Save the season's terms").click()
    confirm(page)
    page.goto("/payments")
    button(page, "Make the batch").click()
    confirm(page)
    with page.expect_download() as download:
        page.click("text=Download CSV")
    (paid,) = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert (paid["payee"], paid["amount"]) == ("0722", "600.00")
    button(page, "It came back").click()
    submit(page, "Mark as returned")
    assert desk.claim("c").payment == "due"


def test_a_batch_holds_only_what_its_author_saw(desk, visit):
    desk.arrive({name: ["drought"] for name in ("seen", "changed", "unseen")}, sum_insured=1000)
    for name in ("seen", "changed"):
        desk.says("one", name, "damaged", extent=40)
    (page := visit("boss")).goto("/payments")
    desk.says("one", "unseen", "damaged", extent=90)
    desk.do(correct_claim, desk.claim("changed").id, Correction(payee="someone else"), "colleague")
    button(page, "Make the batch").click()
    confirm(page)
    expect(page.locator("#notice")).to_contain_text("2 claims that changed after you saw the list")
    expect(page.locator("tbody .lead")).to_have_text(["seen"])


def test_a_change_after_payment_shows_as_was_and_now(desk, visit):
    desk.arrive({"c": ["drought"]}, sum_insured=1000)
    desk.says("one", "c", "damaged", extent=40)
    desk.pay()
    desk.do(appeal, desk.people["one"], 1, "Too much.")
    for name in ("two", "admin"):
        desk.says(name, "c", "damaged", extent=10)
    (page := visit("boss")).reload()
    with page.expect_navigation():
        page.click("text=Changed since they were paid")
    expect(row(page, "300.00 too much")).to_contain_text(re.compile("400.00Drought 40%.*100.00Drought 10%", re.DOTALL))
    button(page, "Write off").click()
    page.fill("dialog[open] [name=reason]", "Not worth asking back.")
    submit(page, "Mark as not payable")
    expect(page.get_by_text("No paid claim has changed")).to_be_visible()
