import numpy as np
import pandas as pd
import pytest

from fewfit.active import STRATEGIES

QUICK = ("-n", 20, "--batch-size", 10, "--seeds", 2)


@pytest.fixture
def frame():
    random = np.random.default_rng(0)
    size, colour = random.normal(size=200).round(3), random.choice(["red", "blue"], 200)
    label = np.where((size > 0) == (colour == "red"), "yes", "no")
    return pd.DataFrame({"size": size, "colour": colour, "label": label})


def test_it_prints_each_strategy_and_draws_the_curves(fewfit, frame):
    frame.to_csv("data.csv", index=False)
    result = fewfit("simulate", "data.csv", *QUICK, "--method", "nearest", "--plot", "curves.svg")
    assert result.status == 0
    assert "labels to match random's 20" in result.out
    assert len([line for line in result.out.splitlines() if " 0." in line]) == len(STRATEGIES) + 1
    assert "Drew the curves in curves.svg" in result.err


def test_json_leaves_out_unlabelled_rows_and_ignores_units(fewfit, frame):
    frame.loc[:39, "label"] = ""
    frame.to_csv("data.csv", index=False)
    frame.assign(size=frame["size"] * 1000).to_csv("scaled.csv", index=False)
    plain, scaled = (
        fewfit("simulate", name, *QUICK, "--strategy", "coverage", "--method", "nearest", "--json")
        for name in ("data.csv", "scaled.csv")
    )
    assert "Leaving out 40 rows" in plain.err
    assert (plain.json["pool_size"], plain.json["labels"]) == (120, [10, 20])
    assert list(plain.json["strategies"]) == ["coverage", "random"]
    assert plain.json["strategies"]["coverage"]["accuracy"][-1] > 0.9
    assert scaled.json == plain.json


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--strategy", "best"], "'coverage'"),
        (["--plot", "curves.csv"], ".png"),
        (["--plot", "missing/curves.png"], "create the folder"),
        (["--pool-size", 500], "make one smaller"),
        (["--target", "kind"], "kind"),
    ],
)
def test_mistakes_get_one_line(fewfit, frame, options, message):
    frame.to_csv("data.csv", index=False)
    result = fewfit("simulate", "data.csv", *options)
    assert result.status == 2
    assert message in result.err
    assert len(result.err.splitlines()) == 1


def test_under_the_baseline_it_claims_no_saving(fewfit, frame):
    frame["label"] = np.where(np.arange(200) % 5, "no", "yes")
    frame.to_csv("data.csv", index=False)
    result = fewfit("simulate", "data.csv", *QUICK, "--strategy", "coverage")
    assert "No saving is claimed: random picks end no better than doing nothing" in result.out
    report = fewfit(
        "simulate", "data.csv", *QUICK, "--strategy", "random", "--scoring", "auc", "--json"
    )
    assert (report.json["method"], report.json["baseline"]) == ("auto", 0.5)
    assert len(report.json["strategies"]["random"]["auc"]) == 2
