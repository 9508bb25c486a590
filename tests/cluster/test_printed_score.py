import json

import numpy as np
import pandas as pd


def test_fit_passes_over_picked_rows_where_there_are_others(run, write_folder, save_folder):
    frame = write_folder()
    is_fair = frame.index % 20 == 0
    save_folder(frame.assign(label=frame.label.where(is_fair)))
    rows = np.flatnonzero(~is_fair)[:40]
    batch = pd.DataFrame({"row": rows, "label": frame.label[rows], "(picked)": "coverage"})
    batch.to_csv("batch.csv", index=False)
    report = json.loads(run("fit parts batch.csv -o model --json"))
    assert report["picked"]
    assert (report["score"]["rows"], report["score"]["picked"]) == (is_fair.sum(), False)
