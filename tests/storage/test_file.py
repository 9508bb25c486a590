import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fewfit
from fewfit import load, save

FIXTURES = Path(__file__).parents[1] / "fixtures"
RANDOM = np.random.default_rng(0)
CODES = RANDOM.integers(3, size=90)
X = RANDOM.normal(size=(90, 4)) + CODES[:, None]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.fewfit"


@pytest.mark.parametrize(
    ("name", "parameters", "features", "labels"),
    [
        ("SVC", {"probability": True, "class_weight": {7: 2.0}}, X, np.array([7, -2, 3])),
        ("SVC", {"kernel": "poly"}, sparse.csr_matrix(X), np.array(["a", "007", "NA"])),
        ("MultilevelSVC", {}, pd.DataFrame(X, columns=list("abcd")), np.array(list("xyz"), object)),
        ("KNNClassifier", {}, X.astype(np.float32), np.array([True, False, True])),
        ("KNNClassifier", {"index": "lsh"}, X, np.arange(3)),
    ],
)
def test_an_estimator_comes_back_the_same(path, name, parameters, features, labels):
    model = getattr(fewfit, name)(**parameters).fit(features, labels[CODES])
    save(model, path)
    loaded = load(str(path))
    assert loaded.get_params() == model.get_params()
    np.testing.assert_array_equal(loaded.predict(features), model.predict(features), strict=True)
    for method in ("predict_proba", "decision_function"):
        if hasattr(model, method):
            expected = getattr(model, method)(features)
            np.testing.assert_array_equal(getattr(loaded, method)(features), expected)


def test_an_index_comes_back_the_same(path):
    index = fewfit.LSHIndex(random_state=0).fit(X[:60]).add(X[60:])
    save(index, path)
    np.testing.assert_array_equal(load(path).kneighbors(X + 0.1, 3), index.kneighbors(X + 0.1, 3))


def test_a_pipeline_predicts_from_a_frame(path):
    frame = pd.DataFrame({"x": X[:, 0], "kind": np.array(list("abc"))[CODES]})
    save(make_pipeline(fewfit.TableEncoder(), fewfit.SVC()).fit(frame, CODES), path)
    np.testing.assert_array_equal(load(path).predict(frame[["kind", "x"]]), CODES)


def test_an_unfitted_estimator_keeps_what_a_file_can_hold(path):
    with pytest.warns(UserWarning, match="random_state is saved as None"):
        save(fewfit.SVC(C=np.inf, random_state=np.random.RandomState(0)), path)
    assert (load(path).C, load(path).random_state) == (np.inf, None)


def test_columns_may_be_named_in_any_collection(path):
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = fewfit.AutoClassifier("knn", ignore=frame.columns[:1], keep={"c", "b"})
    save(model.fit(frame, CODES), path)
    assert (load(path).ignore, load(path).keep) == (["a"], ["b", "c"])


def test_other_estimators_are_refused_and_the_old_file_stays(path):
    path.write_text("old")
    with pytest.raises(ValueError, match="Cannot save a StandardScaler"):
        save(make_pipeline(StandardScaler(), fewfit.SVC()), path)
    assert path.read_text() == "old"


@pytest.mark.parametrize("method", ["svm", "knn"])
def test_format_1_stays_readable(method):
    model = load(FIXTURES / f"model-v1-{method}.fewfit")
    frame = pd.DataFrame({"size": [0.5, 5.0, 10.0], "colour": ["red", "green", "blue"]})
    assert model.predict(frame).tolist() == ["007", "NA", "cat"]
    assert model.predict_proba(frame).argmax(axis=1).tolist() == [0, 1, 2]


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["fewfit.json"])
    change(document, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"fewfit.json": json.dumps(document)}).items():
            archive.writestr(name, content)


def add_pickled_array(_document, members):
    buffer = io.BytesIO()
    np.save(buffer, np.array([print], object), allow_pickle=True)
    members["arrays/0.npy"] = buffer.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document, _: document.update(version=4), "newer.*format 4.*upgrade fewfit"),
        (lambda document, _: document["model"].update({"class": "Popen"}), "'Popen'"),
        (lambda document, _: document["model"]["fitted"].update(__class__=1), "does not write"),
        (add_pickled_array, "damaged"),
        (lambda document, _: document["model"].update({"class": "forest"}), "newer.*'forest'"),
        (lambda document, _: document["model"]["parameters"].update(bias=1), "newer.*'bias'"),
        (lambda document, _: document["model"]["parameters"].update(kernel="chi"), "newer.*'chi'"),
        (lambda document, _: document["model"]["fitted"].pop("intercept"), "damaged.*'intercept'"),
        (lambda document, _: document["model"]["fitted"].update(n_features_in=9), "damaged"),
        (lambda document, _: document.update(version="2"), "damaged"),
        (lambda document, _: document.update(version=1), "damaged"),
    ],
)
def test_newer_and_altered_files_are_refused(path, change, message):
    save(fewfit.SVC().fit(X, CODES), path)
    rewrite(path, change)
    with pytest.raises(ValueError, match=message):
        load(path)


def test_truncated_corrupted_and_foreign_files_are_refused(path):
    model = fewfit.SVC().fit(X, CODES)
    save(model, path)
    whole = path.read_bytes()
    at = whole.index(model.support_vectors_.tobytes())
    flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    for content in (whole[:60], whole[: len(whole) // 2], whole[:-1], flipped):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="truncated or damaged"):
            load(path)
    for content in (b"", b"x,label\n", pickle.dumps(model)):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="not a fewfit model"):
            load(path)
