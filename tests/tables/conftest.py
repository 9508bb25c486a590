import csv
import io

import pytest

from fewfit.datasets import Dataset
from fewfit.tables import ReadOptions, open_table


@pytest.fixture
def rows():
    """A header and 30 rows, with a column of each kind."""
    body = [
        [
            ["Paris", "Zürich", "New York"][n * n % 7 % 3],
            f"{(n * 7919 % 61 - 20) * 97.25:.2f}",
            str(n * 331 % 4000),
            f"2024-{n % 12 + 1:02}-{n * 5 % 28 + 1:02}",
            "true" if n % 4 else "false",
            ["low", "mid", "high"][n % 3],
        ]
        for n in range(30)
    ]
    return [["city", "amount", "count", "joined", "active", "label"], *body]


@pytest.fixture
def write(tmp_path):
    """Writes text or rows to a file, and returns its path."""

    def write(content, name="data.csv", encoding="utf-8", **dialect):
        if not isinstance(content, str):
            text = io.StringIO()
            csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(content)
            content = text.getvalue()
        (tmp_path / name).write_bytes(content.encode(encoding))
        return tmp_path / name

    return write


@pytest.fixture
def dataset():
    def dataset(path, target="label", id_column=None, **options):
        table = open_table(path, ReadOptions(expected=(target,), **options))
        return Dataset.of(table, target, id_column).with_batches([])

    return dataset
