"""Rules that hold for any table, tried on seeded random ones."""

import datetime
import gzip
import json
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pytest

from fewfit import read_table
from fewfit.common.messages import InputError, collecting_notices
from fewfit.tables import TableEncoder, holds_labels, open_table, stream_table

# fewfit reads no merged ranges, and older versions of python-calamine have no such argument.
pytestmark = pytest.mark.filterwarnings("error", "ignore:The default load_merged_cells")
N_ROWS = 40
ODD_CELLS = ["", "?", "NA", "pending", "tbd", "inf", "-inf", "1e99", "3 lb", "2,5", "1:30", "$2k"]
START = datetime.datetime(2021, 1, 1)


@pytest.fixture(autouse=True)
def _quiet():
    with collecting_notices():
        yield


def messy_rows(random):
    """A header and rows of text, in spellings drawn at random, with a few odd cells."""
    marks = str.maketrans(".,", ",." if random.random() < 0.5 else ".,")
    layouts = ["%d/%m/%Y", "%m/%d/%y %I:%M %p", "%b-%y", "%Y-%m-%dT%H:%M+02:00", "%B %d, %Y"]
    layout = random.choice(layouts)
    spellings = {
        "price": lambda: f"{random.uniform(0, 9e4):,.2f}".translate(marks),
        "count": lambda: f"{random.integers(9e4):,}".translate(marks),
        "share": lambda: f"{random.uniform(0, 9):.3f}".translate(marks),
        "weight": lambda: f"{random.integers(200)} kg",
        "day": lambda: f"{START + datetime.timedelta(hours=int(random.integers(3e4))):{layout}}",
        "wait": lambda: str(datetime.timedelta(seconds=int(random.integers(2e5)))),
        "flag": lambda: random.choice(["yes", "No"]),
        "version": lambda: random.choice(["3.1", "3.10", "007", "beta", "rc"]),
    }
    body = [[spell() for spell in spellings.values()] for _ in range(N_ROWS)]
    for _ in range(random.integers(12)):
        body[random.integers(1, N_ROWS)][random.integers(8)] = random.choice(ODD_CELLS)
    return list(spellings), body


@pytest.mark.parametrize("seed", range(4))
def test_a_row_has_the_same_features_alone_in_any_batch_and_in_any_file(write, seed):
    random = np.random.default_rng(seed)
    header, body = messy_rows(random)
    path = write([header, *body], delimiter=";")
    X = (encoder := TableEncoder()).fit_transform(open_table(path))
    assert {column.kind for column in encoder.columns_} >= {"number", "date", "category"}
    frame = read_table(path)
    np.testing.assert_array_equal(TableEncoder().fit_transform(frame), X)
    np.testing.assert_array_equal(encoder.transform(frame), X)
    encoders = [encoder, TableEncoder().fit(frame)]
    for size in (1, 1, 2, 5):
        rows = random.choice(N_ROWS, size)
        order = random.permutation(len(header))
        lines = [[line[at] for at in order] for line in (header, *(body[row] for row in rows))]
        records = [dict(zip(lines[0], line, strict=True)) for line in lines[1:]]
        files = [
            write(lines, "new.csv", delimiter=random.choice([*",;\t"])),
            write("\n".join(map(json.dumps, records)), "new.jsonl"),
        ]
        for other in (records, *map(open_table, files)):
            np.testing.assert_array_equal(encoders[random.integers(2)].transform(other), X[rows])


def python_cells(random):
    """For each column, cells of the kinds that a program may put in a record."""
    when = START + datetime.timedelta(minutes=int(random.integers(1e6)))
    zoned = when.replace(
        tzinfo=datetime.timezone(datetime.timedelta(hours=random.choice([9.0, -5])))
    )
    wait = datetime.timedelta(seconds=int(random.integers(2e5)))
    real = round(random.uniform(0, 9), 3)
    return {
        "when": [when, zoned, when.date(), pd.Timestamp(zoned), np.datetime64(when), f"{zoned:%c}"],
        "real": [real, int(real), True, Decimal(str(real)), f"{real}".replace(".", ","), "tbd"],
        "wait": [wait, wait.seconds, pd.Timedelta(wait), str(wait), when.time()],
        "flag": [True, False, 1, 0.0, "no"],
        "word": ["a", "B", 7, 7.0, True, 2.5],
    }


@pytest.mark.parametrize("seed", range(3))
def test_a_record_has_the_same_features_beside_cells_of_other_types(seed):
    random = np.random.default_rng(seed)
    rows = [python_cells(random) for _ in range(N_ROWS)]
    usual = [{name: cells[0] for name, cells in row.items()} for row in rows]
    frame = pd.DataFrame(usual).assign(flag=[True, False] * 20, word=[*"ab7", "2.5"] * 10)
    encoder = TableEncoder().fit(frame)
    records = [
        {
            name: cells[random.integers(len(cells))]
            for name, cells in row.items()
            if random.random() < 0.9
        }
        for row in rows
    ]
    X = np.vstack([encoder.transform(record) for record in records])
    for size in (*[2] * 12, 3, 5, N_ROWS):
        batch = random.choice(N_ROWS, size)
        np.testing.assert_allclose(encoder.transform([records[at] for at in batch]), X[batch], 1e-6)


