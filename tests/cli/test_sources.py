"""Texts and images as DATA, and the label store and Label Studio as LABELS."""

import json
import shutil
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from fewfit import load
from fewfit.label_files.resuming import resume
from fewfit.workflow import DataOptions, open_data

FOODS = ["bread", "cheese", "apples", "soup", "pasta", "cake"]
CITIES = ["Paris", "Rome", "Tokyo", "Lima", "Cairo", "Oslo"]
NEW_TEXTS = ["We had rice and beans for supper", "My train to Berlin leaves at nine"]


@pytest.fixture
def notes(fewfit):
    texts = [f"For lunch today I would like to eat some {food}" for food in FOODS]
    texts += [f"Please book me a flight and a hotel in {city}" for city in CITIES]
    frame = pd.DataFrame({"body": texts, "topic": ["food"] * 6 + ["travel"] * 6})
    frame.to_csv("notes.csv", index=False)


@pytest.fixture
def colours(fewfit):
    for name, channel in {"red": 0, "blue": 2}.items():
        Path("colours", name).mkdir(parents=True)
        for level in 200, 225, 250:
            colour = tuple(level * (np.arange(3) == channel))
            Image.new("RGB", (16, 16), colour).save(f"colours/{name}/{level}.png")
    Path("colours/broken.jpg").write_text("not a picture")


@pytest.fixture
def unlabelled(animals):
    animals.drop(columns="label").to_csv("pool.csv", index=False)
    return animals["label"]


def fill_store(data, labels, **options):
    source = open_data(Path(data), DataOptions(**options))
    with closing(resume(Path("store"), source, False)) as store:
        for row, label in labels.items():
            store.record(row, label, spot_check=False, tab="", replaces=None)


def test_a_model_remembers_its_text_column_and_embedding(embed_extra, fewfit, notes):
    assert len(fewfit("pick", "notes.csv", "--text", "Body", "-n", 2).frame) == 2
    trained = fewfit("train", "notes.csv", "--text=body", "--target=topic", "-o", "model", "--json")
    assert trained.json["columns"][0]["features"] == trained.json["features"] == 384
    assert fewfit("evaluate", "model", "notes.csv", "--json").json["accuracy"] == 1

    pd.DataFrame({"body": NEW_TEXTS}).to_csv("new.csv", index=False)
    pd.DataFrame({"message": NEW_TEXTS, "n": 1}).to_csv("other.csv", index=False)
    assert "--text" in fewfit("predict", "model", "other.csv").err
    assert fewfit("embed", "other.csv", "--text", "message", "-o", "new.npy").status == 0
    for arguments in (
        ["new.csv"],
        ["other.csv", "--text", "message"],
        ["other.csv", "--vectors", "new.npy"],
    ):
        predicted = fewfit("predict", "model", *arguments).frame["prediction"]
        assert predicted.tolist() == ["food", "travel"]
    assert load("model").predict(NEW_TEXTS).tolist() == ["food", "travel"]


def test_an_embedding_in_a_folder_may_move_but_not_change(embed_extra, fewfit, notes):
    from sentence_transformers import SentenceTransformer

    SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").save_pretrained("here")
    fewfit("train", "notes.csv", "--text=body", "--target=topic", "--embedding=here", "-o", "model")
    shutil.move("here", "there")
    assert "--embedding" in fewfit("predict", "model", "notes.csv").err
    assert len(fewfit("predict", "model", "notes.csv", "--embedding=there").frame) == 12
    Path("there/config.json").write_text("{}")
    assert "not the embedding" in fewfit("predict", "model", "notes.csv", "--embedding=there").err


def test_labels_of_images_outlast_an_image_that_sorts_first(embed_extra, fewfit, colours):
    picked = fewfit("pick", "colours", "-n", 4)
    assert "Skipped broken.jpg" in picked.err
    picked.frame.assign(label=picked.frame["folder"]).to_csv("batch.csv", index=False)
    with pytest.warns(UserWarning, match="Skipped"):
        fill_store("colours", {0: "blue", 1: "blue", 4: "red", 5: "red"})
    shutil.copy("colours/red/200.png", "colours/a.png")
    for labels in "batch.csv", "store":
        assert fewfit("train", "colours", labels, "-o", "model").status == 0
        predicted = fewfit("predict", "model", "colours").frame.set_index("file")["prediction"]
        assert predicted.tolist() == ["red", *["blue"] * 3, *["red"] * 3]

    assert fewfit("embed", "colours", "-o", "colours.npy").status == 0
    assert Path("colours.files.txt").read_text().split() == predicted.index.tolist()
    assert np.load("colours.npy").shape == (7, 384)
    shutil.copy("colours/red/200.png", "colours/blue/200.png")
    assert "has changed" in fewfit("train", "colours", "store", "-o", "model").err


def test_tasks_for_images_point_into_local_storage(fewfit, colours):
    np.save("vectors.npy", np.eye(6))
    fewfit("pick", "colours", "--vectors=vectors.npy", "-n", 1, "-o", "tasks.json")
    data = json.loads(Path("tasks.json").read_text())[0]["data"]
    assert data["image"] == f"/data/local-files/?d=colours/{data['file']}"


