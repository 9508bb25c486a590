import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fewfit import load
from fewfit.cli import main
from fewfit.cluster import Folder, FolderDataset
from fewfit.compute.scaling import sampled_rows
from fewfit.datasets import Folds
from fewfit.workflow import DataOptions


def test_pick_gives_the_batch_of_one_machine(run, write_folder, save_folder):
    frame = write_folder(24_000)
    truth = frame.label.copy()
    save_folder(frame.assign(label=truth.where(frame.index % 4000 == 0)))
    pick = "-n 20 --strategy farthest_first"
    first = run(f"pick parts {pick}")
    assert first == run(f"pick whole.parquet {pick}", on=None)
    batch = pd.read_csv(io.StringIO(first))
    batch.assign(label=[*truth[batch.row[:15]], *[""] * 5]).to_csv("batch.csv", index=False)
    second = run(f"pick parts batch.csv {pick}")
    assert second == run(f"pick whole.parquet batch.csv {pick}", on=None) != first
    pd.read_csv("batch.csv")[["tag", "label"]].to_csv("by_id.csv", index=False)
    assert run(f"pick parts by_id.csv --id tag {pick}") == second
    report = json.loads(run("train parts batch.csv -o model --json"))
    assert (report["rows"], report["labelled"], report["picked"]) == (24_000, 21, True)
    pd.DataFrame({"row": [8000], "label": ["other"]}).to_csv("clash.csv", index=False)
    assert "other" in json.loads(run("train parts clash.csv -o model --json"))["classes"]


def test_train_then_predict_a_part_for_each_partition(run, capsys, write_folder):
    frame = write_folder(24_000)
    there = json.loads(run("train parts -o model --positive out --id tag --json"))
    here = json.loads(run("train whole.parquet -o other --positive out --id tag --json", on=None))
    for key in ("columns", "classes", "features", "labelled"):
        assert there[key] == here[key]
    run("predict model parts -o out --probabilities")
    files = sorted(Path("out").iterdir())
    assert [file.name for file in files] == [f"part-0000{at}.csv" for at in range(3)]
    predicted = pd.concat(map(pd.read_csv, files), ignore_index=True)
    alone = run("predict model whole.parquet --probabilities", on=None)
    pd.testing.assert_frame_equal(predicted, pd.read_csv(io.StringIO(alone)), atol=2e-3)
    assert np.mean((predicted.prediction == "out") == (frame.label == "out")) > 0.9
    assert "exists" in run("predict model parts -o out", status=2)
    main(["evaluate", "model", "whole.parquet"])
    assert "trained on 100%" in capsys.readouterr().err


def test_cv_tests_each_row_once_a_repeat(run, write_folder):
    frame = write_folder(21_000)  # more than the sample holds
    report = json.loads(run("cv parts --method svm --folds 3 --repeats 1 --effort fast --json"))
    assert {name: own["rows"] for name, own in report["per_class"].items()} == dict(
        frame.label.value_counts()
    )
    assert report["gmean"] > 0.9


def test_folders_named_for_a_column_row_groups_and_vectors(run, monkeypatch, rings):
    monkeypatch.setattr("fewfit.cluster.folder.PARTITION_VALUES", 600)
    X, y = rings(1000)
    frame = pd.DataFrame({"vector": list(X), "label": y})
    frame.to_parquet("parts", partition_cols=["label"], row_group_size=100)
    Path("parts/_SUCCESS").touch()
    assert "--scheduler local" in run("train parts -o model", on=None, status=2)
    assert json.loads(run("train parts -o model --json"))["classes"] == ["0", "1"]
    run("predict model parts -o out")
    predicted = pd.concat(map(pd.read_csv, sorted(Path("out").iterdir())))
    assert len(list(Path("out").iterdir())) > 4
    assert predicted.row.tolist() == list(range(1000))
    assert np.mean(predicted.prediction == np.sort(y)) > 0.9


def test_a_notice_on_a_worker_reaches_the_user(run, client, capsys, write_folder, save_folder):
    frame = write_folder(300)
    run("train parts -o model")
    save_folder(frame.assign(a=frame.a.where(frame.index != 250, np.inf)))
    main(["predict", "model", "parts", "-o", "out", "--scheduler", client.scheduler.address])
    assert "in row 250" in capsys.readouterr().err


def test_columns_may_differ_in_order_and_width(run, write_folder):
    frame = write_folder(300)
    before = run("pick parts -n 5 --target class")
    assert len(before.splitlines()) == 6
    frame[100:200].iloc[:, ::-1].astype({"alarm": "int8"}).to_parquet("parts/part-9.parquet")
    assert run("pick parts -n 5 --target class") == before


@pytest.mark.parametrize("local", [False, True], ids=["address", "local"])
def test_a_command_in_a_process_that_has_no_other_client(run, client, write_folder, local):
    write_folder(300)
    line = "pick parts -n 3 --target class --ignore label --ignore serial --ignore tag"
    scheduler = "local" if local else client.scheduler.address
    command = [sys.executable, "-m", "fewfit", *line.split(), "--scheduler", scheduler]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, run(line)), done.stderr
    assert len(done.stdout.splitlines()) == 4
    assert not [said for said in done.stderr.splitlines() if not said.startswith("Compiling")]