def typed_frame(random):
    seconds = pd.to_timedelta(random.integers(1e8, size=N_ROWS), unit="s")
    frame = pd.DataFrame(
        {
            "real": random.normal(size=N_ROWS).round(6),
            "long": random.integers(10**12, 10**13, N_ROWS),
            "flag": pd.array(random.random(N_ROWS) < 0.5),
            "word": random.choice(["a", "B b", "é", "3.10"], N_ROWS),
            "bin": pd.cut(random.random(N_ROWS), 3).astype(str),
            "when": START + seconds,
            "day": (START + seconds).date,
            "time": (START + seconds).time,
            "wait": seconds,
            "days": seconds.floor("D"),
        }
    )
    return frame.mask(random.random(frame.shape) < 0.1)


def write_workbook(frame, path):
    book = openpyxl.Workbook()
    for row in [frame.columns, *frame.astype(object).itertuples(index=False)]:
        book.active.append([None if pd.isna(cell) else cell for cell in row])
    book.save(path)


WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "a.tsv.gz": lambda frame, path: frame.to_csv(path, index=False, sep="\t", decimal=","),
    "a.parquet": pd.DataFrame.to_parquet,
    "a.xlsx": write_workbook,
    "a.jsonl": lambda frame, path: frame.to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
}


@pytest.mark.parametrize("seed", range(1))
@pytest.mark.parametrize("name", WRITERS)
def test_a_table_has_the_same_features_in_every_format(tmp_path, name, seed):
    frame = typed_frame(np.random.default_rng(seed))
    X = (encoder := TableEncoder()).fit_transform(frame)
    assert all(column.features for column in encoder.columns_)
    WRITERS[name](frame, path := tmp_path / name)
    for table in (open_table(path), read_table(path)):
        np.testing.assert_allclose(encoder.transform(table), X, rtol=1e-6)
        np.testing.assert_allclose(TableEncoder().fit_transform(table), X, rtol=1e-6)
        np.testing.assert_allclose(TableEncoder().fit(table).transform(frame), X, rtol=1e-6)


SAMPLES = {
    "a.csv": 'x,day,town,y\n"1,234.5",31/01/2024 09:30,Rome,a\n$2k,1 Feb 24,"a\nb",b\n3,?,Oslo,a\n',
    "a.txt": 'x   wait  town\n1.5  1:30:00  "New York"\n2  PT4S  Rome\n',
    "a.jsonl": '{"x": 1, "a": {"b": "2024-01-01T01:00+02:00"}, "v": [1, 2]}\n'
    '{"x": 2.5, "v": [3, 4]}\n',
    "a.arff": "@attribute 'a b' real\n@attribute y {a,'b c'} % note\n@attribute d date 'yyyy-MM'\n"
    "@data\n1,'b c',2024-01\n{0 2, 1 a}, {3}\n",
    "a.libsvm": "+1 1:0.5 3:2 # note\n-1 qid:2 2:1\n",
}
INSERTED = [
    *"\"',;\t\n\r {}[]%\\:.-09\0é",
    "9" * 400,
    "e999",
    "\ud800",
    "\\ud800",
    "null",
    "\ufeff",
]


def mutated(content, random):
    content = bytearray(content)
    for _ in range(random.integers(1, 4)):
        at, size = random.integers(len(content) + 1), random.choice([0, 1, 1, 5, 999])
        new = INSERTED[random.integers(len(INSERTED))].encode(errors="surrogatepass")
        content[at : at + size] = [new, b"", content[at : at + size] * 2, random.bytes(1)][
            random.integers(4)
        ]
    return bytes(content)


def sample(name, folder):
    if name in SAMPLES:
        return SAMPLES[name].encode()
    if name == "a.npy":
        np.save(folder / name, np.eye(3))
    elif name == "a.csv.gz":
        return gzip.compress(SAMPLES["a.csv"].encode(), mtime=0)
    else:
        WRITERS[name](typed_frame(np.random.default_rng(0))[:3], folder / name)
    return (folder / name).read_bytes()


def refusal(path):
    """Reads the file in every way. What training accepts, prediction must."""
    holds_labels(path, "y")
    try:
        table = open_table(path)
        if table.matrix is not None:
            return ""
        X = (encoder := TableEncoder()).fit_transform(table)
    except ValueError as error:
        if type(error) is not InputError:  # a library's own, which names no cure
            raise
        return str(error)
    assert np.isfinite(X).all()
    np.testing.assert_array_equal(np.vstack(list(map(encoder.transform, stream_table(path)))), X)
    read_table(path)
    return ""


@pytest.mark.parametrize("name", [*SAMPLES, "a.csv.gz", "a.parquet", "a.xlsx", "a.npy"])
def test_a_mutated_file_gives_a_result_or_one_line(tmp_path, name):
    content, random = sample(name, tmp_path), np.random.default_rng(0)
    for _ in range(10):
        (tmp_path / name).write_bytes(mutated(content, random))
        assert "\n" not in refusal(tmp_path / name)
