"""Texts, records and pictures on the page."""

import numpy as np
import pandas as pd
from PIL import Image

from fewfit.features import ColumnChoices


def test_users_text_stays_text_and_a_long_one_hides_no_column(tmp_path, serve, open_tab):
    markup = "<img src=x onerror=\"document.title='ran'\"><b>bold</b>"
    data, note, reply = tmp_path / "<i>notes.csv", markup + "\nand so on" * 40, "שלום\nעולם"
    pd.DataFrame({"note": [note] * 9, "<u>name</u>": markup, "reply": reply}).to_csv(
        data, index=False
    )
    np.save(vectors := tmp_path / "vectors.npy", np.random.default_rng(0).normal(size=(9, 3)))
    tab = open_tab(serve(data, choices=ColumnChoices(text=("note",)), vectors=vectors))
    tab.answer("=1+1<s>")
    tab.expect("#history li").to_contain_text(markup)
    tab.expect("#item .text").to_have_text([note, reply])
    tab.expect("#item section .text").to_have_css("direction", "rtl")
    tab.expect("#item dt").to_have_text("<u>name</u>")
    tab.expect("#item dd").to_be_in_viewport(ratio=1)
    tab.expect("#below").to_be_visible()
    tab.expect("#choices button").to_contain_text("=1+1<s>")
    assert tab.page.locator("b, i, u, s, main img").count() == 0
    assert tab.download("labels", tmp_path).read_text("utf-8").endswith(",'=1+1<s>\n")


def test_every_cell_and_class_can_be_reached(tmp_path, serve, open_tab):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 126)).round(2)).add_prefix("f")
    frame["f125"] += np.arange(60) % 15 * 30
    frame["label"] = [f"a class with a long name, number {row % 15}" for row in range(60)]
    frame.loc[45:, "label"] = None
    frame.to_csv(data := tmp_path / "wide.csv", index=False)
    tab = open_tab(serve(data))
    tab.expect("#choices button").to_have_count(15)
    tab.expect("#choices button >> nth=-1").to_be_in_viewport(ratio=1)
    tab.expect("#reasons .reason >> nth=0").to_be_visible()

    tab.page.focus("#item")
    tab.keyboard.press("Tab")
    tab.keyboard.press("Enter")
    tab.expect("#item dt").to_have_count(126)
    tab.expect("#item .marked").to_have_count(tab.page.locator("#reasons .reason").count())
    assert tab.stored(data) == {}


def test_pictures_with_digits_for_classes_to_the_end_on_a_phone(tmp_path, serve, open_tab):
    (folder := tmp_path / "digits").mkdir()
    names = [f"{width} #?.png" for width in range(10, 16)]
    for width, name in enumerate(names, 10):
        Image.new("L", (width, 10)).save(folder / name)
    np.save(tmp_path / "vectors.npy", np.eye(6))
    url = serve(folder, vectors=tmp_path / "vectors.npy")
    (folder / names[3]).unlink()
    (folder / names[4]).rename(tmp_path / "moved.png")
    Image.new("L", (10, 10), "white").save(folder / names[5])
    tab = open_tab(url)
    tab.page.set_viewport_size({"width": 340, "height": 700})
    expected, keys = {}, [["7", "Enter"], ["3", "Enter"], ["7"]]
    for _ in names:
        row = names.index(name := tab.look())
        if row < 3:
            tab.expect("#item img").to_have_js_property("naturalWidth", 10 + row)
            expected[row] = keys[0][0]
            for key in keys.pop(0):
                tab.keyboard.press(key)
        else:
            tab.expect("#item").to_contain_text(f"{name} has been moved or damaged")
            tab.answer("cat")
            tab.expect("#toast").to_contain_text("takes no label")
            tab.keyboard.press("Escape")
            tab.press("ArrowRight")
            expected[row] = None
    assert tab.stored(folder) == expected
    tab.expect("#row").to_have_text("All done")
    tab.expect("#trend").to_have_text("All done")
    assert tab.page.evaluate("document.documentElement.scrollWidth") == 340

    tab.keyboard.press("ArrowLeft")
    tab.expect("#toast").to_contain_text(f"{name}: took back")
    usual = tab.page.locator("#item").bounding_box()
    tab.keyboard.press("Space")
    enlarged = tab.page.locator("#item").bounding_box()
    assert enlarged["width"] > usual["width"]
    assert enlarged["height"] > usual["height"]
