"""A mutated model file gives a result or a one-line error, never a traceback or a crash.

FEWFIT_MUTATIONS sets how many are tried for each model, for a longer run.
"""

import io
import json
import os
import random
import re
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file

from fewfit import AutoClassifier, AutoRegressor, load, save

V1 = Path(__file__).parents[1] / "fixtures" / "v1"
MUTATIONS = int(os.environ.get("FEWFIT_MUTATIONS", 25))
X = np.load(V1 / "matrix-train.npy")
CODES = np.arange(len(X)) % 3
VALUES = [None, True, -1, 0, 3, 10**9, 10**30, 0.5, "", "x", [], [1], {}, {"array": 0}]
VALUES += [{"float": "nan"}, {"dict": []}, {"tuple": [[]]}]
WORDS = [b"", b"0", b"-1", b"2", b"1e999", b"nan", b"9999999999", b"x", b"\xff", b":", b"\n", b"SV"]


def outcome(path, rows):
    try:
        with warnings.catch_warnings(action="ignore"):
            model = load(path)
            for method in ("predict", "predict_proba", "kneighbors"):
                if hasattr(model, method):
                    getattr(model, method)(rows)
    except ValueError:  # which the commands print as one line
        return "error"
    return "result"


def places(node):
    """Each container in a JSON value, with each of its keys."""
    keys = node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ()
    for key in keys:
        yield node, key
        yield from places(node[key])


def mutated_document(text, chance):
    document = json.loads(text)
    everywhere = list(places(document))
    (node, key), (donor, other) = chance.choices(everywhere, k=2)
    value = node[key]
    nearby = value + chance.choice([-1, 1]) if type(value) is int else chance.choice(VALUES)
    node[key] = chance.choice([nearby, chance.choice(VALUES), json.loads(json.dumps(donor[other]))])
    if chance.random() < 0.1:
        del node[key]
    return json.dumps(document)


def mutated_array(content, chance):
    array = np.load(io.BytesIO(content))
    changes = [array[1:], array.T, array[None], array[..., :0], array.astype(str)]
    if array.dtype.kind in "iuf":
        changes += [array.astype(kind) for kind in ("f2", "f4", "i1", ">f8", ">i8")]
        changes += [0 * array, array.astype(np.result_type(array, np.int8)) * -1, array + 1]
        changes += [array * np.nan]
    np.save(buffer := io.BytesIO(), chance.choice(changes))
    return buffer.getvalue()


def mutated_bytes(content, chance):
    at = chance.randrange(len(content))
    rest = chance.choice([content[at + 1 :], content[at + 9 :], b""])
    return content[:at] + bytes([chance.randrange(256)]) + rest


def mutated_archive(content, chance):
    if chance.random() < 0.15:
        return mutated_bytes(content, chance)
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = chance.choice(list(members)) if chance.random() < 0.4 else "fewfit.json"
    mutated = mutated_document if name == "fewfit.json" else mutated_array
    with warnings.catch_warnings(action="ignore"):
        members[name] = mutated(members[name], chance)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return buffer.getvalue()


def mutated_text(content, chance):
    if chance.random() < 0.2:
        return mutated_bytes(content, chance)
    words = re.split(rb"([ :\n])", content)
    words[chance.randrange(chance.choice([60, len(words)]))] = chance.choice(WORDS)
    return b"".join(words)


def assert_survives(path, mutate, rows):
    content, outcomes = path.read_bytes(), set()
    assert outcome(path, rows) == "result"
    for seed in range(MUTATIONS):
        path.write_bytes(mutate(content, random.Random(f"{path.name} {seed}")))
        outcomes.add(outcome(path, rows))
    assert "error" in outcomes


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("name", ["messy-svm", "pipeline", "svc-sparse", "knn-lsh", "lsh"])
def test_a_model_file(name, version, tmp_path):
    (path := tmp_path / f"{name}-{version}").write_bytes((V1 / f"{name}.fewfit").read_bytes())
    if version == 2:
        save(load(path), path)
    is_table = name in ("messy-svm", "pipeline")
    assert_survives(path, mutated_archive, pd.read_csv(V1 / "messy-new.csv") if is_table else X)


@pytest.mark.parametrize("kind", [AutoClassifier, AutoRegressor])
def test_a_gaussian_process(kind, tmp_path):
    save(kind("gp", random_state=0).fit(X, CODES), path := tmp_path / kind.__name__)
    assert_survives(path, mutated_archive, X)


@pytest.mark.parametrize("options", ["-b 1", "-s 1 -t 1", "-s 2 -t 3", "-s 3 -t 0 -b 1"])
def test_a_libsvm_model(options, libsvm):
    dump_svmlight_file(X / 50, CODES, "train", zero_based=False)
    libsvm(f"svm-train {options} train model")
    assert_survives(Path("model").rename(f"model {options}"), mutated_text, X / 50)
