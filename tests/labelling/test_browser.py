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
from fewfit.features import ColumnChoices
from fewfit.label_files import store_beside
from fewfit.label_files.store import LabelStore

# The page's clock stands still, but for the second that `shown_row` takes to look at an item.
CLOCK = "window.now = 0; performance.now = () => now"
LOOK = """async () => {
  await document.querySelector("#item img")?.decode().catch(() => {});
  await new Promise((resolve) => requestAnimationFrame(resolve));
  now += 1000;
  return document.getElementById("row").textContent;
}"""


@pytest.fixture
def open_tab(browser):
    """Opens tabs of one window. None may throw, or ask for anything from another address."""
    context, faults = browser.new_context(), []
    context.add_init_script(CLOCK)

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

    def start(data, port=0, *options):
        command = [sys.executable, "-m", "fewfit", "label", data, "--no-browser", f"--port={port}"]
        command += options
        processes.append(process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return process, process.stdout.readline().strip()

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def shown_row(page):
    page.bring_to_front()  # a tab behind another draws only once a second
    expect(page.locator("#row")).to_contain_text("Row")
    return int(page.evaluate(LOOK).removeprefix("Row "))


def type_class(page, name):
    row = shown_row(page)
    page.keyboard.type("/" * name[0].isdigit() + name.removesuffix("\t"))
    if name.endswith("\t"):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    return row


def press(page, key):
    row = shown_row(page)
    page.keyboard.press(key)
    return row


def stored(page, data):
    expect(page.locator("#saved")).to_have_text("Saved")
    with closing(LabelStore(store_beside(data), snapshot=True)) as store:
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
    found = type_class(page, "OW\t")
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
    for command, downloaded in ("fit", model), ("train", load(download(page, "svm", tmp_path))):
        for given in batch, store_beside(pets.path):
            assert main([command, str(pets.path), str(given), "-o", str(tmp_path / "again")]) == 0
            again = load(tmp_path / "again").predict_proba(pd.read_csv(pets.path))
            np.testing.assert_array_equal(again, downloaded.predict_proba(pd.read_csv(pets.path)))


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
    page = open_tab(
        serve(data, choices=ColumnChoices(text=("note",)), vectors=tmp_path / "vectors.npy")
    )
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


def button(page, name):
    return page.locator("#choices button").filter(has=page.get_by_text(name, exact=True))


def test_what_was_typed_in_full_is_saved_and_only_tab_completes(pets, serve, open_tab):
    page = open_tab(serve(pets.path))
    others = [f"class {letter}" for letter in "bcdefghij"]
    names = ["A+", "AA", "wrong_exchange_rate", "female", *others, "A", "exchange_rate", "male"]
    names += ["not sure", "no", "spamm", "spam", "résumé", "resume"]
    expected = {type_class(page, name): name for name in names}
    expected[type_class(page, "wrong ex\t")] = "wrong_exchange_rate"
    expected[type_class(page, "FEMALE")] = "female"
    expected[type_class(page, "1,5")] = "1,5"
    refused = type_class(page, "1.5")
    expect(page.locator("#toast")).to_contain_text("“1.5” was not saved")
    assert shown_row(page) == refused
    assert stored(page, pets.path) == expected


def test_one_gesture_gives_one_answer(pets, serve, open_tab):
    page = open_tab(serve(pets.path))
    expected = {type_class(page, name): name for name in ("cat", "dog")}
    assert stored(page, pets.path) == expected
    for control, label in [(button(page, "cat"), "cat"), (page.locator("#skip"), None)]:
        expected[shown_row(page)] = label
        control.dblclick()
    expected[type_class(page, "2nd line")] = "2nd line"
    expected |= {type_class(page, name): name for name in ("0.0", "0.0", "0.5")}
    expected[press(page, "0")] = "0.0"
    assert stored(page, pets.path) == expected


def test_typing_takes_back_no_answer(pets, serve, open_tab):
    page = open_tab(serve(pets.path))
    expected = {type_class(page, name): name for name in ("cat", "dog")}
    expected |= {press(page, key): name for key, name in [("2", "dog"), ("1", "cat")]}
    for slip in "4q":
        page.keyboard.press(slip)
        page.keyboard.press("Escape")
    expected[press(page, "2")] = "dog"
    expected[type_class(page, "late")] = "late"
    assert stored(page, pets.path) == expected


def test_a_row_takes_no_answer_until_it_could_be_seen(pets, serve, open_tab):
    pd.read_csv(pets.path).assign(label=[*pets.truth[:60], *[None] * 240]).to_csv(
        pets.path, index=False
    )
    page = open_tab(serve(pets.path))
    page.wait_for_selector("#method:has-text('60 labels')")
    expected = {}
    for follower in "Enter", "1", "ArrowRight":
        expected[press(page, "1")] = "cat"
        page.keyboard.press(follower)
        expect(page.locator("#toast")).to_contain_text("gave no answer")

    expected[press(page, "2")] = "dog"
    page.keyboard.type("nd line")  # begun too soon, however late it ends
    press(page, "Enter")
    page.keyboard.press("Escape")

    shown_row(page)
    page.get_by_label("Rename or merge owl").click()
    page.keyboard.type("bird")
    for key in "Enter", "Enter", "1":
        page.keyboard.press(key)
    assert stored(page, pets.path) == expected


def test_closing_a_tab_with_unsaved_answers_asks_first(pets, start_command, open_tab):
    process, url = start_command(pets.path)
    page = open_tab(url)
    shown_row(page)
    process.send_signal(signal.SIGSTOP)
    type_class(page, "cat")
    with page.expect_event("dialog") as asked:
        page.close(run_before_unload=True)
    assert asked.value.type == "beforeunload"
    asked.value.accept()


def test_undo_takes_back_what_this_tab_just_did(pets, serve, open_tab):
    page = open_tab(url := serve(pets.path))
    expected = {type_class(page, name): name for name in ("cat", "dog")}
    first = next(iter(expected))
    expect(page.locator("#history li")).to_have_count(2)
    page.locator("#history button").last.click()
    assert press(page, "ArrowRight") == first
    expect(page.locator("#why")).to_be_hidden()

    page.locator("#history button").last.click()
    assert press(page, "1") == first
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#toast")).to_have_text(f"Row {first} is “cat” again.")
    other = open_tab(url)
    press(other, "ArrowLeft")
    expect(other.locator("#toast")).to_contain_text("nothing to undo")
    assert stored(page, pets.path) == expected


def test_a_typo_is_merged_and_keys_keep_their_meaning(pets, serve, open_tab):
    page = open_tab(serve(pets.path))
    typo, cat, dog = (type_class(page, name) for name in ("kat", "cat", "dog"))
    page.get_by_label("Rename or merge kat").click()
    page.keyboard.type("cat")
    expect(page.locator("#rename-submit")).to_have_text("Merge")
    page.keyboard.press("Enter")
    expect(page.locator("#choices button")).to_have_text(["cat2", "dog3"])
    assert stored(page, pets.path) == {typo: "cat", cat: "cat", dog: "dog"}
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#choices button")).to_have_text(["kat1", "cat2", "dog3"])
    assert stored(page, pets.path) == {typo: "kat", cat: "cat", dog: "dog"}


def test_the_files_labels_are_shown_reviewed_and_corrected(pets, serve, open_tab, tmp_path):
    labels = [*pets.truth[:90], *[None] * 210]
    labels[40] = "owl" if labels[40] != "owl" else "cat"
    pd.read_csv(pets.path).assign(label=labels).to_csv(pets.path, index=False)
    page = open_tab(serve(pets.path))
    expect(page.locator("#method")).to_contain_text("90 labels came from column “label”")
    expect(page.locator("#history .tag")).to_have_count(30)

    page.click("#review")
    expect(page.locator("#why")).to_have_text("Doubtful: 1 of 1")
    assert press(page, "Enter") == 40
    assert stored(page, pets.path) == {40: pets.truth[40]}
    predictions = pd.read_csv(download(page, "predictions", tmp_path))
    assert predictions["given"].fillna("").tolist() == [*pets.truth[:90], *[""] * 210]
    page.click("#review")
    expect(page.locator("#toast")).to_have_text("No label looks doubtful.")

    page.select_option("#find", "owl")
    expect(page.locator("#interval")).to_have_text("“owl” found")
    expect(page.locator("#trend")).to_have_text(re.compile(r"About \d+ left"))


def test_every_cell_and_class_can_be_reached(tmp_path, serve, open_tab):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(120, 166)).round(2)).add_prefix("f")
    frame["f150"] = np.arange(120) % 15 + rng.random(120) / 10
    frame["label"] = [f"a class with a long name, number {row % 15}" for row in range(120)]
    frame.loc[105:, "label"] = None
    frame.to_csv(data := tmp_path / "wide.csv", index=False)
    page = open_tab(serve(data))
    page.set_viewport_size({"width": 1280, "height": 800})
    expect(page.locator("#choices button")).to_have_count(15)
    expect(page.locator("#choices button").last).to_be_in_viewport(ratio=1)
    expect(page.locator("#reasons .reason").first).to_be_visible()

    page.locator("#item").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#item dt")).to_have_count(166)
    expect(page.locator("#item .marked")).to_have_count(page.locator("#reasons .reason").count())
    assert stored(page, data) == {}


