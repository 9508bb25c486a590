"""Under any edit of the data, a label stays on its record, is reported dropped, or is refused."""

import warnings
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from fewfit.datasets import Dataset
from fewfit.label_files import OpenedData, alignment
from fewfit.label_files.changes import change_since
from fewfit.label_files.resuming import resume
from fewfit.tables.table import as_table

N_ROWS = 120


def source(frame):
    table = as_table(frame.reset_index(drop=True))
    return OpenedData(Dataset.of(table), table)


def records(rng, count, n_values, width=4):
    """A frame whose index tells its records apart, and is not part of the data."""
    cells = rng.integers(n_values, size=(count, width))
    return pd.DataFrame(cells, rng.integers(1 << 60, size=count)).add_prefix("c")


def edited(frame, kind, rng, n_values):
    at, frame = int(rng.integers(len(frame))), frame.copy()
    new = records(rng, rng.integers(1, 11), n_values, frame.shape[1]).set_axis(
        frame.columns, axis=1
    )
    match kind:
        case "insert":
            return pd.concat([frame[:at], new, frame[at:]])
        case "append":
            return pd.concat([frame, new])
        case "delete":
            return frame.drop(frame.index[at if rng.random() < 0.7 else -1])
        case "reorder":
            return frame.sample(frac=1, random_state=rng)
        case "change a cell":
            frame.iloc[at, rng.integers(frame.shape[1])] = -rng.integers(1, 1 << 40)
        case "add a column":
            frame.insert(int(rng.integers(frame.shape[1])), f"at {rng.random()}", range(len(frame)))
        case "remove a column":
            return frame.iloc[:, 1:]
        case "rewrite a column":
            frame.iloc[:, -1] += 1 << 20
    return frame


KINDS = ["insert", "append", "delete", "reorder", "change a cell", "add a column"]


def located(old, new):
    return change_since(source(old).digest, source(new)).rows


@pytest.mark.parametrize("n_values", [2, 5, 1000], ids=["mostly twins", "some twins", "no twins"])
def test_a_label_stays_on_its_record_or_an_equal_one(n_values):
    rng = np.random.default_rng(n_values)
    for _ in range(60):
        old = new = records(rng, N_ROWS, n_values)
        kinds = rng.choice([*KINDS, "remove a column", "rewrite a column"], rng.integers(1, 4))
        for kind in kinds:
            new = edited(new, kind, rng, n_values)
        rows = located(old, new)
        kept = np.flatnonzero(rows >= 0)
        assert len(set(rows[kept])) == len(kept)
        columns = old.columns.intersection(new.columns)
        is_itself = old.index[kept] == new.index[rows[kept]]
        is_twin = (old[columns].to_numpy()[kept] == new[columns].to_numpy()[rows[kept]]).all(axis=1)
        assert (is_itself | is_twin).all(), kinds
        if set(kinds) <= set(KINDS):
            touched = np.isin(kinds, ["delete", "change a cell"]).sum()
            assert (rows < 0).sum() <= touched, kinds


@pytest.mark.parametrize("most_edits", [2, 2_000], ids=["beyond the search", "within it"])
def test_edited_cells_move_no_label_to_a_twin(monkeypatch, most_edits):
    monkeypatch.setattr(alignment, "_MOST_EDITS", most_edits)
    rng = np.random.default_rng(0)
    for _ in range(30):
        old = new = records(rng, N_ROWS, 2, width=3)
        for _ in range(rng.integers(1, 6)):
            new = edited(new, "change a cell", rng, 2)
        untouched = np.flatnonzero((old == new).all(axis=1))
        assert located(old, new)[untouched].tolist() == untouched.tolist()


def test_twins_are_told_apart_by_their_neighbours():
    old = np.array([1, 2, 1, 3, 1, 4], np.uint64)
    for new, rows in [
        ([2, 1, 3, 1, 4], [-1, 0, 1, 2, 3, 4]),
        ([1, 9, 1, 2, 1, 3, 1, 4, 1], [0, 3, 4, 5, 6, 7]),
        ([4, 1, 2, 1, 3, 1], [1, 2, 3, 4, 5, 0]),
    ]:
        found = alignment.locate_rows(old, np.array(new, np.uint64)).tolist()
        assert found[1:] == rows[1:]
        assert found[0] == -1 if rows[0] < 0 else new[found[0]] == 1


@pytest.mark.parametrize("kind", ["add a column", "remove a column", "rewrite a column"])
def test_a_change_to_one_column_keeps_every_label(kind):
    rng = np.random.default_rng(0)
    old = records(rng, N_ROWS, 3)
    assert located(old, edited(old, kind, rng, 3)).tolist() == list(range(N_ROWS))


@pytest.mark.parametrize(
    "texts",
    [[*"bacdefgh"], [*"abcdeghz"], [*"zabcdefgh"], [*"abcdefgxyz"], [*"hgfedcba"]],
    ids=["swapped", "one out and one in", "inserted", "last replaced", "reversed"],
)
def test_row_numbers_that_were_written_anew_prove_nothing(texts):
    old, new = (pd.DataFrame({"text": each}).reset_index() for each in ([*"abcdefgh"], texts))
    rows = located(old, new)
    assert old["text"][rows >= 0].tolist() == new["text"][rows[rows >= 0]].tolist()


@pytest.mark.parametrize("spelling", ["{}", "T-{:04}"])
@pytest.mark.parametrize("kind", ["insert", "delete", "reorder", "nothing"])
def test_labels_follow_rows_whose_ids_were_written_anew(spelling, kind):
    rng = np.random.default_rng(0)
    old = records(rng, 40, 1 << 30, width=1)
    new = edited(old, kind, rng, 1 << 30)
    rows = located(
        old.assign(id=list(map(spelling.format, range(40)))),
        new.assign(id=list(map(spelling.format, range(7, len(new) + 7)))),
    )
    assert rows.tolist() == new.index.get_indexer(old.index).tolist()


def test_a_record_that_replaces_a_similar_one_does_not_get_its_label():
    old = records(np.random.default_rng(0), N_ROWS, 2, width=40)
    new = old.copy()
    new.iloc[-1, :3] = 7
    assert located(old, new)[-1] == -1


def test_a_store_reports_each_label_that_it_drops(tmp_path):
    rng = np.random.default_rng(0)
    for trial in range(10):
        old = new = records(rng, 30, 1000)
        path = tmp_path / str(trial)
        with closing(resume(path, source(old), False)) as store, store.writing():
            for row, record in enumerate(old.index):
                store.record(row, str(record), spot_check=False, tab="", replaces=None)
        for kind in rng.choice(KINDS, 3):
            new = edited(new, kind, rng, 1000)
        with warnings.catch_warnings(record=True, action="always") as caught:
            resume(path, source(new), True).close()
        with closing(resume(path, source(new), False)) as store:
            assert all(a.label == str(new.index[row]) for row, a in store.answers.items())
        if dropped := len(old) - len(store.answers):
            assert f"and {dropped} on edited or removed rows are dropped" in str(caught[0].message)
