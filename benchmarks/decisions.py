"""How well `audit`, novelty and ordered folds do on public data.

python -m benchmarks.decisions DATA_FOLDER [audit] [novelty] [order]
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

from fewfit import AutoClassifier, audit, cross_validate, embed

SEEDS = range(3)


def split(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    frame = pd.read_parquet(path)
    return frame.drop(columns="label"), frame["label"].to_numpy()


def flipped_labels(folder: Path) -> None:
    X, y = split(folder / "usps.parquet")
    classes, found = np.unique(y), []
    for seed in SEEDS:
        random = np.random.default_rng(seed)
        rows = random.choice(len(y), 600, replace=False)
        labels = y[rows].copy()
        for row in range(20):
            labels[row] = random.choice(classes[classes != labels[row]])
        found.append(int((audit(X.iloc[rows], labels)["row"][:25] < 20).sum()))
    print(f"audit, usps: of 20 flipped labels among 600, the first 25 rows hold {found}")


def unseen_intents(folder: Path) -> None:
    texts, y = split(folder / "banking77.parquet")
    X, is_test = embed(texts.iloc[:, 0]), np.arange(len(y)) >= 10_003
    for n_labels in 600, 10_003:
        scores = []
        for seed in SEEDS if n_labels < 1_000 else SEEDS[:1]:
            random = np.random.default_rng(seed)
            is_unseen = np.isin(y, random.choice(np.unique(y), 10, replace=False))
            rows = random.permutation(np.flatnonzero(~is_test & ~is_unseen))[:n_labels]
            model = AutoClassifier(random_state=seed).fit(X[rows], y[rows])
            nearest = NearestNeighbors(n_neighbors=1).fit(X[rows]).kneighbors(X[is_test])[0][:, 0]
            pair = model.novelty(X[is_test]), nearest
            scores.append([roc_auc_score(is_unseen[is_test], score) for score in pair])
        ours, theirs = np.mean(scores, axis=0)
        print(f"novelty, banking77, {len(rows):,} labels: AUC {ours:.3f}; nearest row {theirs:.3f}")


def later_rows(folder: Path) -> None:
    X, y = split(folder / "eeg-eye-state.parquet")
    model = AutoClassifier("svm", scoring="balanced_accuracy", random_state=0)
    for name, order in {"shuffled folds": None, "later rows": "row"}.items():
        report = cross_validate(model, X, y, order=order, repeats=1)
        print(f"cv, eeg-eye-state, {name}: accuracy {report['accuracy']:.3f}")


PARTS = {"audit": flipped_labels, "novelty": unseen_intents, "order": later_rows}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for part in arguments.parts:
        PARTS[part](arguments.folder)