def test_a_moved_or_replaced_picture_is_explained_and_takes_no_label(tmp_path, serve, open_tab):
    (folder := tmp_path / "photos").mkdir()
    for name in "abc":
        Image.new("L", (10, 10)).save(folder / f"{name}.png")
    np.save(tmp_path / "vectors.npy", np.eye(3))
    url = serve(folder, vectors=tmp_path / "vectors.npy")
    (folder / "a.png").unlink()
    (folder / "b.png").rename(tmp_path / "b.png")
    Image.new("L", (10, 10), "white").save(folder / "c.png")
    page = open_tab(url)
    for _ in range(3):
        expect(page.locator("#item")).to_contain_text(".png has been moved or damaged")
        type_class(page, "cat")
        expect(page.locator("#toast")).to_contain_text("takes no label")
        page.keyboard.press("Escape")
        press(page, "ArrowRight")
    assert stored(page, folder) == dict.fromkeys(range(3))
    expect(page.locator("#trend")).to_have_text("All done")
    expect(page.locator("main")).not_to_contain_text("Keep labelling")


def test_answers_and_undo_outlast_a_restart_with_other_rows(pets, start_command, open_tab):
    process, url = start_command(pets.path)
    page = open_tab(url)
    cat, dog = type_class(page, "cat"), type_class(page, "dog")
    expect(page.locator("#history li")).to_have_count(2)
    second, address = start_command(pets.path)
    assert (address, second.wait()) == (url, 0)
    process.kill()
    process.wait()

    page.locator("#history button").last.click()
    expect(page.locator("#toast")).to_contain_text("not answering")
    page.keyboard.press("ArrowLeft")
    assert press(page, "1") == dog
    third = press(page, "1")
    page.keyboard.press("ArrowLeft")
    assert press(page, "2") == third

    header, *lines = pets.path.read_text().splitlines()
    pets.path.write_text("\n".join([header, "9,9", *lines, "8,8"]))
    start_command(pets.path, re.search(r":(\d+)/", url)[1], "--accept-changes")
    expect(page.locator("#progress")).to_have_text("3 of 302 labelled")
    expect(page.locator("#notices")).to_contain_text("all labels follow their rows")
    assert stored(page, pets.path) == {cat + 1: "cat", dog + 1: "cat", third + 1: "dog"}