@pytest.mark.parametrize("n_tables", [1, 8])
def test_a_folder_is_of_images_or_of_parquet_files_whichever_are_more(fewfit, colours, n_tables):
    np.save("vectors.npy", np.eye(6))
    for number in range(n_tables):
        pd.DataFrame({"a": [1]}).to_parquet(f"colours/{number}.parquet")
    result = fewfit("pick", "colours", "--vectors=vectors.npy", "-n", 1)
    status, message = (0, "'0.parquet'") if n_tables == 1 else (2, "--scheduler local")
    assert result.status == status
    assert message in result.err


def test_a_disagreement_about_an_image_names_its_file(fewfit, colours):
    np.save("vectors.npy", np.eye(6))
    Path("batch.csv").write_text("file,folder\nred/225.png,blue\n")
    result = fewfit(
        "pick", "colours", "batch.csv", "--vectors=vectors.npy", "--target=folder", "-n1"
    )
    assert "as on file 'red/225.png' ('red', 'blue')" in result.err


def test_the_store_is_labels_for_the_other_commands(fewfit, unlabelled):
    fill_store("pool.csv", unlabelled[:12].to_dict() | {12: None})
    assert fewfit("train", "pool.csv", "store", "-o", "model", "--json").json["labelled"] == 12
    assert fewfit("evaluate", "model", "pool.csv", "store", "--json").json["accuracy"] == 1
    rows = fewfit("pick", "pool.csv", "store", "-n", 150).frame["row"]
    assert sorted(map(int, rows)) == list(range(13, 150))
    assert "holds labels" in fewfit("pick", "pool.csv", "-n", 1, "-o", "store").err


def test_to_label_studio_and_back(fewfit, unlabelled):
    fewfit("pick", "pool.csv", "-n", 9, "-o", "tasks.json")
    tasks = json.loads(Path("tasks.json").read_text())
    rest = fewfit("pick", "pool.csv", "tasks.json", "-n", 150).frame["row"].astype(int)
    assert sorted([*rest, *(task["data"]["row"] for task in tasks)]) == list(range(150))

    for number, task in enumerate(reversed(tasks)):
        result = {"from_name": "kind", "value": {"choices": [unlabelled[task["data"]["row"]]]}}
        task.update(id=number, annotations=[{"result": [result]}])
    Path("export.json").write_text(json.dumps(tasks))
    assert fewfit("train", "pool.csv", "export.json", "-o", "model", "--json").json["labelled"] == 9
    assert fewfit("evaluate", "model", "animals.csv", "--json").json["accuracy"] > 0.9
    assert "holds labels" in fewfit("pick", "pool.csv", "-n", 1, "-o", "export.json").err

    pd.read_csv("pool.csv")[::-1].to_csv("pool.csv", index=False)
    assert "rows have moved" in fewfit("train", "pool.csv", "export.json", "-o", "model").err
    assert fewfit("train", "pool.csv", "export.json", "--id=tag", "-o", "model").status == 0


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("pick notes.csv -n 1 --text body", 'pip install ".[embed]"'),
        ("pick colours -n 1", 'pip install ".[embed]"'),
        ("label notes.csv", 'pip install ".[page]"'),
        ("pick notes.csv -n 1 --text title", "give --text one of: 'body', 'topic'"),
        ("pick notes.csv -n 1 --text topic --target topic", "is the target"),
        ("pick notes.csv -n 1 --embedding some/model", "give --text"),
        ("pick colours -n 1 --text body", "read as images"),
        ("embed notes.csv -o out.npy", "--text COL"),
        ("embed colours -o out.csv", "-o out.npy"),
    ],
)
def test_mistakes_and_missing_extras(fewfit, notes, colours, monkeypatch, command, message):
    for module in "sentence_transformers", "uvicorn":
        monkeypatch.setitem(sys.modules, module, None)
    result = fewfit(*command.split())
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert message in result.err


def test_a_text_model_of_version_1_is_still_read():
    model = load(Path(__file__).parents[1] / "fixtures" / "model-v1-text.fewfit")
    assert model.columns_ == ["body"]
    assert model.transform_.embeddings()[0].name == "sentence-transformers/all-MiniLM-L6-v2"
    assert model.classes_.tolist() == ["food", "travel"]


def test_several_texts_are_all_used_and_other_columns_only_when_asked(embed_extra, fewfit, notes):
    frame = pd.read_csv("notes.csv")
    frame.assign(title=frame["body"].str[-6:], size=np.arange(12) % 3).to_csv(
        "two.csv", index=False
    )
    train = "train two.csv --target topic --text body --text title -o model --json"
    assert fewfit(*train.split()).json["features"] == 2 * 384
    assert fewfit(*train.split(), "--with-columns").json["features"] == 2 * 384 + 1
    assert fewfit("predict", "model", "two.csv").frame["prediction"].tolist() == [*frame["topic"]]
