"""A mistake gives one line that names it, exit status 2, and changes no file."""

import re
from pathlib import Path

import numpy as np
import pytest

import fewfit as library


@pytest.fixture
def files(fewfit, animals):
    animals = animals.drop(columns="tag")
    animals.to_csv("data.csv", index=False)
    animals.drop(columns="label").to_csv("pool.csv", index=False)
    animals.drop(columns="height").to_csv("narrow.csv", index=False)
    animals.assign(label="cat").to_csv("cats.csv", index=False)
    Path("batch.csv").write_text("row,label\n1,dog\n")
    np.save("short.npy", np.ones((3, 2)))
    np.save("nan.npy", np.where(np.arange(150) == 7, np.nan, 1.0)[:, None])
    library.save(library.SVC(), "python.model")
    assert fewfit("train", "data.csv", "--method", "knn", "-o", "model").status == 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian", "No such command 'trian'"),
        ("train data.csv", "Missing option '-o'.*fewfit train --help"),
        ("train absent.csv -o m", "no file absent.csv"),
        ("train . -o m", "folder"),
        ("train data.csv -o absent/m", "no folder absent"),
        ("train data.csv -o ./data.csv", "is an input"),
        ("train data.csv -o m --target kind", "no column 'kind'.*--target one of: 'weight'"),
        ("train data.csv -o m --target 9", "no column '9'"),
        ("train data.csv -o m --target height", "'height' is continuous"),
        ("train data.csv -o m --ignore age", "no column 'age'; give --ignore"),
        ("train data.csv -o m --positive dog", "--positive one of: '007', 'NA', 'cat'"),
        ("train data.csv -o m --scoring best", "scoring"),
        ("train data.csv -o m --encoding runes", "'runes' is unknown"),
        ("train data.csv -o m --vectors short.npy", "3 rows and data.csv has 150"),
        ("train data.csv -o m --vectors nan.npy", "Row 7 .*NaN"),
        (
            "train data.csv --method knn --scoring f1 -o m",
            "--scoring has no effect on --method knn",
        ),
        ("train cats.csv -o m", "needs two classes"),
        ("pick pool.csv -n 0", "'-n'"),
        ("pick pool.csv -n 3 --strategy best", "choose from .*coverage"),
        ("pick pool.csv -n 3 -o batch.csv", "batch with labels"),
        ("pick pool.csv -n 3 -o batch.xlsx", "output is CSV"),
        ("predict model pool.csv -o batch.csv", "batch with labels"),
        ("predict model pool.csv -o model", "is an input"),
        ("predict model narrow.csv -o out.csv", "needs 'height'"),
        ("predict data.csv model", "not a fewfit model"),
        ("predict python.model data.csv", "saved from Python"),
        ("evaluate model pool.csv", "no column 'label'"),
        ("evaluate model data.csv --target coat", "none of the model's"),
        ("cv data.csv --folds 99", "too few for 99 folds"),
        ("export model --format onnx -o m.onnx", "--method svm"),
    ],
)
def test_mistake(fewfit, files, command, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = fewfit(*command.split())
    lines = [line for line in result.err.splitlines() if not line.startswith("Compiling")]
    assert (result.status, result.out, len(lines)) == (2, "", 1), result.err
    assert re.match(f"error: .*{message}", lines[0])
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
