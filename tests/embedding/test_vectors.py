import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from fewfit import embed
from fewfit.common.progress import listening
from fewfit.embedding import find_model

TEXTS = ["My card was stolen", "Someone took my bank card", "What a sunny day", " ", None]


def embedded_count(source):
    totals = {}
    with listening(lambda stage, done, total: totals.update({stage.split()[0]: total})):
        vectors = embed(source)
    return totals.get("Embedding", 0), vectors


def draw(path, shape, size):
    image = Image.new("RGB", (96, 96), "white")
    getattr(ImageDraw.Draw(image), shape)([48 - size, 48 - size, 48 + size, 48 + size], "red")
    image.save(path)


def test_texts_get_the_vectors_that_the_models_own_library_gives(embed_extra):
    from sentence_transformers import SentenceTransformer

    vectors = embed(pd.Series(TEXTS, index=[5, 5, 3, 2, 1]))
    network = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2")
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(vectors, network.encode([*TEXTS[:3], "", ""]), atol=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.3


def test_only_new_texts_are_embedded(embed_extra):
    count, first = embedded_count(TEXTS[:2] * 2)
    assert count == 2
    count, second = embedded_count(TEXTS[:3])
    assert count == 1
    np.testing.assert_array_equal(first[:2], second[:2])


def test_a_model_in_a_folder_is_known_by_its_files(embed_extra, tmp_path):
    from sentence_transformers import SentenceTransformer

    folder = tmp_path / "model"
    SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").save_pretrained(str(folder))
    np.testing.assert_allclose(embed(TEXTS, model=folder), embed(TEXTS), atol=1e-5)
    before = find_model("text", folder)
    (folder / "config.json").write_text("{}")
    assert find_model("text", folder).revision != before.revision


def test_a_folder_is_embedded_and_an_unreadable_image_skipped(embed_extra, tmp_path):
    folder = tmp_path / "shapes"
    folder.mkdir()
    draw(folder / "disc1.png", "ellipse", 30)
    draw(folder / "disc2.jpg", "ellipse", 26)
    draw(folder / "square.png", "rectangle", 30)
    (folder / "broken.png").write_text("not a picture")
    with pytest.warns(
        UserWarning, match="Skipped broken.png: it is damaged, or not in a known format"
    ):
        vectors = embed(folder)
    assert vectors.index.tolist() == ["disc1.png", "disc2.jpg", "square.png"]
    disc, other_disc, square = vectors.to_numpy()
    assert disc @ disc == pytest.approx(1, abs=1e-5)
    assert disc @ other_disc > disc @ square

    (folder / "broken.png").unlink()
    draw(folder / "square.png", "ellipse", 30)
    count, again = embedded_count(folder)
    assert count == 0
    np.testing.assert_array_equal(again.loc["square.png"], disc)


def test_a_model_of_the_wrong_kind_is_refused(embed_extra, tmp_path):
    draw(tmp_path / "disc.png", "ellipse", 30)
    with pytest.raises(ValueError, match="as a model for images"):
        embed(tmp_path, model="sentence-transformers/all-MiniLM-L6-v2")
    with pytest.raises(ValueError, match="as a model for texts"):
        embed(TEXTS, model="facebook/dinov2-small")


@pytest.mark.parametrize(
    ("source", "model", "message"),
    [
        ("one text", None, "pass a list"),
        (pd.DataFrame({"text": TEXTS}), None, "one column"),
        ([], None, "no texts"),
        (TEXTS, "./no/such/folder", "is no folder"),
    ],
)
def test_mistakes_are_explained(embed_extra, source, model, message):
    with pytest.raises(ValueError, match=message):
        embed(source, model=model)


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ValueError, match=r'pip install "\.\[embed\]"'):
        embed(TEXTS)
