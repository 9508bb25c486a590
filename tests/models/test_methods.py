import numpy as np
import pytest

from fewfit import AutoClassifier, AutoRegressor
from fewfit.common.messages import InputError
from fewfit.models.methods import METHODS

X = np.random.default_rng(0).normal(size=(60, 2))
SETTINGS = {"scoring": "f1", "effort": "fast", "time_limit": 30, "C": 2.0, "kernel": "linear"}


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("method", ["gp", "svm", "knn"])
def test_a_setting_is_used_or_refused(method, setting):
    model = AutoClassifier(method, **{setting: SETTINGS[setting]})
    if method == "svm" or setting in METHODS[method].settings:
        used = model.fit(X, X[:, 0] > 0).estimator_.get_params().get(setting)
        assert used == SETTINGS[setting] or model.decision_weights_ is not None
    else:
        with pytest.raises(InputError, match=f"`{setting}=`"):
            model.fit(X, X[:, 0] > 0)


@pytest.mark.parametrize("setting", ["scoring", "effort", "time_limit"])
def test_an_svm_that_is_not_tuned_takes_no_setting_of_the_tuning(setting):
    with pytest.raises(InputError, match="no effect on an SVM that is not tuned"):
        AutoClassifier("svm", C=1, **{setting: SETTINGS[setting]}).fit(X, X[:, 0] > 0)


def test_a_method_for_classes_names_those_for_amounts():
    with pytest.raises(InputError, match=r"predicts classes; for amounts, .* auto, gp"):
        AutoRegressor("knn").fit(X, X[:, 0])


@pytest.mark.parametrize("method", ["gp", "svm"])
def test_a_scorer_that_does_not_suit_the_classes_is_the_users_mistake(method):
    with pytest.raises(InputError, match="cannot score 3 classes"):
        AutoClassifier(method, scoring="roc_auc").fit(X, np.arange(60) % 3)
