"""A program that follows the docs of fewfit 0.2.0 still runs, but for the changes listed here.

`interface.json` was written by running this file with that release. Each entry of
`CHANGED_DEFAULTS` has its upgrade step in CHANGELOG.md.
"""

import contextlib
import inspect
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

import pytest

import fewfit
from fewfit.cli import main
from fewfit.cli.app import command_group

V1 = Path(__file__).parents[1] / "fixtures" / "v1"
FROZEN = Path(__file__).resolve().with_name("interface.json")
REPORTS = [
    "train messy-train.csv -o model --json",
    "fit messy-train.csv -o model --json",
    "fit typed-train.parquet --target narrow -o model --json",
    "evaluate ../v2/amounts.fewfit typed-new.parquet --json",
    "evaluate messy-svm.fewfit messy-new.csv --json",
    "evaluate positive.fewfit messy-new.csv --json",
    "cv messy-train.csv --method knn --positive cat --folds 2 --repeats 1 --json",
    "simulate messy-train.csv -n 10 --batch-size 5 --seeds 1 --strategy coverage --json",
]
TABLES = [
    "pick unlabelled.csv -n 2 --strategy coverage",
    "pick unlabelled.csv batch.csv -n 2 --id tag --target label",
    "predict messy-knn.fewfit messy-new.csv",
    "predict messy-knn.fewfit messy-new.csv --id tag --probabilities",
    "predict ../v2/gp.fewfit messy-new.csv --explain --novelty --given",
    "predict ../v2/amounts.fewfit typed-new.parquet --top 3",
    "audit messy-train.csv",
]
UNDOCUMENTED = {"classes", "classifier", "columns", "new_transform", "target", "task"}
# The new default's `repr`, by the Python name and argument, or by the command and flag.
CHANGED_DEFAULTS = {
    ("cv", "--method"): "None",
    ("cv", "--scoring"): "None",
    ("train", "--scoring"): "None",
}


def released(part):
    return json.loads(FROZEN.read_text("utf-8"))[part] if __name__ != "__main__" else {}


def arguments(function):
    """For each argument its name, its kind and its default."""
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in inspect.signature(function).parameters.values()
    ]


def signatures():
    found = {}
    for name in fewfit.__all__:
        found[name] = arguments(value := getattr(fewfit, name))
        owners = [c for c in getattr(value, "__mro__", ()) if c.__module__.startswith("fewfit")]
        for member in {m for owner in owners for m in vars(owner) if not m.startswith("_")}:
            if not member.startswith("set_"):  # scikit-learn's own
                attribute = getattr(value, member)
                found[f"{name}.{member}"] = arguments(attribute) if callable(attribute) else []
    return found


def flags():
    """For each command, its arguments by position and its options by every spelling."""
    found = {}
    for name, command in command_group().commands.items():
        found[name] = {}
        for position, each in enumerate(command.params):
            is_option = each.param_type_name == "option"
            for flag in [*each.opts, *each.secondary_opts] if is_option else [f"#{position}"]:
                found[name][flag] = {
                    "required": each.required,
                    "default": repr(each.default),
                    "takes_value": not getattr(each, "is_flag", False),
                    "repeats": each.multiple or each.nargs == -1,
                    "choices": choices(each, command),
                }
    return found


def choices(parameter, command):
    usage, _ = parameter.get_help_record(command.context_class(command)) or ("", "")
    listed = re.search(r"[<\[](\S+\|\S+)[>\]]", usage)
    return listed[1].split("|") if listed else []


def keys(value, path=""):
    """The path to each value of a report, and the type of what it leads to."""
    if isinstance(value, dict):
        return {key for name, item in value.items() for key in keys(item, f"{path}.{name}")}
    if isinstance(value, list):
        return {key for item in value for key in keys(item, f"{path}[]")}
    kind = "number" if type(value) in (int, float, type(None)) else type(value).__name__
    return {f"{path}: {kind}"}


