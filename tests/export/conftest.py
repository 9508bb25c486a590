import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from sklearn.datasets import dump_svmlight_file

from fewfit import save
from fewfit.cli import main


@pytest.fixture
def export(tmp_path, monkeypatch, capsys):
    """Saves a model and exports it to `out`. Gives the notes, or the error that was printed."""
    monkeypatch.chdir(tmp_path)

    def export(model, file_format):
        save(model, "model")
        if main(["export", "model", "--format", file_format, "-o", "out"]):
            assert not Path("out").exists()
            return capsys.readouterr().err
        return json.loads(Path("out.json").read_text("utf-8"))

    return export


@pytest.fixture
def by_onnx(export):
    """The outputs of onnxruntime, by name."""

    def by_onnx(model, X):
        assert "steps" in export(model, "onnx")
        onnx.checker.check_model("out", full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession("out", options)
        outputs = session.run(None, {"features": np.asarray(X, float)})
        names = [output.name for output in session.get_outputs()]
        return SimpleNamespace(**dict(zip(names, outputs, strict=True)))

    return by_onnx


@pytest.fixture
def by_libsvm(export, libsvm):
    """What svm-predict writes when the steps are followed, with its labels looked up."""

    def by_libsvm(model, X):
        notes = export(model, "libsvm")
        dump_svmlight_file(X, np.zeros(X.shape[0]), "DATA", zero_based=False)
        for step in notes["steps"]:
            if step.startswith("svm-"):
                libsvm(step)
        written, labels = Path("OUT").read_text().split(), notes["labels"]
        return [labels[number] for number in written] if labels else list(map(float, written))

    return by_libsvm
