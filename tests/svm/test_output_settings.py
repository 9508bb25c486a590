"""scikit-learn's `set_config` and `set_output` change no answer of an engine."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fewfit

RANDOM = np.random.default_rng(0)
CODES = np.arange(60) % 3
FRAME = pd.DataFrame(RANDOM.normal(size=(60, 3)) + CODES[:, None], columns=list("abc"))
METHODS = ("predict", "predict_proba", "decision_function", "kneighbors")
ENGINES = [
    fewfit.SVC(probability=True, random_state=0),
    fewfit.NuSVC(),
    fewfit.SVR(),
    fewfit.NuSVR(),
    fewfit.OneClassSVM(),
    fewfit.MultilevelSVC(random_state=0),
    fewfit.KNNClassifier(metric="cosine"),
    fewfit.LSHIndex(random_state=0),
]


def answers(model):
    return [getattr(model, method)(FRAME) for method in METHODS if hasattr(model, method)]


@pytest.mark.parametrize("output", ["pandas", "polars"])
@pytest.mark.parametrize("engine", ENGINES, ids=lambda engine: type(engine).__name__)
def test_frames_as_output(engine, output, tmp_path):
    plain = sklearn.clone(engine).fit(FRAME, CODES)
    with sklearn.config_context(transform_output=output, enable_metadata_routing=True):
        fewfit.save(sklearn.clone(engine).fit(FRAME, CODES), tmp_path / "model")
        found = answers(fewfit.load(tmp_path / "model"))
    np.testing.assert_equal(found, answers(plain))

    plain, framed = (make_pipeline(StandardScaler(), sklearn.clone(engine)) for _ in range(2))
    framed.set_output(transform=output).fit(FRAME, CODES)
    for given, expected in zip(answers(framed), answers(plain.fit(FRAME, CODES)), strict=True):
        np.testing.assert_allclose(given, expected, atol=1e-6)
