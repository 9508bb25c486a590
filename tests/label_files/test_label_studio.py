import json
from pathlib import Path

import pytest

from fewfit.common.messages import Notice
from fewfit.label_files import is_export, read_export

# Exported by Label Studio 1.23.2, from annotations that a script made through its API.
EXPORT = Path(__file__).parents[1] / "fixtures" / "label-studio-export.json"


def task(data, *annotations):
    """Each annotation is a dict from a Choices tag's name to what was chosen."""
    results = [
        [{"from_name": name, "value": {"choices": chosen}} for name, chosen in answers.items()]
        for answers in annotations
    ]
    return {"id": 99, "data": data, "annotations": [{"result": result} for result in results]}


def labels(path, tasks=None, target="label", key="row"):
    if tasks is not None:
        path.write_text(json.dumps(tasks))
    cells = read_export(path, target, key).cells.to_pydict()
    return dict(zip(cells[key], cells[target], strict=True))


def test_a_real_export_with_votes_ties_cancellations_and_ground_truth():
    with pytest.warns(Notice, match=r"3 of 6 rows: row 2 \(2 × dog, 1 × cat: took dog\); row 9"):
        found = labels(EXPORT)
    assert found == {"7": "cat", "2": "dog", "9": "", "0": "", "4": "dog", "5": "dog"}


def test_a_row_imported_twice_pools_its_votes(tmp_path):
    tasks = [task({"row": 1}, {"kind": ["cat"]}), task({"row": 1}, {"kind": ["dog"]})]
    with pytest.warns(Notice, match="left unlabelled"):
        assert labels(tmp_path / "export.json", tasks) == {"1": ""}


def test_the_target_chooses_among_questions_and_an_id_stands_in_for_the_row(tmp_path):
    tasks = [task({"tag": "A7"}, {"kind": ["cat"], "mood": ["calm"]})]
    assert labels(tmp_path / "export.json", tasks, "mood", "tag") == {"A7": "calm"}


def test_only_the_targets_tag_must_have_one_choice(tmp_path):
    tasks = [task({"row": 1}, {"label": ["cat"], "flags": ["blurred", "dark"]})]
    assert labels(tmp_path / "export.json", tasks) == {"1": "cat"}


@pytest.mark.parametrize("field", ["choices", "taxonomy"])
def test_a_nested_choice_is_its_path(tmp_path, field):
    chosen = [[["animal", "cat"]], [["animal"], ["animal", "dog"]], [["plant"]]]
    text = json.dumps([task({"row": row}, {"kind": paths}) for row, paths in enumerate(chosen)])
    found = labels(tmp_path / "export.json", json.loads(text.replace("choices", field)))
    assert found == {"0": "animal / cat", "1": "animal / dog", "2": "plant"}


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ([task({"text": "hello"})], "task 99 has no 'row'"),
        ([task({"row": 1}, {"kind": ["cat", "dog"]})], "row 1 has 2 choices"),
        ([task({"row": 1}, {"kind": ["cat"], "mood": ["calm"]})], r"\(kind, mood\).*--target"),
        ([task({"row": 1}, {"notes": []})], r"annotations \('notes'\), but no class"),
        ([task({"row": 1}), "stray"], "not a whole JSON export"),
    ],
)
def test_an_unusable_export_is_explained(tmp_path, tasks, message):
    with pytest.raises(ValueError, match=message):
        labels(tmp_path / "export.json", tasks)


def test_flat_records_are_not_taken_for_an_export(tmp_path):
    (path := tmp_path / "batch.json").write_text(json.dumps([{"row": 1, "label": '"data": {'}]))
    assert not is_export(path)
    assert is_export(EXPORT, annotated=True)
