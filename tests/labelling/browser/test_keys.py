"""A key means one thing, only Undo takes an answer back, and an unseen row takes no answer."""

import random
from itertools import cycle

import pytest


def test_label_skip_undo_correct_and_reload(pets, serve, open_tab):
    tab = open_tab(url := serve(pets.path))
    first, second = tab.answer("cat"), tab.answer("barn owl")
    third, skipped = tab.press("2"), tab.press("ArrowRight")
    found = tab.answer("OW", complete=True)
    expected = {first: "cat", second: "barn owl", third: "barn owl", skipped: None}
    assert tab.stored(pets.path) == expected | {found: "barn owl"}

    tab.keyboard.press("ArrowLeft")
    tab.expect("#row").to_have_text(f"Row {found}")
    assert tab.stored(pets.path) == expected

    tab.page.reload()
    assert tab.look() == found
    tab.expect("#history .row").to_have_text([str(row) for row in reversed(expected)])
    for key, label in ("ArrowRight", "barn owl"), ("1", "cat"):
        tab.page.locator("#history button").nth(1).click()
        tab.expect("#why").to_have_text("Correcting")
        assert tab.press(key) == third
        assert tab.stored(pets.path) == expected | {third: label}
        assert tab.look() == found

    tab.keyboard.press("Control+z")
    tab.expect("#toast").to_have_text(f"Row {third} is “barn owl” again.")
    other = open_tab(url)
    other.press("ArrowLeft")
    other.expect("#toast").to_contain_text("nothing to undo")
    assert tab.stored(pets.path) == expected


def test_what_was_typed_in_full_is_saved_and_only_tab_completes(pets, serve, open_tab):
    tab = open_tab(serve(pets.path))
    names = ["A+", "AA", "wrong_exchange_rate", "female", "not spam", "not sure", "spamm", "résumé"]
    names += ["A", "exchange_rate", "male", "no", "spam", "resume", "1,5"]
    expected = {tab.answer(name): name for name in names}
    expected[tab.answer("wrong ex", complete=True)] = "wrong_exchange_rate"
    expected[tab.answer("FEMALE")] = "female"
    refused = tab.answer("1.5")
    tab.expect("#toast").to_contain_text("“1.5” was not saved")
    assert tab.look() == refused
    assert tab.stored(pets.path) == expected


def test_one_gesture_gives_one_answer_and_only_to_a_row_that_was_seen(pets, serve, open_tab):
    pets.label_first(60)
    tab = open_tab(serve(pets.path))
    tab.expect("#guess button").to_be_visible()
    expected = {}
    for control, label in [("#choices button >> nth=0", "cat"), ("#skip", None)]:
        expected[tab.look()] = label
        tab.page.dblclick(control)
    expected |= {tab.answer(name): name for name in ("0.0", "0.0", "0.5")}
    expected[tab.press("0")] = "0.0"

    expected[tab.press("2")] = "dog"
    tab.keyboard.type("nd")  # begun too soon, however late it ends
    tab.press("Enter")
    tab.expect("#toast").to_contain_text("gave no answer")
    tab.keyboard.press("Escape")

    tab.look()
    tab.page.get_by_label("Rename or merge owl").click()
    tab.keyboard.insert_text("bird")
    for key in "Enter", "Enter", "1":
        tab.keyboard.press(key)
    assert tab.stored(pets.path) == expected


def test_a_typo_is_merged_by_keys_alone_and_keys_keep_their_meaning(pets, serve, open_tab):
    tab = open_tab(serve(pets.path))
    cat, typo, dog = (tab.answer(name) for name in ("cat", "kat", "dog"))
    tab.expect("#counts .name").to_have_count(3)
    for key in "F2", "k", "Tab", "c", "a", "t":
        tab.keyboard.press(key)
    tab.expect("#rename-submit").to_have_text("Merge")
    tab.keyboard.press("Enter")
    tab.expect("#choices button").to_have_text(["cat1", "dog3"])
    assert tab.stored(pets.path) == {typo: "cat", cat: "cat", dog: "dog"}
    tab.keyboard.press("ArrowLeft")
    tab.expect("#choices button").to_have_text(["cat1", "kat2", "dog3"])

    expected = {typo: "kat", cat: "cat", dog: "dog"}
    for menu in "#find", "#filter":  # a closed menu leaves the keys to the item
        tab.page.focus(menu)
        expected[tab.press("3")] = "dog"
    tab.page.focus("#lookup")  # but the search of past labels keeps them
    tab.look()
    tab.keyboard.type(str(typo))
    tab.expect("#history .label >> nth=0").to_have_text("kat")
    assert tab.stored(pets.path) == expected


