import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from fewfit.common.messages import Notice
from fewfit.label_files import read_store, store_beside
from fewfit.label_files.alignment import pair_in_order
from fewfit.label_files.digests import digest_of
from fewfit.label_files.resuming import resume, stored_task
from fewfit.tables import open_table
from fewfit.workflow import DataOptions, open_data, open_dataset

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
    return open_data(path, DataOptions())


def labels(path, source):
    batch = read_store(path, source)
    return dict(zip(batch.rows.tolist(), batch.labels, strict=True))


def test_version_1_is_still_read():
    source = open_data(FIXTURES / "store-v1.csv", DataOptions())
    assert labels(FIXTURES / "store-v1.sqlite", source) == {1: "dög", 3: "dog", 4: ""}


@pytest.mark.parametrize("store", sorted(path.stem for path in FIXTURES.glob("stores/*.sqlite")))
def test_a_store_opens_whatever_the_readers_now_make_of_its_file(tmp_path, store):
    name, version = store.rsplit(".", 1)
    source = open_data(FIXTURES / "stores" / name, DataOptions())
    path = Path(shutil.copy(FIXTURES / "stores" / f"{store}.sqlite", tmp_path))
    assert stored_task(path) == "classification"
    before = path.read_bytes()
    assert labels(path, source) == {1: "cat", 3: "dog", 4: ""}
    assert path.read_bytes() == before
    with closing(resume(path, source, False)) as store:
        answers = [(a.row, a.label, a.spot_check, a.tab) for a in store.answers.values()]
        assert answers == [(1, "cat", False, "t"), (3, "dog", True, "t"), (4, None, False, "t")]
        assert store.stored_classes == [("cat", "1", 0), ("dog", "2", 1)]
        assert store.data_digest().columns == source.digest.columns
        if version != "v1":
            assert (store.find, store.queues()) == ("dog", {"t": {0: False, 2: True}})
            store.undo_rename(store.renames[0].id)
            assert store.answers[1].label == "kat"


def test_appended_rows_and_another_dialect_are_no_change(data):
    lines = [line.replace(",", ";") for line in [*LINES, "6.5;pink"]]
    source = rewritten(data, lines, "size;colour", "\r\n")
    assert labels(store_beside(data), source) == {1: "cat", 3: "dog", 4: ""}
    with closing(resume(store_beside(data), source, False)) as store:
        assert len(store.data_digest().rows) == 6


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


def test_the_store_as_it_was_can_be_had_back(data):
    path = store_beside(data)
    for number, lines in enumerate([LINES[2:], LINES[:3]], 1):
        with pytest.warns(Notice, match=rf"dropped \(old row 1\).*before-change-{number}.sqlite"):
            resume(path, rewritten(data, lines), True).close()
    backup = path.with_name("data.csv.labels.before-change-1.sqlite")
    assert labels(backup, rewritten(data, LINES)) == {1: "cat", 3: "dog", 4: ""}


def test_data_with_no_known_row_is_refused_even_with_accept_changes(data):
    before = store_beside(data).read_bytes()
    with pytest.raises(ValueError, match="no row can be recognised"):
        resume(store_beside(data), rewritten(data, ["7,a", "8,b", "9,c"] * 2), True)
    assert store_beside(data).read_bytes() == before


def test_an_answer_given_before_rows_moved_finds_its_row(data):
    with closing(resume(store_beside(data), rewritten(data, LINES), False)) as store:
        token = store.token
    with closing(resume(store.path, rewritten(data, [*LINES, "6,tan"]), False)) as store:
        assert store.token == token
    with pytest.warns(Notice):
        new = resume(store.path, rewritten(data, LINES[1:]), True)
    with closing(new):
        assert [new.row_since(token, row) for row in (0, 2, 5, 99)] == [None, 1, None, None]
        assert new.row_since("another store's", 2) is None


