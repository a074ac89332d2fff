"""What people do in a browser."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.desk import PASSWORD

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@contextmanager
def visitors(browser, url):
    """Yields a function that signs someone in on a device of their own. Any fault of a script fails the test."""
    problems, contexts = [], []

    def visit(name, **options):
        contexts.append(context := browser.new_context(base_url=url, **options))
        context.on("weberror", lambda failure: problems.append(failure.error))
        context.on("console", lambda message: "Content Security" in message.text and problems.append(message.text))
        context.on("request", lambda request: request.url.startswith(url) or problems.append(request.url))
        return sign_in(context.new_page(), name)

    try:
        yield visit
    finally:
        for context in contexts:
            context.close()
    assert not problems


def sign_in(page, name, password=PASSWORD):
    page.goto("/sign-in")
    page.fill("[name=name]", name)
    page.fill("[name=password]", password)
    press(page, "Enter")
    return page


def keys(page, *typed):
    """Presses keys. A text in lower case is typed letter by letter."""
    for one in typed:
        for key in [one] if one[0].isupper() else one:
            page.keyboard.press(key)


def press(page, key):
    """A key that leads to another page."""
    with page.expect_navigation():
        page.keyboard.press(key)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def submit(page, name):
    """Clicks a button that leads to another page: that of the open dialog, if there is one."""
    dialog = page.locator("dialog[open]")
    with page.expect_navigation():
        button(dialog if dialog.count() else page, name).click()


def confirm(page):
    expect(page.locator("#confirm")).to_be_visible()
    submit(page, "Confirm")


def take_next(page, filters=""):
    page.goto(f"/queue?{filters}")
    press(page, "n")
    return page.locator("h1").inner_text()


def row(page, text):
    return page.locator("tbody tr", has_text=text)
