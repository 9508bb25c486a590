"""The page in real Chromium."""

import re
import signal
import subprocess
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from fewfit import load
from fewfit.cli import main
from fewfit.label_files import store_beside
from fewfit.label_files.store import LabelStore


@pytest.fixture
def open_tab(browser):
    """Opens tabs of one window. None may throw, or ask for anything from another address."""
    context, faults = browser.new_context(), []

    def open_tab(url):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda call: url in call.url or faults.append(call.url))
        page.goto(url)
        return page

    yield open_tab
    context.close()
    assert faults == []


@pytest.fixture
def start_command():
    processes = []

    def start(data, port=0):
        command = [sys.executable, "-m", "fewfit", "label", data, "--no-browser", f"--port={port}"]
        processes.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return process, process.stdout.readline().strip()

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def shown_row(page):
    expect(page.locator("#row")).to_contain_text("Row")
    return int(page.inner_text("#row").removeprefix("Row "))


def type_class(page, name):
    row = shown_row(page)
    page.keyboard.type(name)
    page.keyboard.press("Enter")
    return row


def press(page, key):
    row = shown_row(page)
    page.keyboard.press(key)
    return row


def stored(page, data):
    expect(page.locator("#saved")).to_have_text("Saved")
    with closing(LabelStore(store_beside(data))) as store:
        return {row: answer.label for row, answer in store.answers.items()}


def download(page, what, folder):
    page.click("#downloads summary")
    with page.expect_download() as started:
        page.click(f"[data-download={what}]")
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def test_label_skip_undo_correct_and_reload(pets, serve, open_tab):
    page = open_tab(serve(pets.path))
    first, second = type_class(page, "cat"), type_class(page, "barn owl")
    third, skipped = press(page, "2"), press(page, "ArrowRight")
    found = type_class(page, "OW")
    expected = {first: "cat", second: "barn owl", third: "barn owl", skipped: None}
    assert stored(page, pets.path) == expected | {found: "barn owl"}

    page.keyboard.press("ArrowLeft")
    expect(page.locator("#row")).to_have_text(f"Row {found}")
    assert stored(page, pets.path) == expected

    page.reload()
    assert shown_row(page) == found
    expect(page.locator("#history li")).to_have_count(4)
    page.locator("#history button").nth(1).click()
    expect(page.locator("#why")).to_have_text("Correcting")
    assert press(page, "1") == third
    assert stored(page, pets.path) == expected | {third: "cat"}
    assert shown_row(page) == found

    page.keyboard.press("Control+z")
    expect(page.locator("#toast")).to_contain_text("“barn owl” again")
    assert stored(page, pets.path) == expected


def test_a_name_that_ends_another_is_a_new_class(pets, serve, open_tab):
    page = open_tab(serve(pets.path))
    expected = {type_class(page, name): name for name in ("not spam", "spam")}
    assert stored(page, pets.path) == expected


def test_guess_score_and_downloads(pets, serve, open_tab, tmp_path):
    page = open_tab(serve(pets.path))
    for _ in range(15):
        type_class(page, pets.truth[shown_row(page)])
    expect(page.locator("#method")).to_contain_text("3 spot checks")
    expect(page.locator("#curve circle")).to_have_count(3)
    expect(page.locator("#accuracy")).to_have_text("100%")
    expect(page.locator("#counts li")).to_have_count(3)
    page.reload()
    expect(page.locator("#guess button")).to_contain_text(pets.truth[shown_row(page)])
    press(page, "Enter")
    labels = stored(page, pets.path)
    assert labels == {row: pets.truth[row] for row in labels}

    batch = download(page, "labels", tmp_path)
    assert pd.read_csv(batch, index_col="row")["label"].to_dict() == labels
    predictions = pd.read_csv(download(page, "predictions", tmp_path))["prediction"]
    assert (predictions == pets.truth).mean() > 0.95
    model = load(download(page, "model", tmp_path))
    assert model.predict(pd.read_csv(pets.path)).tolist() == predictions.tolist()
    for given in batch, store_beside(pets.path):
        assert main(["train", str(pets.path), str(given), "-o", str(tmp_path / "again")]) == 0
        again = load(tmp_path / "again").predict_proba(pd.read_csv(pets.path))
        np.testing.assert_array_equal(again, model.predict_proba(pd.read_csv(pets.path)))


