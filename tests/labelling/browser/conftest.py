"""The page in real Chromium."""

import os
import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

from fewfit.label_files import store_beside
from fewfit.label_files.store import LabelStore

# The page's clock stands still, but for the second that `look` takes over an item.
CLOCK = "window.now = 0; performance.now = () => now"
LOOK = """async () => {
  const heading = document.getElementById("row");
  const pause = () => new Promise((resolve) => setTimeout(resolve, 5));
  for (const end = Date.now() + 60_000; !/^Row|png$/.test(heading.textContent); await pause()) {
    if (Date.now() > end) throw new Error(`No item came, but: ${heading.textContent}`);
  }
  if (heading.textContent.endsWith("png")) {
    await document.querySelector("#item img")?.decode().catch(() => {});
    await new Promise((resolve) => requestAnimationFrame(resolve));
  }
  now += 1000;
  return heading.textContent;
}"""


class Tab:
    """A page, and what a person does on it."""

    def __init__(self, page):
        self.page, self.keyboard = page, page.keyboard

    def expect(self, selector):
        return expect(self.page.locator(selector))

    def look(self):
        """The number of the row on screen, or the name of the picture."""
        name = self.page.evaluate(LOOK)
        return int(name.removeprefix("Row ")) if name.startswith("Row") else name

    def press(self, key):
        row = self.look()
        self.keyboard.press(key)
        return row

    def answer(self, label, complete=False):
        """Types a class or an amount."""
        row = self.press("/")
        self.keyboard.insert_text(label)
        for key in ["Tab", "Enter"] if complete else ["Enter"]:
            self.keyboard.press(key)
        return row

    def answers(self, data):
        self.expect("#saved").to_have_text("Saved")
        with closing(LabelStore(store_beside(data), snapshot=True)) as store:
            return store.answers

    def stored(self, data):
        return {row: answer.label for row, answer in self.answers(data).items()}

    def download(self, what, folder):
        self.page.click("#downloads summary")
        with self.page.expect_download() as started:
            self.page.click(f"[data-download={what}]")
        started.value.save_as(path := folder / started.value.suggested_filename)
        return path

    def duplicate(self):
        """A tab that inherits this one's name."""
        with self.page.expect_popup() as opened:
            self.page.evaluate("window.open(location.href)")
        opened.value.wait_for_selector("#row")
        return Tab(opened.value)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    expect.set_options(timeout=60_000)  # The first fit compiles.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def open_tab(browser):
    """Opens tabs of one window. None may throw, or ask for anything from another address."""
    context, faults = browser.new_context(viewport={"width": 1280, "height": 800}), []
    context.add_init_script(CLOCK)

    def open_tab(url, script=None):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda call: url in call.url or faults.append(call.url))
        if script:
            page.add_init_script(script)
        page.goto(url)
        return Tab(page)

    yield open_tab
    context.close()
    assert faults == []
