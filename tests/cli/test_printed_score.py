"""The score that `fit` prints is the one that new rows will give."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def fit(fewfit):
    def fit(frame, *flags):
        frame.to_csv("data.csv", index=False)
        return fewfit("fit", "data.csv", "-o", "model.fewfit", *flags)

    return fit


def noise(random, n, width=4):
    frame = pd.DataFrame(random.normal(size=(n, width)).round(4)).add_prefix("x")
    return frame.assign(label=random.choice(["u", "v"], n))


def days(numbers, start="2023-01-01"):
    return (pd.Timestamp(start) + pd.to_timedelta(numbers, "D")).strftime("%Y-%m-%d")


def test_on_noise_with_any_share_of_copies_the_interval_holds_the_true_score(fit):
    held = []
    for seed, extra in enumerate([0, 0.1, 0.5, 1, 2, 4, 8, 3]):
        random = np.random.default_rng(seed)
        origins = np.append(np.arange(60), random.integers(60, size=int(60 * extra)))
        score = fit(noise(random, 60).iloc[random.permutation(origins)], "--json").json["score"]
        assert (score["rows"], score["units"]) == (len(origins), 60)
        low, high = score["intervals"]["accuracy"]
        held.append(low <= 0.5 <= high)
        assert high - low > 0.18  # 60 trials
    assert sum(held) >= 7


def test_rows_that_agree_by_chance_count_as_evidence(fit):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"shop": random.integers(12, size=240), "day": random.integers(2, size=240)}
    )
    frame["label"] = random.permutation(np.arange(12) % 2)[frame["shop"]] ^ frame["day"]
    score = fit(frame, "--type", "shop=category", "--json").json["score"]
    assert score["units"] == 240
    assert score["accuracy"] > 0.9


def test_groups_are_held_out_whole_and_are_no_feature(fit):
    random = np.random.default_rng(0)
    case = np.repeat(np.arange(30), 5)
    frame = noise(random, 30).iloc[case].assign(case=[f"c{number}" for number in case])
    frame["x0"] += random.normal(0, 0.01, 150)
    report = fit(frame, "--group", "case", "--json").json
    score, use = report["score"], report["columns"][-1]
    assert (score["held_out"], score["units"]) == ("groups", 30)
    assert score["intervals"]["accuracy"][0] < 0.5 < score["intervals"]["accuracy"][1]
    assert (use["name"], use["features"], use["note"]) == ("case", 0, "--group")
    assert fit(frame, "--group", "case", "--keep", "case", "--json").json["columns"][-1]["features"]


@pytest.mark.parametrize("flags", [(), ("--ignore", "sold")])
def test_where_later_rows_do_clearly_worse_their_score_leads(fit, flags):
    """Each week has a price of its own, which the week's temperature gives away."""
    random = np.random.default_rng(0)
    week = random.integers(24, size=300)
    frame = noise(random, 300, 1).assign(sold=days(7 * week), heat=random.normal(size=24)[week])
    frame["label"] = frame["x0"] + 3 * random.normal(size=24)[week] + random.normal(0, 0.3, 300)
    score = fit(frame, "--json", *flags).json["score"]
    assert (score["held_out"], score["order"]) == ("later", "sold")
    assert score["r2"] < 0.3 < score["shuffled"]["r2"]
    if not flags:
        assert "later rows by 'sold'" in fit(frame).out
        assert fit(frame, "--order", "sold", "--json").json["score"]["r2"] == score["r2"]


@pytest.mark.parametrize("has_classes", [False, True])
def test_a_score_that_wanders_leads_even_where_later_rows_are_easier(fit, has_classes):
    """The noise dies down over time, so shuffled rows understate the model."""
    random = np.random.default_rng(0)
    frame = noise(random, 600, 2).assign(sold=days(np.arange(600)))
    amounts = frame["x0"] + random.normal(0, np.geomspace(3, 0.03, 600))
    frame["label"] = amounts > 0 if has_classes else amounts
    score, name = fit(frame, "--json").json["score"], "accuracy" if has_classes else "r2"
    assert (score["held_out"], score["lower"]) == ("later", [])
    assert score["shuffled"]["intervals"][name][1] < 0.97 < score["intervals"][name][1]
    assert "changes from one stretch of time to the next" in fit(frame).out


def test_where_nothing_drifts_the_shuffled_score_leads(fit):
    random = np.random.default_rng(0)
    frame = noise(random, 200, 2).assign(sold=days(np.arange(200)))
    frame["label"] = frame["x0"] + random.normal(0, 0.5, 200)
    score = fit(frame, "--json").json["score"]
    assert (score["held_out"], score["latest"]["order"]) == ("shuffled", "sold")


@pytest.mark.parametrize(("name", "years"), [("DOB", 8), ("date_of_birth", 8), ("c2", 60)])
def test_a_date_of_birth_is_not_the_time_of_a_row(fit, name, years):
    random = np.random.default_rng(0)
    youth = random.random(100)
    frame = noise(random, 100, 1).assign(**{name: days(365 * years * youth, "1945-01-01")})
    frame["label"] = np.exp(4 * youth) + random.normal(size=100)
    score = fit(frame, "--json").json["score"]
    assert score["held_out"] == "shuffled"
    assert "latest" not in score