def test_a_killed_server_loses_nothing_and_the_open_tab_carries_on(pets, start_command, open_tab):
    process, url = start_command(pets.path)
    page = open_tab(url)
    rows = [type_class(page, "cat"), press(page, "1"), press(page, "1")]
    expect(page.locator("#saved")).to_have_text("Saved")
    process.kill()
    process.wait()
    assert list(stored(page, pets.path)) == rows

    rows.append(press(page, "1"))
    expect(page.locator("#saved")).to_have_text("1 not saved")
    waiting = shown_row(page)
    process, _ = start_command(pets.path, re.search(r":(\d+)/", url)[1])
    assert list(stored(page, pets.path)) == rows
    assert shown_row(page) == waiting
    expect(page.locator("#progress")).to_have_text("4 of 300 labelled")
    process.send_signal(signal.SIGINT)
    assert process.wait() == 0


def test_two_tabs_do_not_clash(pets, serve, open_tab):
    one = open_tab(serve(pets.path))
    first = type_class(one, "cat")
    with one.expect_popup() as opened:  # Like a duplicated tab, it inherits the first one's name.
        one.evaluate("window.open(location.href)")
    two = opened.value
    rows = [first, *(press(page, "1") for _ in range(4) for page in (one, two))]
    assert len(stored(one, pets.path) | stored(two, pets.path)) == len(set(rows)) == 9

    for page in one, two:
        expect(page.locator("#history li")).to_have_count(9)
        page.locator("#history button").last.click()
        expect(page.locator("#why")).to_have_text("Correcting")
    type_class(one, "dog")
    assert stored(one, pets.path)[first] == "dog"
    type_class(two, "owl")
    expect(two.locator("#toast")).to_contain_text("“dog” in another tab")
    assert stored(two, pets.path)[first] == "dog"


def test_users_text_stays_text(tmp_path, serve, open_tab):
    markup = "<img src=x onerror=\"document.title='ran'\"><b>bold</b>"
    data = tmp_path / "<i>notes.csv"
    pd.DataFrame({"note": [markup] * 9, "<u>name</u>": markup}).to_csv(data, index=False)
    np.save(tmp_path / "vectors.npy", np.random.default_rng(0).normal(size=(9, 3)))
    page = open_tab(serve(data, text=["note"], vectors=tmp_path / "vectors.npy"))
    type_class(page, "=1+1<s>")
    expect(page.locator("#history li")).to_contain_text(markup)
    expect(page.locator("#item .text")).to_have_text(markup)
    expect(page.locator("#item dt")).to_have_text("<u>name</u>")
    expect(page.locator("#choices button")).to_contain_text("=1+1<s>")
    assert page.locator("b, i, u, s, main img").count() == 0
    assert download(page, "labels", tmp_path).read_text().endswith(",'=1+1<s>\n")


def test_images_with_digits_for_classes_to_the_end_on_a_phone(tmp_path, serve, open_tab):
    (folder := tmp_path / "digits").mkdir()
    for width in 10, 11, 12:
        Image.new("L", (width, 10)).save(folder / f"{width} #?.png")
    np.save(tmp_path / "vectors.npy", np.eye(3))
    page = open_tab(serve(folder, vectors=tmp_path / "vectors.npy"))
    page.set_viewport_size({"width": 340, "height": 700})
    expect(page.locator("#item img")).to_have_js_property("naturalWidth", 10 + shown_row(page))
    expected = {type_class(page, "7"): "7", type_class(page, "3"): "3", press(page, "7"): "7"}
    expect(page.locator("#row")).to_have_text("All done")
    assert stored(page, folder) == expected
    assert page.evaluate("document.documentElement.scrollWidth") == 340
