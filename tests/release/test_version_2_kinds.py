"""Every kind of model and column that fewfit 0.2.0 stored gives the answers that it gave."""

import io
import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fewfit import load, save

KINDS = Path(__file__).parents[1] / "fixtures" / "v2-kinds"
ANSWERS = json.loads((KINDS / "answers.json").read_text("utf-8"))
MAKE = runpy.run_path(str(KINDS / "make.py"))
TOLERANCE = {"rtol": 1e-3, "atol": 1e-3}  # another CPU rounds float32 in another way

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def in_the_folder(run, monkeypatch):
    """Not a copy, for its size: write only to `tmp_path`."""
    monkeypatch.chdir(KINDS)


def assert_same(actual, expected, question):
    if isinstance(expected, dict):
        assert list(actual) == list(expected), question
        for name, cells in expected.items():
            assert_same(actual[name], cells, f"{question}: {name}")
    elif np.asarray(expected).dtype.kind == "f":
        np.testing.assert_allclose(actual, expected, err_msg=question, **TOLERANCE)
    else:
        assert actual == expected, question


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", ANSWERS["python"])
def test_a_model_answers_in_python_as_it_did(name, saved_again, request, tmp_path):
    if "text" in name:
        request.getfixturevalue("embed_extra")
    model, case = load(f"{name}.fewfit"), ANSWERS["python"][name]
    if saved_again:
        save(model, tmp_path / "again")
        model = load(tmp_path / "again")
    X = MAKE["rows"](case["input"])
    for question, expected in case["answers"].items():
        assert_same(MAKE["ask"](model, question, X), expected, question)


@pytest.mark.parametrize("line", ANSWERS["commands"])
def test_a_model_answers_the_command_as_it_did(line, run, request):
    if "text" in line or "images" in line:
        request.getfixturevalue("embed_extra")
    texts = run(line), ANSWERS["commands"][line]
    printed, expected = (pd.read_csv(io.StringIO(text), keep_default_na=False) for text in texts)
    # A column of exact zeros is read as integers, and one of rounding errors is not.
    pd.testing.assert_frame_equal(printed, expected, check_dtype=False, **TOLERANCE)


@pytest.mark.parametrize("name", ["train-svm", "sparse-weighted"])
def test_an_export_to_libsvm_is_what_it_was(name, run, tmp_path):
    run(f"export {name}.fewfit --format libsvm -o {tmp_path / 'again'}")
    old, new = (
        json.loads(Path(f"{n}.json").read_text("utf-8"))
        for n in (f"{name}.export", tmp_path / "again")
    )
    for key in "version", "labels", "features", "spellings":
        assert new[key] == old[key]
    for released in Path().glob(f"{name}.export*"):
        if released.suffix != ".json":
            again = tmp_path / released.name.replace(f"{name}.export", "again")
            assert again.read_text() == released.read_text()