def test_a_folder_without_labels_takes_them_from_a_batch(run, write_folder, save_folder):
    frame = write_folder(900)
    save_folder(frame.drop(columns="label"))
    frame.label[:250].rename_axis("row").to_csv("batch.csv")
    pick = "batch.csv -n 5 --strategy farthest_first"
    assert run(f"pick parts {pick}") == run(f"pick whole.parquet {pick}", on=None)
    assert json.loads(run("train parts batch.csv -o model --json"))["labelled"] == 250
    assert json.loads(run("cv parts batch.csv --repeats 1 --json"))["rows"] == 250


def test_many_small_partitions_share_tasks_and_keep_their_order(run, monkeypatch, write_folder):
    monkeypatch.setattr("fewfit.cluster.tasks._TASKS_A_THREAD", 1)
    monkeypatch.setattr("fewfit.active.distributed._FARTHEST_ROWS", 1)  # picking takes passes
    frame = write_folder(1100, n_files=11)
    pick = "-n 60 --target class --strategy farthest_first"
    assert run(f"pick parts {pick}") == run(f"pick whole.parquet {pick}", on=None)
    assert json.loads(run("train parts -o model --json"))["labelled"] == len(frame)
    run("predict model parts -o out")
    predicted = pd.concat(map(pd.read_csv, sorted(Path("out").iterdir())))
    assert predicted.row.tolist() == list(range(1100))


def test_fit_takes_classes_and_amounts(run, write_folder, save_folder):
    frame = write_folder(600)
    report = json.loads(run("fit parts -o model --json"))
    assert report["score"]["accuracy"] > 0.85 > report["score"]["baseline"]["accuracy"]
    amounts = (3 * frame.a + frame.b).where(frame.index % 3 > 0)
    save_folder(frame.assign(label=amounts))
    report = json.loads(run("fit parts -o model --json"))
    assert (report["task"], report["labelled"]) == ("regression", 400)
    run("predict model parts -o out")
    predicted = pd.concat(map(pd.read_csv, sorted(Path("out").iterdir())), ignore_index=True)
    assert predicted.prediction.corr(3 * frame.a + frame.b) > 0.98


def test_short_texts_and_a_count_of_days_are_used(run, write_folder, save_folder):
    frame = write_folder(600)[["label"]]
    words = np.random.default_rng(0).choice([*"abcdefghijklmnopqrstuvwxyz"], (600, 2))
    notes = [
        f"{a * 3} {b * 4} {label}side" for (a, b), label in zip(words, frame.label, strict=True)
    ]
    save_folder(frame.assign(note=notes, day=np.arange(600)))
    report = json.loads(run("train parts -o model --json"))
    kinds = {column["name"]: column["kind"] for column in report["columns"]}
    assert (kinds["note"], kinds["day"]) == ("short text", "number")
    run("predict model parts -o out")
    predicted = pd.concat(map(pd.read_csv, sorted(Path("out").iterdir())))
    assert np.mean(predicted.prediction.to_numpy() == frame.label) > 0.99


@pytest.mark.parametrize("n", [300, 11_000], ids=["in the sample", "beyond it"])
def test_copies_in_other_partitions_stay_in_one_fold(client, save_folder, n):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=n), "label": random.choice(["x", "y"], n)})
    save_folder(pd.concat([frame, frame], ignore_index=True).assign(serial=np.arange(2 * n)))
    options = DataOptions(id="serial")
    data, choices = FolderDataset.open(
        Folder.open(Path("parts"), options.reading), client, [], options
    )
    tested = []
    for training, test in data.for_training().encoded(choices).split(Folds(3)):
        seen, unseen = training.covered()[0], test.covered()[0]
        assert len(seen) + len(unseen) == 2 * n
        assert not np.isin(unseen % n, seen % n).any()
        assert 0.3 < len(unseen) / (2 * n) < 0.37
        tested += unseen.tolist()
    assert sorted(tested) == list(range(2 * n))


@pytest.mark.parametrize("n", [600, 21_000], ids=["in the sample", "beyond it"])
def test_fit_tests_on_random_rows_where_there_are_some(run, write_folder, save_folder, n):
    frame = write_folder(n)
    save_folder(frame.assign(label=frame.label.where(frame.index % 6 > 0)))
    frame.label[::6].rename_axis("row").to_csv("picked.csv")
    score = json.loads(run("fit parts picked.csv -o model --effort fast --time-limit 20 --json"))[
        "score"
    ]
    assert not score["picked"]
    assert score["rows"] == 500 if n == 600 else score["rows"] < 0.18 * n


def test_a_rare_class_outlives_the_overruling_of_its_first_row(client, save_folder):
    first, second = np.setdiff1d(np.arange(21_000), sampled_rows(21_000))[[5, -5]]
    frame = pd.DataFrame({"a": np.arange(21_000) % 7, "label": "usual"})
    frame.loc[[first, second], "label"] = "rare"
    save_folder(frame)
    Path("batch.csv").write_text(f"row,label\n{first},usual\n")
    folder = Folder.open(Path("parts"), DataOptions().reading)
    with pytest.warns(UserWarning, match=f"disagree on 1 row, as on row {first}"):
        data, _ = FolderDataset.open(folder, client, [Path("batch.csv")], DataOptions())
    rows, y, _ = data.covered()
    assert rows[y == data.target.classes.index("rare")].tolist() == [second]


def test_copies_in_other_partitions_do_not_shrink_the_intervals(run, save_folder):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1_100, 3)), columns=list("abc"))
    frame["label"] = frame["a"] + rng.normal(size=1_100)
    save_folder(pd.concat([frame[:100]] * 3, ignore_index=True))
    run("train parts --method auto -o model")
    low, high = load("model").predict_interval(frame[100:].drop(columns="label"))
    assert frame["label"][100:].between(low, high).mean() > 0.83
