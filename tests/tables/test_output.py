"""Outputs replace nothing of value, and keep users' text as text."""

import csv
import errno
import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fewfit import TableEncoder, save
from fewfit.tables import atomic, csv_output, holds_labels, inert


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("row,x,label\n1,é,\n", False),
        ("row\tx\tlabel\n1\té\tcat\n", True),
        ("id,label\n7,cat\n", True),
        ("label\ncat\ndog\n", True),
        ("row,x,kind,notes\n1,é,cat,\n", True),
        ("row,x,label,mine\n1,é,,cat\n", True),
        ("row,prediction,kind\n7,a,cat\n", True),
        ("row,x,prediction\n7,é,cat\n", True),
        ("row,id,prediction,p(a),p(é)\n0,7,a,1,0\n1,8,a,1,0\n", False),
        ("row,prediction,given,novelty,column_1,effect_1\n0,a,b,1,x,2\n", False),
        ("row,prediction,truth\n0,a,\n1,a,b\n", True),
        ("row,prediction,p(a),x\n7,a,1,é\n", False),
        ("row,prediction,p(a),x,label\n7,a,1,é,b\n", True),
        ("old", False),
    ],
)
def test_only_a_table_known_to_hold_no_label_may_be_replaced(write, text, encoding, expected):
    assert holds_labels(write(text, encoding=encoding), "label") is expected


def test_other_outputs_may_be_replaced_and_other_tables_may_not(tmp_path):
    frame = pd.DataFrame({"label": [0, 1]})
    save(TableEncoder().fit(frame), tmp_path / "model")
    np.save(tmp_path / "vectors.npy", np.eye(2))
    (tmp_path / "model.svm").write_text("svm_type c_svc\nkernel_type rbf\n")
    assert not any(holds_labels(path, "label") for path in tmp_path.iterdir())
    np.save(tmp_path / "labels.npy", [0, 1])
    frame.to_excel(tmp_path / "labels.xlsx")
    frame.to_parquet(tmp_path / "labels.parquet")
    frame.to_json(tmp_path / "labels.jsonl", orient="records", lines=True)
    frame.to_csv(tmp_path / "labels.csv.gz")
    frame.to_csv(tmp_path / "labels.csv", encoding="utf-16-le")
    assert all(holds_labels(path, "label") for path in tmp_path.glob("labels.*"))


@pytest.mark.parametrize("cell", ["hello\r=1+1", "a\n=1", "a\r\n", "\x1b[2Jb"])
def test_a_cell_stays_one_cell(tmp_path, cell):
    with csv_output(tmp_path / "a.csv") as writer:
        writer.writerow(inert([cell, "z"]))
    with (tmp_path / "a.csv").open(newline="") as file:
        assert list(csv.reader(file)) == [[cell, "z"]]
    assert (tmp_path / "a.csv").read_bytes().endswith(b",z\n")


def test_a_terminal_gets_no_control_character(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stdout", terminal := Terminal())
    with csv_output(None) as writer:
        writer.writerows([["\x1b]0;title\x07é", "a\rb\x9b"]])
    assert terminal.getvalue() == '\\x1b]0;title\\x07é,"a\\rb\\x9b"\n'


def test_a_locked_output_is_named(write, monkeypatch):
    def refuse(draft, target):
        raise PermissionError(errno.EACCES, "Access is denied", str(draft), None, str(target))

    path = write("old")
    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(PermissionError, match=r"close it.*data\.csv'$"), atomic(path) as file:
        file.write(b"new")
    assert list(path.parent.iterdir()) == [path]


def test_macos_is_asked_for_a_full_sync(tmp_path, monkeypatch):
    fcntl, calls = pytest.importorskip("fcntl"), []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda _file, command: calls.append(command))
    with atomic(tmp_path / "a") as file:
        file.write(b"new")
    assert calls == [51]
