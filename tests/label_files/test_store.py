import shutil
import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest

from fewfit.label_files.classes import ConflictError
from fewfit.label_files.store import LabelStore


@pytest.fixture
def store(tmp_path):
    with closing(LabelStore(tmp_path / "a b?#.labels.sqlite", create=True)) as store:
        yield store


def record(store, row, label, replaces=None, spot_check=False):
    store.record(row, label, spot_check=spot_check, tab="tab", replaces=replaces)
    return store.answers[row].id


def labels(store):
    return {row: answer.label for row, answer in store.answers.items()}


def test_an_answer_is_in_the_file_when_record_returns(store, tmp_path):
    record(store, 3, "'); DROP TABLE answers; --")
    record(store, 1, None)
    copy = shutil.copy(store.path, tmp_path / "copy")
    with closing(LabelStore(Path(copy))) as reopened:
        assert labels(reopened) == {3: "'); DROP TABLE answers; --", 1: None}


def test_erasing_a_correction_restores_the_earlier_label_and_its_class(store):
    first = record(store, 0, "cat", spot_check=True)
    second = record(store, 0, "dog", replaces=first)
    assert store.answers[0].spot_check
    store.remove_class("cat")
    store.erase(second)
    assert (labels(store), store.classes) == ({0: "cat"}, ["dog", "cat"])
    assert store.erase(second) is None
    store.erase(first)
    assert labels(store) == {}


def test_an_answer_sent_twice_counts_once(store):
    assert record(store, 0, "cat") == record(store, 0, "cat")


def test_a_label_is_not_overwritten_unseen_even_by_another_process(store):
    with closing(LabelStore(store.path)) as other:
        record(store, 0, "cat")
        with pytest.raises(ConflictError, match="“cat” in another tab"):
            record(other, 0, "dog")
        record(other, 1, "dog")
    store.refresh()
    assert labels(store) == {0: "cat", 1: "dog"}


def test_a_class_in_use_stays(store):
    record(store, 0, "cat")
    with pytest.raises(ConflictError, match="in use"):
        store.remove_class("cat")


def test_memory_and_file_agree_after_any_run_of_changes(store):
    rng = np.random.default_rng(0)
    store._db.execute("PRAGMA synchronous = OFF")
    for _ in range(300):
        row = int(rng.integers(12))
        latest = store.answers.get(row)
        if latest and rng.random() < 0.5:
            store.erase(latest.id)
        else:
            record(store, row, ["a", "b", None][rng.integers(3)], latest and latest.id)
    with closing(LabelStore(store.path)) as reopened:
        assert list(reopened.answers.items()) == list(store.answers.items())
        assert reopened.classes == store.classes


@pytest.mark.parametrize(
    ("statement", "message"),
    [("PRAGMA user_version = 5", "upgrade fewfit"), ("PRAGMA application_id = 0", "not one that")],
)
def test_a_foreign_or_newer_file_is_refused_and_left_alone(store, statement, message):
    with closing(sqlite3.connect(store.path)) as db:
        db.execute(statement)
    before = store.path.read_bytes()
    with pytest.raises(ValueError, match=message):
        LabelStore(store.path, create=True)
    assert store.path.read_bytes() == before


def test_a_file_that_is_no_database_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "notes.sqlite"
    path.write_text("my notes\n" * 100)
    with pytest.raises(OSError, match="not a database"):
        LabelStore(path, create=True)
    assert path.read_text() == "my notes\n" * 100


def test_a_path_with_no_local_uri_opens(tmp_path, monkeypatch):
    share = PureWindowsPath(r"\\server\share\labels.sqlite")
    monkeypatch.setattr(Path, "as_uri", lambda _: share.as_uri())
    with closing(LabelStore(Path(f"/{tmp_path}/labels.sqlite"), create=True)) as store:
        record(store, 0, "cat")
    with closing(LabelStore(store.path, snapshot=True)) as reopened:
        assert labels(reopened) == {0: "cat"}


def test_a_commit_is_flushed_through_the_drives_cache(store):
    assert (store._value("PRAGMA fullfsync"), store._value("PRAGMA synchronous")) == (1, 3)


def test_a_failed_transaction_leaves_nothing_in_memory(store):
    def answer_then_fail():
        with store.writing():
            record(store, 0, "cat")
            store.remove_class("cat")

    with pytest.raises(ConflictError):
        answer_then_fail()
    store.refresh()
    assert (labels(store), store.classes) == ({}, [])


def test_confirming_a_label_is_an_answer_of_its_own(store):
    first = record(store, 0, "cat")
    second = record(store, 0, "cat", replaces=first)
    assert second == record(store, 0, "cat", replaces=first) != first
    assert store.reviewed_rows() == {0}
    store.erase(second)
    assert (labels(store), store.reviewed_rows()) == ({0: "cat"}, set())


def keys(store):
    return {entry.name: entry.key for entry in store.stored_classes}


def test_a_key_keeps_its_meaning(store):
    store.add_classes(["cat", "dog", "owl"])
    store.remove_class("cat")
    store.add_classes(["bee", "2"])
    store.rename_class("dog", "hound")
    assert keys(store) == {"hound": "2", "owl": "3", "bee": "4", "2": None}
    store.add_classes(["cat", *"abcdefg"])
    assert (keys(store)["cat"], keys(store)["f"], keys(store)["g"]) == ("1", "0", None)


def test_a_number_gets_its_own_digit_or_no_key(store):
    store.add_classes(["other", "0.0", "1.0", "2.5", "-1", "10"])
    assert keys(store) == {"other": "2", "0.0": "0", "1.0": "1"} | dict.fromkeys(
        ["2.5", "-1", "10"]
    )


def test_renames_and_merges_are_undone_exactly(store):
    for row, label in enumerate(["cat", "kat", "dog", "kat"]):
        record(store, row, label)
    before = labels(store), store.stored_classes
    merge, rename = store.rename_class("kat", "cat"), store.rename_class("cat", "lynx")
    assert store.rename_class("cat", "lynx") == rename
    assert labels(store) == {0: "lynx", 1: "lynx", 2: "dog", 3: "lynx"}
    assert (store.classes, store.current_name("kat")) == (["lynx", "dog"], "lynx")
    with pytest.raises(ConflictError, match="has changed"):
        store.undo_rename(merge.id)
    assert [store.undo_rename(r.id) for r in (rename, merge, merge)] == [rename, merge, None]
    assert (labels(store), store.stored_classes) == before
