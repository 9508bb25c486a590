"""A model file with one array changed is refused, or else answers with finite numbers.

FEWFIT_MUTATIONS sets how many changes are tried on each array, for a longer run.
"""

import io
import os
import random
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fewfit
from fewfit import AutoClassifier, AutoRegressor, load, save
from fewfit.common.messages import InputError
from fewfit.ensemble.efforts import EFFORTS
from fewfit.storage.schemas import SCHEMAS

pytestmark = pytest.mark.filterwarnings("ignore")

FIXTURES = Path(__file__).parents[1] / "fixtures"
N_CHANGES = int(os.environ.get("FEWFIT_MUTATIONS", 3))
METHODS = (
    "predict",
    "predict_proba",
    "predict_interval",
    "decision_function",
    "novelty",
    "kneighbors",
)
X = np.load(FIXTURES / "v1" / "matrix-train.npy")
CODES = np.arange(len(X)) % 3
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(kind=np.array(list("xyz"))[CODES])
JOBS = ["engineer", "producer", "designer"]
TITLES = pd.DataFrame({"title": [f"{JOBS[n % 3]} {n}" for n in range(len(X))]})
_random = np.random.default_rng(0)
MANY = np.c_[_random.random((300, 2)), _random.integers(40, size=300)]
MANY = np.c_[MANY, MANY[:, 0] + _random.normal(0, 0.05, 300)]
SUMS = 3 * MANY[:, 0] + (MANY[:, 1] > 0.5) + np.sin(MANY[:, 2] ** 2) + _random.normal(0, 0.3, 300)
# Each model, its rows and its classes. A new kind of stored part needs a model here that holds it.
SUBJECTS = {
    "classes": (AutoClassifier(scoring="gmean", random_state=0), FRAME, CODES),
    "two classes": (AutoClassifier("gp", random_state=0), X, CODES > 0),
    "amounts": (AutoRegressor("gp", random_state=0), FRAME, np.exp(CODES + X[:, 0])),
    "members": (AutoRegressor(effort="full", random_state=0), MANY, SUMS),
    "repeats": (
        AutoClassifier("gp", random_state=0),
        np.r_[MANY[:40], MANY[:9]],
        np.r_[:40, :9] % 3,
    ),
    "short texts": (AutoClassifier(random_state=0), TITLES, CODES),
    "tuned": (AutoClassifier("svm", random_state=0), sparse.csr_array(X), CODES),
    "svc": (fewfit.SVC(probability=True, random_state=0), X, CODES),
    "svr": (fewfit.SVR(kernel="poly"), X, CODES),
    "knn": (fewfit.KNNClassifier(weights="distance"), X, CODES),
    "lsh": (fewfit.LSHIndex(random_state=0), X, None),
}


def changes_of(array, chance):
    """Other shapes and types; and other values, in all places and in one."""
    yield from (array[1:], array.T, array[None], array[..., :0], array[::-1], array.astype(str))
    if array.dtype.kind not in "iuf" or not array.size:
        return
    yield from (array.astype(kind) for kind in ("f2", "f4", "f8", "i1", "u8", ">f8", ">i8", "?"))
    is_float = array.dtype.kind == "f"
    wild = [np.nan, np.inf, np.finfo(array.dtype).max] if is_float else [np.iinfo(array.dtype).max]
    for values in (0, -array, array + 1, array * 100, *wild):
        yield np.full_like(array, values)
        is_chosen = np.arange(array.size).reshape(array.shape) == chance.randrange(array.size)
        yield np.where(is_chosen, values, array).astype(array.dtype)


def rewritten(path, name, array, copy):
    """With the members' comments kept, as a tool that replaces one member would keep it."""
    np.save(content := io.BytesIO(), array)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy, "w") as new:
        for member in old.infolist():
            is_changed = member.filename == name
            new.writestr(member, content.getvalue() if is_changed else old.read(member))
    return copy


def fault_of(path, rows):
    try:
        model = load(path)
    except InputError:
        return None
    for method in (method for method in METHODS if hasattr(model, method)):
        try:
            answer = np.asarray(getattr(model, method)(rows))
        except Exception as error:
            return f"{method}: {error!r}"
        if answer.dtype.kind == "f" and not np.isfinite(answer).all():
            return f"{method} is not finite"
    return None


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fewfit.ensemble.estimators.stack", lambda answers, *_: np.ones(len(answers)))
        patch.setitem(EFFORTS, "full", EFFORTS["auto"]._replace(few_labels=0))  # one of each kind
        for name, (model, rows, y) in SUBJECTS.items():
            save(model.fit(rows, y), folder / name)
    return folder


@pytest.mark.parametrize("name", SUBJECTS)
def test_a_file_that_loads_can_predict(name, files, tmp_path):
    chance, rows, faults = random.Random(name), SUBJECTS[name][1][:20], []
    with zipfile.ZipFile(files / name) as archive:
        members = [member for member in archive.namelist() if member.endswith(".npy")]
        arrays = {member: np.load(io.BytesIO(archive.read(member))) for member in members}
    for member, array in arrays.items():
        unchanged = rewritten(files / name, member, array, tmp_path / "copy")
        assert type(load(unchanged)) is type(SUBJECTS[name][0])
        changes = list(enumerate(changes_of(array, chance)))
        for number, changed in chance.sample(changes, min(N_CHANGES, len(changes))):
            if fault := fault_of(rewritten(files / name, member, changed, unchanged), rows):
                faults.append(f"{member} {array.dtype}{array.shape}, change {number}: {fault}")
    assert not faults, "\n".join(faults)


def test_the_subjects_hold_every_kind_of_part(files):
    documents = [zipfile.ZipFile(path).read("fewfit.json").decode() for path in files.iterdir()]
    held = set(re.findall(r'"class": "(\w+)"', "".join(documents)))
    # These hold no array, or those of another machine.
    exempt = r"libsvm_.*|version_.*|nu_sv.|one_class_svm|pipeline|matrix_encoder|embedding_encoder"
    assert {schema.name for schema in SCHEMAS if not re.fullmatch(exempt, schema.name)} <= held


def test_only_a_file_that_was_changed_is_tried(files, tmp_path, monkeypatch):
    asked = []
    monkeypatch.setattr("fewfit.storage.file.tried", lambda part: asked.append(part) or part)
    load(files / "svr")
    assert not asked
    with zipfile.ZipFile(files / "svr") as archive:
        support = np.load(io.BytesIO(archive.read("arrays/0.npy")))
    assert asked == [load(rewritten(files / "svr", "arrays/0.npy", support + 1, tmp_path / "copy"))]