def test_a_running_server_stops_writing_once_the_rows_mean_something_else(data):
    with closing(resume(store_beside(data), rewritten(data, LINES), False)) as running:
        with pytest.warns(Notice):
            resume(store_beside(data), rewritten(data, LINES[::-1]), True).close()
        with pytest.raises(OSError, match="changed data"):
            running.record(0, "cat", spot_check=False, tab="", replaces=None)


def test_appended_rows_get_their_share_of_the_spot_checks(tmp_path):
    path, lines = tmp_path / "data.csv", [f"{row},red" for row in range(1000)]
    store = resume(store_beside(path), rewritten(path, lines[:250]), False)
    with closing(store), store.writing():
        for row in range(40):
            store.record(row, "cat", spot_check=True, tab="", replaces=None)
    source = rewritten(path, lines[:500])
    with pytest.warns(Notice, match="do not stand for the rows that were added.* 20 more"):
        assert read_store(store.path, source).picked is True
    resume(store.path, source, False).close()
    with closing(resume(store.path, source := rewritten(path, lines), False)) as store:
        assert sum(row >= 500 for row in store.owed_checks) == 20
        assert min(store.owed_checks) >= 250
        for row in store.owed_checks:
            store.record(row, "dog", spot_check=True, tab="", replaces=None)
    assert np.count_nonzero(~read_store(store.path, source).picked) == 40


def test_a_pass_follows_its_row(data):
    with closing(resume(store_beside(data), rewritten(data, LINES), False)) as store:
        for row in 0, 1, 3:
            store.set_passed(row, True)
    with pytest.warns(Notice), closing(resume(store.path, rewritten(data, LINES[1:]), True)) as new:
        assert new.reviewed_rows() == {0, 2}


def test_stored_amounts_are_amounts_whatever_the_files_decimal_mark(tmp_path):
    (path := tmp_path / "data.csv").write_text("size;label\n1,5;2,5\n2,5;7\n3,5;\n4,5;\n")
    source = open_data(path, DataOptions(task="regression"))
    with closing(resume(store_beside(path), source, False)) as store:
        for row, label, corrects in (1, "0", "7"), (2, "1.125", None):
            store.record(row, label, spot_check=False, tab="", replaces=None, corrects=corrects)
        assert store.classes == []
    assert stored_task(store.path) == "regression"
    amounts = open_dataset(path, [store.path], DataOptions(task=None)).target.y
    np.testing.assert_array_equal(amounts, [2.5, 0, 1.125, np.nan])
    with closing(resume(store.path, open_data(path, DataOptions()), False)) as store:
        assert store.classes == ["0", "1.125"]


def test_words_do_not_become_amounts(data):
    with pytest.raises(ValueError, match="holds classes such as 'cat'"):
        resume(store_beside(data), open_data(data, DataOptions(task="regression")), False)


def test_equal_rows_are_paired_in_order():
    old, new = np.array([7, 7, 8, 7], np.uint64), np.array([8, 7, 9, 7], np.uint64)
    assert pair_in_order(old, new).tolist() == [1, 3, 0, -1]


def test_moving_a_character_between_cells_changes_the_digest(tmp_path):
    source = rewritten(tmp_path / "data.csv", ["ab,c", "a,bc", "abc,", ",abc", "ab,c"])
    assert len(set(source.digest.rows)) == 4


@pytest.mark.parametrize("name", ["dense.npy", "sparse.libsvm"])
def test_a_matrix_row_has_a_digest_of_its_own_values(tmp_path, name):

    def digests(X):
        path = tmp_path / f"{len(X)}{name}"
        if path.suffix == ".npy":
            np.save(path, X)
        else:
            dump_svmlight_file(sparse.csr_matrix(X), np.zeros(len(X)), str(path))
        return digest_of(open_table(path)).rows.tolist()

    X = np.array([[1.0, 0, 0], [0, 1, 0], [0, 2, 0], [1, 0, 0], [0, 0, 5]])
    assert digests(X)[:3] == digests(X[:3])
    assert len(set(digests(X))) == 4
