"""The features, computed from FILE.json alone by a reader that knows nothing else of fewfit."""

import math
import re
import unicodedata
from decimal import Decimal, InvalidOperation
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fewfit import AutoClassifier, embed, load
from fewfit.tables import FEATURE_RULES

V1 = Path(__file__).parents[1] / "fixtures" / "v1"
CALENDAR = {
    "date": lambda time: time.timestamp() / 86_400,  # pandas takes a time with no zone for UTC
    "weekday": lambda time: time.weekday(),
    "weekend": lambda time: time.weekday() >= 5,
    "month": lambda time: time.month,
    "hour": lambda time: time.hour + time.minute / 60 + time.second / 3600,
}


def folded(cell, notes):
    text = "" if pd.isna(cell) else unicodedata.normalize("NFKC", str(cell))
    text = " ".join(text.casefold().split())
    return "" if text in notes["spellings"]["missing"] else text


def as_decimal(text):
    try:
        return Decimal(text)
    except InvalidOperation:
        return None


def category(cell, siblings, notes):
    text = folded(cell, notes)
    listed = [each["equals"] for each in siblings if "equals" in each]
    listed += [name for each in siblings for name in each.get("counts", ())]
    if text in listed or as_decimal(text) is None:
        return text
    return next((name for name in listed if as_decimal(name) == as_decimal(text)), None)


def value(cell, first, notes):
    """A cell of a number, boolean or date column; None if it is missing or cannot be read."""
    spellings = notes["spellings"]
    style, text = spellings["columns"].get(first["column"], {}), folded(cell, notes)
    if not text:
        return None
    if first["kind"] == "boolean":
        return 1 if text in spellings["true"] else 0 if text in spellings["false"] else None
    if first["kind"] == "date":
        return pd.to_datetime(cell, dayfirst=style.get("day_first", False))
    if isinstance(cell, pd.Timedelta):
        return cell.total_seconds()
    mark = style.get("decimal", ".")
    digits = "".join(each for each in text if each in f"0123456789-{mark}")
    return float(digits.replace(mark, ".")) if digits else None


def projected(cell, feature, siblings, notes):
    words = re.findall(r"[^\W_]+", folded(cell, notes))
    spaced = [f" {word} " for word in words if not re.search(r"\d{5}", word)]
    counts = [
        sum(word.startswith(ngram, at) for word in spaced for at in range(len(word)))
        for ngram in siblings[0]["ngrams"]
    ]
    length = np.linalg.norm(np.dot([each["weights"] for each in siblings], counts))
    return np.dot(feature["weights"], counts) / (length or 1)


def compute(feature, cell, notes):
    kind = feature["kind"]
    siblings = [each for each in notes["features"] if each["column"] == feature["column"]]
    assert kind in notes["kinds"]
    if kind == "vector":
        return cell[feature["position"]]
    if kind == "ngrams":
        return projected(cell, feature, [each for each in siblings if "weights" in each], notes)
    if kind == "category":
        return category(cell, siblings, notes) == feature["equals"]
    if kind == "frequency":
        return math.log(feature["counts"].get(category(cell, siblings, notes), 1))
    read = value(cell, siblings[0], notes)
    if kind == "missing":
        return read is None
    return feature["if_missing"] if read is None else CALENDAR.get(kind, float)(read)


def features_from(notes, frame):
    columns = [[compute(f, cell, notes) for cell in frame[f["column"]]] for f in notes["features"]]
    return np.array(columns, float).T


def assert_same_features(notes, model, frame):
    """The notes leave an offset to the graph, so each feature may differ by a constant."""
    X = features_from(notes, frame)
    differences = X - model.transform_.encode(frame).matrix
    np.testing.assert_allclose(differences - differences[0], 0, atol=1e-3)
    return X


def every_kind(n):
    random = np.random.default_rng(0)

    def cells(*choices):
        return random.choice(np.array(choices, object), n)

    times = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(4e7, size=n), "s")
    frame = pd.DataFrame(
        {
            "size": np.where(random.random(n) < 0.1, np.nan, random.normal(size=n).round(2)),
            "far": 1e9 + random.integers(90, size=n),
            "price": [f"{amount:.2f} €".replace(".", ",") for amount in random.uniform(1, 99, n)],
            "member": cells("Yes", "no", "T", "FALSE", "n/a"),
            "joined": times.strftime("%d/%m/%Y").where(random.random(n) < 0.9, "?"),
            "seen": times.tz_localize("UTC").tz_convert("Asia/Kolkata"),
            "wait": pd.to_timedelta(random.integers(900, size=n), "s"),
            "city": cells(
                "New  York", " new york", "Straße", "STRASSE", "ｏｓｌｏ", "NA", "-", None
            ),
            "release": cells("3.1", "3.10", "007", "beta"),
            "shop": [f"shop {number}" for number in random.geometric(0.03, n)],
            "vector": list(random.normal(size=(n, 2)).round(2)),
        }
    )
    return frame, (frame["size"].fillna(0) + (frame["release"] == "3.1") > 0.3).to_numpy()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("method", ["gp", "svm"])
def test_every_kind_of_column(method, export, by_onnx):
    frame, y = every_kind(400)
    model = AutoClassifier(method, random_state=0).fit(frame[:300], [*y[:100], *[None] * 200])
    frame.loc[300:303, "release"] = ["7.0", "3.100", "BETA", "gamma"]
    notes = export(model, "onnx")
    assert {feature["kind"] for feature in notes["features"]} == set(FEATURE_RULES)
    assert notes["version"] == 2
    X = assert_same_features(notes, model, frame)
    assert by_onnx(model, X).label.tolist() == list(map(str, model.predict(frame)))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("name", "data"), [("messy-svm", "messy"), ("typed", "typed")])
def test_a_version_1_model(name, data, export, by_onnx):
    if data == "typed":
        frame = pd.read_parquet(V1 / "typed-new.parquet")
    else:
        frame = pd.read_csv(V1 / "messy-new.csv", dtype=str, keep_default_na=False)
    model = load(V1 / f"{name}.fewfit")
    X = assert_same_features(export(model, "onnx"), model, frame)
    assert by_onnx(model, X).label.tolist() == model.predict(frame).tolist()


def test_texts_beside_columns(embed_extra, export, by_onnx):
    words = ["my card is lost", "the card was stolen", "send me money", "a transfer failed"]
    frame = pd.DataFrame({"age": np.arange(24) % 7, "my text": words * 6})
    model = AutoClassifier("svm", text="my text", C=1).fit(frame, np.arange(24) % 4 > 1)
    notes = export(model, "onnx")
    assert notes["steps"][0].endswith("--text 'my text'`.")
    vectors = embed(frame["my text"].tolist())
    X = np.column_stack(
        [
            vectors[:, each["position"]] if each["kind"] == "embedding" else frame[each["column"]]
            for each in notes["features"]
        ]
    )
    assert by_onnx(model, X).label.tolist() == list(map(str, model.predict(frame)))


def test_a_short_text(export, by_onnx):
    levels = ["Sr.", "junior", "Lead", "a", "Chief", "Zoë's", "QA-2"]
    titles = [f"{level} {job}" for level in levels for job in ("cook", "nurse", "pilot", "banana")]
    model = AutoClassifier(random_state=0).fit(
        pd.DataFrame({"title": titles}), ["nurse" in title for title in titles]
    )
    frame = pd.DataFrame({"title": ["A  NURSE 123456", "lead qa-2 bananas", None, "???"]})
    X = assert_same_features(export(model, "onnx"), model, frame)
    assert by_onnx(model, X).label.tolist() == list(map(str, model.predict(frame)))