@pytest.mark.parametrize("name", released("signatures"))
def test_python_names_arguments_and_defaults(name):
    before = released("signatures")[name]
    now = {each[0]: (position, *each[1:]) for position, each in enumerate(signatures()[name])}
    for position, (argument, kind, default) in enumerate(before):
        new_position, new_kind, new_default = now.pop(argument)
        assert new_kind in (kind, "POSITIONAL_OR_KEYWORD"), argument
        assert kind == "KEYWORD_ONLY" or new_position == position, argument
        assert default is None or new_default in (default, CHANGED_DEFAULTS.get((name, argument)))
    assert all(default or kind.startswith("VAR_") for _, kind, default in now.values())


@pytest.mark.parametrize("command", released("flags"))
def test_flags_and_their_defaults(command):
    now = flags()[command]
    for flag, before in released("flags")[command].items():
        after = now.pop(flag)
        assert after["default"] in (before["default"], CHANGED_DEFAULTS.get((command, flag))), flag
        assert after["takes_value"] == before["takes_value"], flag
        assert after["required"] <= before["required"], flag
        assert after["repeats"] >= before["repeats"], flag
        assert not after["choices"] or set(before["choices"]) <= set(after["choices"]), flag
    assert not any(added["required"] for added in now.values())


@pytest.mark.parametrize("line", REPORTS)
def test_report_keys(line, run):
    changed = {".method: number"} if line.startswith("simulate") else set()  # null is now "auto"
    assert set(released("reports")[line]) - keys(json.loads(run(line))) == changed


@pytest.mark.parametrize("line", TABLES)
def test_output_columns(line, run):
    assert run(line).splitlines()[0] == released("tables")[line]


def test_the_pages_routes(run):
    command = [sys.executable, "-m", "fewfit", "label", "unlabelled.csv", "--no-browser"]
    with subprocess.Popen([*command, "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        try:
            found = (re.search(r"http://[\d.:]+", line) for line in server.stdout)
            url = next(filter(None, found))[0]

            def call(path, **body):
                data = json.dumps({"tab": "t", "hand": []} | body).encode() if body else None
                request = urllib.request.Request(url + path, data)
                request.add_header("Content-Type", "application/json")
                with urllib.request.urlopen(request) as response:
                    return response.read()

            for row, label in enumerate(["a", "b", "a", "b", "typo"]):
                state = json.loads(call("/api/answer", row=row, label=label))["state"]
            call("/api/undo", id=state["undo"])
            call("/api/remove-class", name="typo")
            state = json.loads(call("/api/sync", tab="t"))["state"]
            assert (state["rows"], state["labelled"], len(state["classes"])) == (60, 4, 2)
            assert json.loads(call("/api/history?only=class:a&limit=1"))["total"] == 2
            assert {"score", "map"} <= set(json.loads(call("/api/insight")))
            assert json.loads(call("/api/items/3"))["row"] == 3
            assert b"<html" in call("/")
            assert call("/static/app.js")
            assert len(call("/download/labels").splitlines()) == 5
            assert call("/download/predictions").startswith(b"row,prediction")
            Path("downloaded").write_bytes(call("/download/model"))
            assert fewfit.load("downloaded").classes_.tolist() == ["a", "b"]
        finally:
            server.kill()


def printed(line):
    with contextlib.redirect_stdout(io.StringIO()) as out:
        assert main(line.split()) == 0
    return out.getvalue()


if __name__ == "__main__":
    assert fewfit.__version__ == "0.2.0"
    os.chdir(shutil.copytree(V1.parent, Path(tempfile.mkdtemp()) / "fixtures") / "v1")
    interface = {
        "signatures": {
            name: each
            for name, each in signatures().items()
            if name.partition(".")[2] not in UNDOCUMENTED
        },
        "flags": flags(),
        "reports": {line: sorted(keys(json.loads(printed(line)))) for line in REPORTS},
        "tables": {line: printed(line).splitlines()[0] for line in TABLES},
    }
    FROZEN.write_text(json.dumps(interface, sort_keys=True) + "\n", "utf-8")
