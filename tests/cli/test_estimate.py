"""`fewfit estimate`, its twin in Python, and which labels they take for random."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewfit as library


@pytest.fixture
def orders(fewfit):
    """600 rows with their answers, which orders.csv lacks."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"size": random.normal(size=600), "age": random.normal(size=600)}).round(4)
    frame.to_csv("orders.csv", index=False)
    cost = 100 + 20 * frame["size"] + random.normal(0, 2, 600)
    return frame.assign(label=np.where(frame["size"] > 0.5, "late", "prompt"), cost=cost.round(2))


def fill(name, orders, column="label"):
    batch = pd.read_csv(name)
    batch.assign(**{column: orders[column].to_numpy()[batch["row"]]}).to_csv(name, index=False)
    return batch["row"].to_numpy()


def holds(line, truth):
    return line["low"] <= truth <= line["high"]


def test_picked_labels_lead_to_the_command_that_draws_random_ones(fewfit, orders):
    fewfit("pick", "orders.csv", "-n", 30, "-o", "my batch.csv")
    picked = fill("my batch.csv", orders)
    refused = fewfit("estimate", "orders.csv", "my batch.csv", "--type", "age=number")
    assert refused.status == 2
    assert "0 of the 30 labels" in refused.err
    command = shlex.split(re.search("`fewfit (.*)`", refused.err)[1])
    assert command[:5] == ["pick", "orders.csv", "my batch.csv", "--type", "age=number"]
    fewfit(*command)
    drawn = fill("random.csv", orders)

    found = fewfit("estimate", "orders.csv", "my batch.csv", "random.csv", "--json")
    report, truth = found.json, (orders["label"] == "late").sum()
    assert (report["labelled"], report["random"], "warning" in found.err) == (130, 100, False)
    assert holds(late := report["estimates"]["late"], truth)
    assert late["high"] - late["low"] < 70  # the random labels alone give about 100
    y = orders["label"].where(orders.index.isin([*picked, *drawn]))
    frame = library.estimate(orders[["size", "age"]], y, random=drawn)
    assert frame.to_dict("index") == report["estimates"]


def test_the_mean_amount(fewfit, orders):
    options = "orders.csv", "--target", "cost"
    fewfit("pick", *options, "--strategy", "random", "-n", 50, "-o", "random.csv")
    y = orders["cost"].where(orders.index.isin(fill("random.csv", orders, "cost")))
    line = library.estimate(orders[["size", "age"]], y).loc["mean"]
    assert holds(line, orders["cost"].mean())
    assert line["high"] - line["low"] < 4  # the labels alone give 11
    printed = fewfit("estimate", *options, "random.csv").out
    assert re.search(rf"mean +{line['estimate']:.2f} +{line['low']:.2f} to .*\ntotal", printed)


def test_labels_of_unknown_origin(fewfit, orders):
    def run(is_labelled):
        frame = orders.drop(columns="cost").assign(label=orders["label"].where(is_labelled))
        frame.to_csv("some.csv", index=False)
        return fewfit("estimate", "some.csv")

    spread = run(orders.index % 10 == 0)
    assert "Nothing records how 60 labelled rows were chosen" in spread.err
    assert re.search(r"late +\d+ +\d+ to \d+ +[\d.]+%", spread.out)
    for is_labelled, cause in (orders.index < 60, "crowd"), (orders["age"] > 1, "column 'age'"):
        refused = run(is_labelled)
        assert refused.status == 2
        assert re.search(f"no random sample.*{cause}.*--strategy random", refused.err)
    count = (orders["label"] == "late").sum()
    assert re.search(rf"(?s)late +{count} +{count} to {count}.*exact", run(orders.index >= 0).out)


def test_a_random_batch_does_not_stand_for_rows_added_later(fewfit, orders):
    orders[["size", "age"]][:200].to_csv("old.csv", index=False)
    fewfit("pick", "old.csv", "--strategy", "random", "-n", 40, "-o", "random.csv")
    fill("random.csv", orders)
    refused = fewfit("estimate", "orders.csv", "random.csv")
    assert re.search("(?s)count as picked.*-o random2.csv", refused.err)


def test_copies_and_label_studio_keep_a_sample_fair(fewfit, orders):
    rows = np.r_[np.full(400, orders["size"].argmax()), :600]
    orders[["size", "age"]].iloc[rows].to_csv("copied.csv", index=False)
    fewfit("pick", "copied.csv", "--strategy", "random", "-n", 40, "-o", "tasks.json")
    tasks, labels = json.loads(Path("tasks.json").read_text()), orders["label"].to_numpy()[rows]
    for task in tasks:
        result = {"from_name": "label", "value": {"choices": [labels[task["data"]["row"]]]}}
        task["annotations"] = [{"result": [result]}]
    Path("export.json").write_text(json.dumps(tasks))
    found = fewfit("estimate", "copied.csv", "export.json", "--json")
    assert "400 rows equal a labelled row" in found.err
    late = found.json["estimates"]["late"]
    assert holds(late, (labels == "late").sum())
    assert late["low"] > 400


@pytest.mark.parametrize("column", ["label", "cost"])
def test_guesses_narrow_the_interval_where_the_columns_say_nothing(orders, column):
    truth = orders[column]
    y, guesses = truth.where(orders.index % 3 == 0), truth.where(orders.index % 50 > 0, truth[1])
    plain, helped = (
        library.estimate(orders[["age"]], y, guesses=own).iloc[0] for own in (None, guesses)
    )
    assert holds(helped, truth.mean() if column == "cost" else (truth == "late").sum())
    assert helped["high"] - helped["low"] < 0.6 * (plain["high"] - plain["low"])


def test_classes_that_the_random_labels_lack(orders):
    X, y = orders[["size", "age"]], pd.Series(7, orders.index).where(orders.index % 20 == 0)
    alone = library.estimate(X, y)
    assert alone.loc[7].tolist() == [600, pytest.approx(530, abs=15), 600]
    found = library.estimate(X, y.mask(y.index == 1, -2), random=y.notna())
    assert found.index.tolist() == [-2, 7]
    assert found.loc[-2].tolist() == [pytest.approx(1), 1, pytest.approx(70, abs=15)]


def test_mistakes_in_python(orders):
    X, y = orders[["size", "age"]], orders["label"].where(orders["age"] > 1)
    with pytest.warns(UserWarning, match="taken for a random sample, but .* column 'age'"):
        library.estimate(X, y)
    with pytest.raises(ValueError, match=r"at least 20 .*ActiveLearner"):
        library.estimate(X, y, random=[])
    with pytest.raises(ValueError, match="True or False for each of the 600 rows"):
        library.estimate(X, y, random=[True, False])
