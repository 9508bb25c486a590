"""What the page hands out, and what happens to its data meanwhile, never ends in a refusal."""

import warnings

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fewfit.common.messages import Notice
from fewfit.label_files import store_beside
from fewfit.labelling.actions import ACTIONS
from fewfit.labelling.downloads import WRITERS
from fewfit.labelling.session import FILE_ANSWER, Tab
from fewfit.workflow import DataOptions, open_dataset

TAB = Tab("one")


def with_labels(path, labels):
    pd.read_csv(path).assign(label=pd.Series(labels)).to_csv(path, index=False)


def read_labels(data, *label_files, **options):
    with warnings.catch_warnings(action="ignore", category=Notice):
        return open_dataset(data, label_files, DataOptions(**options)).written_labels()


def downloaded(session, folder):
    return WRITERS["labels"](session, session.pool.labelled(session.known), folder)


@pytest.mark.parametrize(
    ("action", "body", "expected"),
    [
        (None, {}, ["kat", "cat", "dog", "owl"]),
        ("rename-class", {"name": "kat", "to": "cat"}, ["cat", "cat", "dog", "owl"]),
        ("rename-class", {"name": "dog", "to": "=1,5"}, ["kat", "cat", "=1,5", "owl"]),
        ("rename-class", {"name": "owl", "to": "dog"}, ["kat", "cat", "dog", "dog"]),
    ],
    ids=["corrected", "merged", "renamed", "corrected back"],
)
def test_the_download_gives_the_pages_labels(pets, session_for, tmp_path, action, body, expected):
    with_labels(pets.path, ["kat", "cat", "dog", "dog"])
    session = session_for(pets.path)
    session.answer(TAB, 3, "owl", replaces=FILE_ANSWER)
    if action:
        ACTIONS[action](session, TAB, body)
    download, store = downloaded(session, tmp_path), store_beside(pets.path)
    for label_files in [download], [download, store]:
        assert read_labels(pets.path, *label_files) == dict(enumerate(expected))


@pytest.mark.parametrize(
    "edited",
    [{0: "owl"}, {0: None}, {5: "dog"}, {0: "dog", 5: "cat", 6: "cat"}],
    ids=["under a correction", "emptied", "under an answer", "several"],
)
def test_answers_outlast_edits_to_the_column_of_labels(pets, session_for, edited):
    with_labels(pets.path, own := {0: "cat", 1: "cat", 2: "dog"})
    session = session_for(pets.path)
    session.answer(TAB, 0, "dog", replaces=FILE_ANSWER)
    session.answer(TAB, 5, "owl")
    with_labels(pets.path, own | edited)
    expected = own | edited | {0: "dog", 5: "owl"}
    assert read_labels(pets.path, store_beside(pets.path)) == expected
    with warnings.catch_warnings(action="ignore", category=Notice):
        session = session_for(pets.path)
    assert session.pool.labelled(session.known).written_labels() == expected


def test_pictures_that_lose_their_labels_are_named(tmp_path, session_for):
    (folder := tmp_path / "photos").mkdir()
    for level in range(4):
        Image.new("L", (4, 4), level).save(folder / f"{level}.png")
    np.save(vectors := tmp_path / "vectors.npy", np.eye(4))
    session = session_for(folder, vectors=vectors)
    for row in 1, 3:
        session.answer(TAB, row, "dark")
    (folder / "1.png").unlink()
    for name in "3.png", "4.png":
        Image.new("L", (4, 4), 255).save(folder / name)
    with pytest.raises(ValueError, match=r"2 of 4 images, first 1.png.*dropped \(1.png, 3.png\)"):
        session_for(folder, vectors=vectors)