@pytest.mark.parametrize("kind", ["recoded", "gap", "amount", "twice"])
def test_a_column_that_gives_the_answer_is_named_with_the_score_without_it(fit, kind):
    random = np.random.default_rng(0)
    frame = noise(random, 150, 2)
    is_u, amount = frame["label"] == "u", random.normal(size=150)
    frame["after"] = np.where(is_u, random.choice(["late", "lost"], 150), "paid")
    if kind == "gap":
        frame["after"] = np.where(is_u, amount, np.nan)
    elif kind == "amount":
        frame["after"], frame["label"] = 1.2 * amount, amount
    elif kind == "twice":
        frame["again"] = is_u
    score = fit(frame, "--json").json["score"]
    assert sorted(score["suspects"]) == ["after", "again"][: 1 + (kind == "twice")]
    name, chance = ("r2", 0) if kind == "amount" else ("auc", 0.5)
    assert score["without_suspects"][name] < chance + 0.15 < 0.95 < score[name]
    if kind == "recoded":
        assert "may be true skill" in (out := fit(frame).out)
        assert "--ignore after" in out


def test_a_good_model_of_several_columns_has_no_suspect(fit):
    frame = noise(np.random.default_rng(0), 150, 3)
    score = fit(frame.assign(label=frame["x0"] > frame["x1"]), "--json").json["score"]
    assert score["auc"] > 0.98
    assert "suspects" not in score


def test_cv_scores_the_model_of_fit_unless_another_is_named(fit, fewfit):
    frame = noise(np.random.default_rng(0), 60, 2)
    classes = fit(frame.assign(label=frame["x0"] > frame["x1"]), "--json").json["score"]

    def cv(*flags):
        return fewfit("cv", "data.csv", "--repeats", 1, "--json", *flags).json

    assert cv()["log_loss"] == pytest.approx(classes["log_loss"], abs=0.01)
    assert cv("-C", 1)["log_loss"] == cv("--method", "svm", "-C", 1)["log_loss"] != cv()["log_loss"]
    amounts = fit(frame.assign(label=frame["x0"] + (frame["label"] == "u")), "--json").json["score"]
    assert cv()["mae"] == pytest.approx(amounts["mae"], abs=0.01)


def test_reasons_are_those_of_the_answer_on_the_line(fit, fewfit):
    random = np.random.default_rng(0)
    frame = noise(random, 300, 3)
    fit(frame.assign(label=np.where(frame["x0"] + random.normal(size=300) > 1.8, "bad", "good")))
    for flags in ("--threshold", 0.2), ("--top", 40):
        lines = fewfit("predict", "model.fewfit", "data.csv", "--explain", *flags).frame
        flagged = lines[lines["p(bad)"].astype(float).between(0.2, 0.5)]
        assert len(flagged) > 10
        assert (flagged["column_1"] == "x0").all()


def test_an_audit_begins_with_the_rows_whose_labels_disagree(fewfit):
    frame = noise(np.random.default_rng(0), 60, 2)
    frame["x0"] += 6 * (frame["label"] == "u")
    truth, other = frame["label"].copy(), frame["label"].map({"u": "v", "v": "u"})
    frame.loc[7, "label"] = other[7]
    frame.assign(label=frame["label"].drop([20, 30])).to_csv("data.csv", index=False)
    for name, labels in {"a": truth[[20, 30]], "b": other[[20, 30]], "c": truth[[30]]}.items():
        labels.rename_axis("row").to_csv(f"{name}.csv")
    lines = fewfit("audit", "data.csv", "a.csv", "b.csv", "c.csv").frame
    assert lines["row"][:3].tolist() == ["20", "30", "7"]
    assert lines["label"][:2].tolist() == ["", truth[30]]
    assert lines["suggested"][:3].tolist() == truth[[20, 30, 7]].tolist()


def test_correcting_an_audited_row_corrects_its_copies(fewfit):
    frame = noise(np.random.default_rng(0), 50, 2)
    frame["x0"] += 8 * (frame["label"] == "u")
    frame.loc[7, "label"] = {"u": "v", "v": "u"}[frame["label"][7]]
    pd.concat([frame] * 3).to_csv("data.csv", index=False)
    lines = fewfit("audit", "data.csv").frame
    assert lines[["row", "(copies)"]].to_numpy().tolist() == [["7", "#57 #107"]]
    lines.assign(label=lines["suggested"]).to_csv("audit.csv", index=False)
    report = fewfit("fit", "data.csv", "audit.csv", "-o", "model.fewfit", "--json").json
    assert (report["score"]["accuracy"], report["score"]["units"]) == (1, 50)


@pytest.mark.parametrize(("n_rows", "flags"), [(2, ()), (4, ()), (2, ("--group", "x0"))])
def test_too_few_rows_for_a_score_still_give_a_model(fit, n_rows, flags):
    frame = noise(np.random.default_rng(0), n_rows).assign(label=np.arange(n_rows) + 0.5)
    assert fit(frame, "--task", "regression", "--json", *flags).json["score"] is None
