import os
import signal
import socket
from contextlib import contextmanager
from pathlib import Path

import pytest

from fewfit import ActiveLearner, MultilevelSVC
from fewfit.common.progress import listening


@pytest.fixture
def killing(client):
    """Inside `killing(stage)`, the worker that holds most is killed once that stage has begun."""

    @contextmanager
    def killing(stage_name):
        killed = []

        def kill(stage, done, total):
            if stage_name in stage and done == 1 and not killed:
                holdings = client.has_what()
                killed.append(max(holdings, key=lambda worker: len(holdings[worker])))
                os.kill(client.run(os.getpid, workers=killed)[killed[0]], signal.SIGKILL)

        with listening(kill):
            yield
        assert killed[0] not in client.nthreads()
        client.wait_for_workers(2, timeout=60)

    return killing


def test_mistakes_are_refused_before_a_scheduler_is_sought(run, write_folder):
    frame = write_folder(300)
    assert "--scheduler local" in run("train parts -o model", on=None, status=2)
    assert "one process" in run("train parts -o model --effort full", status=2)
    assert "one process" in run("cv parts --method knn", status=2)
    assert "one machine" in run("pick parts -n 1 --text tag", status=2)
    frame.drop(columns="b").to_parquet("parts/part-9.parquet")
    error = run("pick parts -n 1", status=2)
    assert "part-8.parquet has 'b' and part-9.parquet has not" in error
    frame.astype({"b": str}).to_parquet("parts/part-9.parquet")
    assert "'b' is " in run("pick parts -n 1", status=2)
    Path("parts/part-9.parquet").write_text("a,b\n")
    assert "part-9.parquet is damaged" in run("pick parts -n 1", status=2)


def test_an_unreachable_scheduler(run, write_folder):
    write_folder(300)
    with socket.socket() as closed:  # bound and never listening, so that nothing else can be there
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert f"No Dask scheduler answers at {address}" in run("pick parts -n 1", address, 2)


def test_killing_a_worker_changes_no_pick_and_no_model(killing, rings, spread):
    X, y = rings(30_000)

    def job():
        learner = ActiveLearner(spread(X, 8), "farthest_first", random_state=0)
        learner.skip(learner.query(20))
        learner.query(1)  # from here on, the workers hold nearest-label state
        model = MultilevelSVC(random_state=0).fit(spread(X, 8), y)
        return learner.query(20).tolist(), model.decision_function(X).tolist()

    undisturbed = job()
    with killing("margin"):
        assert job() == undisturbed


def test_killing_a_worker_changes_no_part_of_the_predictions(killing, run, write_folder):
    write_folder(24_000, n_files=24)
    run("train whole.parquet -o model --effort fast", on=None)
    run("predict model parts -o calm")
    with killing("Predicting"):
        run("predict model parts -o rough")
    calm, rough = ({f.name: f.read_text() for f in Path(n).iterdir()} for n in ("calm", "rough"))
    assert len(calm) == 24
    assert rough == calm


def test_a_failure_under_another_release_of_dask_names_both(run, client, write_folder, monkeypatch):
    def older(dask_scheduler):
        """A scheduler whose `identity` takes no arguments, as in 2025.1."""
        handlers = dask_scheduler.handlers
        dask_scheduler.present = handlers["identity"]
        handlers["identity"] = lambda: dask_scheduler.present()

    def present(dask_scheduler):
        dask_scheduler.handlers["identity"] = dask_scheduler.present

    write_folder(300)
    monkeypatch.setattr("distributed.__version__", "2099.1.0")
    client.run_on_scheduler(older)
    try:
        assert "this machine has 2099.1.0" in run("pick parts -n 1", status=2)
    finally:
        client.run_on_scheduler(present)