class Typist:
    """Means one thing at a time, and notes it in `meant`, but has unsteady fingers."""

    def __init__(self, tab, labels, seed):
        self.tab, self.random = tab, random.Random(seed)
        self.meant, self.keys, self.texts = {}, {}, cycle(labels.items())
        self.input_method = tab.page.context.new_cdp_session(tab.page)

    def type(self):
        row, (text, label) = self.tab.look(), next(self.texts)
        self.write(text, self.tab.keyboard.press if text.isascii() else self.compose)
        self.finish("Enter", row, label)
        if any(map(str.isalpha, label)):
            self.keys.setdefault(label, str(len(self.keys) + 1))

    def press(self):
        if self.keys:
            label, key = self.random.choice(list(self.keys.items()))
            self.finish(key, self.tab.look(), label)

    def skip(self):
        self.finish("ArrowRight", self.tab.look(), None)

    def undo(self):
        if self.meant:
            self.tab.press(self.random.choice(["ArrowLeft", "Control+z"]))
            assert self.tab.look() == self.meant.popitem()[0]

    def slip(self):
        self.tab.press(self.random.choice("q9-"))
        self.tab.keyboard.press("Escape")

    def write(self, text, enter):
        for character in text:
            enter(character)
            if character != "/" and self.random.random() < 0.15:
                self.tab.keyboard.press(self.random.choice("12q"))
                self.tab.keyboard.press("Backspace")

    def compose(self, character):
        """The input method takes the digits, arrows, Escape and Enter that choose a character."""
        self.tab.page.focus("#search")
        draft = {"text": "か", "selectionStart": 1, "selectionEnd": 1}
        self.input_method.send("Input.imeSetComposition", draft)
        for key in [*self.random.sample(["1", "ArrowRight", "Escape"], 2), "Enter"]:
            taken = {"type": "rawKeyDown", "key": key, "windowsVirtualKeyCode": 229}
            self.input_method.send("Input.dispatchKeyEvent", taken)
        self.tab.keyboard.insert_text(character)

    def finish(self, key, row, label):
        """A key may bounce, or be followed by an Enter out of habit."""
        assert row not in self.meant
        self.tab.keyboard.press(key)
        self.meant[row] = label
        if self.random.random() < 0.5:
            self.tab.page.evaluate(f"now += {self.random.randrange(190)}")
            self.tab.keyboard.press(self.random.choice([key, "Enter"]))


CLASSES = {name: name for name in ("late", "no", "not sure", "猫")} | {
    "/2nd": "2nd",
    "Late ": "late",
}
AMOUNTS = {"12": "12", "-0.50": "-0.5", "2,5": "2.5", "1,250.5": "1250.5", "１２０": "120"}


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_after_random_typing_the_store_holds_what_was_meant(pets, serve, open_tab, task):
    tab = open_tab(serve(pets.path, task=task))
    typist = Typist(tab, labels := CLASSES if task == "classification" else AMOUNTS, seed=0)
    if task == "classification":
        typist.meant[tab.answer("late")], typist.keys["late"] = "late", "1"
    steps = [typist.type] * 3 + [typist.press] * 2 + [typist.skip, typist.undo, typist.slip]
    saved = set()
    for _ in range(6):
        for step in typist.random.sample(steps, len(steps)):
            step()
        assert tab.stored(pets.path) == typist.meant
        saved.update(typist.meant.values())
    assert saved == {*labels.values(), None}
