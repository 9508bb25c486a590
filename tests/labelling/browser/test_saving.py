"""Nothing is lost to a second tab, a killed server or changed data."""

import signal
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from fewfit.cli import main

# As in a tab that has been hidden for five minutes, whose timers Chromium holds back.
THROTTLE = """
const schedule = setTimeout;
const delayed = [];
window.isThrottled = false;
window.setTimeout = (run, ms) =>
  schedule(() => (isThrottled && ms > 5 ? delayed.push(run) : run()), ms);
window.wake = () => { isThrottled = false; delayed.splice(0).forEach((run) => run()); };
"""


@pytest.fixture
def start_command():
    with ExitStack() as stack:

        def start(data, *options):
            command = [sys.executable, "-m", "fewfit", "label", data, "--no-browser", *options]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
            stack.callback(stack.enter_context(process).kill)
            return process, process.stdout.readline().strip()

        yield start


def test_answers_and_undo_outlast_a_kill_and_other_rows(pets, start_command, open_tab, capsys):
    process, url = start_command(pets.path, "--port=0")
    tab = open_tab(url)
    cat, dog = tab.answer("cat"), tab.answer("dog")
    tab.expect("#history li").to_have_count(2)
    assert main(["label", str(pets.path), "--no-browser"]) == 0
    assert capsys.readouterr().out.strip() == url
    process.kill()
    process.wait()
    assert list(tab.stored(pets.path)) == [cat, dog]

    tab.page.locator("#history button").last.click()
    tab.expect("#toast").to_contain_text("not answering")
    tab.keyboard.press("ArrowLeft")
    assert tab.press("1") == dog
    third = tab.press("1")
    tab.keyboard.press("ArrowLeft")
    assert tab.press("2") == third

    header, *lines = pets.path.read_text().splitlines()
    pets.path.write_text("\n".join([header, "9,9", *lines, "8,8"]))
    process, _ = start_command(pets.path, f"--port={urlsplit(url).port}", "--accept-changes")
    tab.expect("#progress").to_have_text("3 of 302 labelled")
    tab.expect("#notices").to_contain_text("all labels follow their rows")
    assert tab.stored(pets.path) == {cat + 1: "cat", dog + 1: "cat", third + 1: "dog"}

    other = open_tab(url)
    other.look()
    process.send_signal(signal.SIGSTOP)
    other.press("1")
    with other.page.expect_event("dialog") as asked:
        other.page.close(run_before_unload=True)
    assert asked.value.type == "beforeunload"
    asked.value.accept()
    process.send_signal(signal.SIGCONT)
    process.send_signal(signal.SIGINT)
    assert process.wait() == 0


def test_two_tabs_do_not_clash(pets, serve, open_tab):
    one = open_tab(serve(pets.path))
    first = one.answer("cat")
    two = one.duplicate()
    rows = [first, *(tab.press("1") for _ in range(4) for tab in (one, two))]
    assert len(one.stored(pets.path) | two.stored(pets.path)) == len(set(rows)) == 9

    for tab in one, two:
        tab.page.bring_to_front()
        tab.expect("#history li").to_have_count(9)
        tab.page.locator("#history button").last.click()
        tab.expect("#why").to_have_text("Correcting")
    one.answer("dog")
    assert one.stored(pets.path)[first] == "dog"
    two.answer("owl")
    two.expect("#toast").to_contain_text("“dog” in another tab")
    assert two.stored(pets.path)[first] == "dog"


def test_two_busy_tabs_one_throttled_outlast_a_restart(pets, serve, open_tab):
    url = serve(pets.path)
    one, two, shown_as_check = open_tab(url), open_tab(url, THROTTLE), {}

    def work(tab, count):
        for _ in range(count):
            row = tab.look()
            assert row not in shown_as_check
            shown_as_check[row] = tab.page.is_visible("#why")
            tab.answer(pets.truth[row])

    for tab in one, two, one, two:
        work(tab, 4)
    for tab in one, two:
        tab.stored(pets.path)
    two.page.evaluate("isThrottled = true")
    serve.stop()
    work(one, 3)
    work(two, 4)
    waiting = one.look()
    serve(pets.path, port=urlsplit(url).port)
    one.stored(pets.path)
    assert one.look() == waiting
    work(one, 20)
    one.stored(pets.path)
    two.expect("#saved").to_have_text("4 not saved")
    two.page.evaluate("wake()")
    for tab in two, one, two:
        work(tab, 4)

    one.stored(pets.path)
    assert two.stored(pets.path) == {row: pets.truth[row] for row in shown_as_check}
    assert {row: bool(a.spot_check) for row, a in two.answers(pets.path).items()} == shown_as_check
    assert 9 <= sum(shown_as_check.values()) <= 13
