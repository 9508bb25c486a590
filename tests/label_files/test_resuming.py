from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from fewfit.cli.options import ColumnOptions, FileOptions
from fewfit.cli.sources import open_source
from fewfit.common.messages import Notice
from fewfit.label_files import read_store, store_beside
from fewfit.label_files.digests import row_digests
from fewfit.label_files.resuming import locate_rows, resume
from fewfit.tables import open_table

FIXTURES = Path(__file__).parents[1] / "fixtures"
LINES = ["1,red", "2,blue", "3,red", "4,green", "5,blue"]


@pytest.fixture
def data(tmp_path):
    """Five rows, of which 1 is a cat, 3 a dog, and 4 skipped."""
    path = tmp_path / "data.csv"
    with closing(resume(store_beside(path), rewritten(path, LINES), False)) as store:
        for row, label in {1: "cat", 3: "dog", 4: None}.items():
            store.record(row, label, spot_check=False, tab="", replaces=None)
    return path


def rewritten(path, lines, header="size,colour", end="\n"):
    path.write_text(end.join([header, *lines, ""]), newline="")
    return open_source(path, FileOptions(), ColumnOptions())


def labels(path, source):
    batch = read_store(path, source)
    return dict(zip(batch.rows.tolist(), batch.labels, strict=True))


def test_version_1_is_still_read():
    source = open_source(FIXTURES / "store-v1.csv", FileOptions(), ColumnOptions())
    assert labels(FIXTURES / "store-v1.sqlite", source) == {1: "dög", 3: "dog", 4: ""}


def test_appended_rows_and_another_dialect_are_no_change(data):
    lines = [line.replace(",", ";") for line in [*LINES, "6.5;pink"]]
    source = rewritten(data, lines, "size;colour", "\r\n")
    assert labels(store_beside(data), source) == {1: "cat", 3: "dog", 4: ""}
    with closing(resume(store_beside(data), source, False)) as store:
        assert len(store.row_digests()) == 6


@pytest.mark.parametrize(
    ("lines", "first", "accepted"),
    [
        (["1,red", "2,navy", *LINES[2:]], 1, {1: "cat", 3: "dog", 4: ""}),
        (LINES[::-1], 0, {3: "cat", 1: "dog", 0: ""}),
        (["0,new", *LINES], 0, {2: "cat", 4: "dog", 5: ""}),
        ([LINES[0], *LINES[2:]], 1, {2: "dog", 3: ""}),
        (LINES[:3], 3, {1: "cat"}),
    ],
    ids=["edited", "sorted", "inserted", "removed", "cut short"],
)
def test_any_other_change_is_refused_until_it_is_accepted(data, lines, first, accepted):
    source, path = rewritten(data, lines), store_beside(data)
    before = path.read_bytes()
    for attempt in lambda: read_store(path, source), lambda: resume(path, source, False):
        with pytest.raises(ValueError, match=f"has changed.*first row {first}.*--accept-changes"):
            attempt()
    assert path.read_bytes() == before
    with pytest.warns(Notice, match="has changed"):
        resume(path, source, True).close()
    assert labels(path, source) == accepted


def test_a_running_server_stops_writing_once_the_rows_mean_something_else(data):
    with closing(resume(store_beside(data), rewritten(data, LINES), False)) as running:
        with pytest.warns(Notice):
            resume(store_beside(data), rewritten(data, LINES[::-1]), True).close()
        with pytest.raises(OSError, match="changed data"):
            running.record(0, "cat", spot_check=False, tab="", replaces=None)


def test_equal_rows_are_paired_in_order():
    old, new = np.array([7, 7, 8, 7], np.uint64), np.array([8, 7, 9, 7], np.uint64)
    assert locate_rows(old, new).tolist() == [1, 3, 0, -1]


def test_moving_a_character_between_cells_changes_the_digest(tmp_path):
    source = rewritten(tmp_path / "data.csv", ["ab,c", "a,bc", "abc,", ",abc", "ab,c"])
    assert len(set(source.digests)) == 4


@pytest.mark.parametrize("name", ["dense.npy", "sparse.libsvm"])
def test_a_matrix_row_has_a_digest_of_its_own_values(tmp_path, name):

    def digests(X):
        path = tmp_path / f"{len(X)}{name}"
        if path.suffix == ".npy":
            np.save(path, X)
        else:
            dump_svmlight_file(sparse.csr_matrix(X), np.zeros(len(X)), str(path))
        return row_digests(open_table(path)).tolist()

    X = np.array([[1.0, 0, 0], [0, 1, 0], [0, 2, 0], [1, 0, 0], [0, 0, 5]])
    assert digests(X)[:3] == digests(X[:3])
    assert len(set(digests(X))) == 4