# As in a tab that has been hidden for five minutes, whose timers Chromium holds back.
THROTTLE = """
const schedule = setTimeout;
const delayed = [];
window.isThrottled = false;
window.setTimeout = (run, ms) => schedule(() => (isThrottled ? delayed.push(run) : run()), ms);
window.wake = () => { isThrottled = false; delayed.splice(0).forEach((run) => run()); };
"""


def test_two_busy_tabs_one_throttled_outlast_a_killed_server(pets, start_command, open_tab):
    process, url = start_command(pets.path)
    one, two = open_tab(url), open_tab(url)
    two.add_init_script(THROTTLE)
    two.reload()
    shown_as_check = {}

    def work(page, count):
        for _ in range(count):
            row = shown_row(page)
            assert row not in shown_as_check
            shown_as_check[row] = page.locator("#why").is_visible()
            type_class(page, pets.truth[row])

    for page in one, two, one, two:
        work(page, 4)
    for page in one, two:
        stored(page, pets.path)
    two.evaluate("isThrottled = true")
    process.kill()
    process.wait()
    work(one, 3)
    work(two, 4)
    start_command(pets.path, re.search(r":(\d+)/", url)[1])
    work(one, 20)
    stored(one, pets.path)
    expect(two.locator("#saved")).to_have_text("4 not saved")
    two.evaluate("wake()")
    for page in two, one, two:
        work(page, 4)

    stored(one, pets.path)
    assert stored(two, pets.path) == {row: pets.truth[row] for row in shown_as_check}
    with closing(LabelStore(store_beside(pets.path), snapshot=True)) as store:
        assert {row: bool(a.spot_check) for row, a in store.answers.items()} == shown_as_check
    assert 9 <= sum(shown_as_check.values()) <= 13
