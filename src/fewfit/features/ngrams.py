"""Short texts, such as job titles, as a few features: latent semantic analysis of n-grams.

A text's n-grams are those of its words, so each different word is taken apart only once.
"""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from fewfit.common.arrays import Floats, Matrix
from fewfit.common.messages import notify, parameter
from fewfit.tables import Column, Table, distinct
from fewfit.tables.inference import FREE_TEXT, IDENTIFIER
from fewfit.tables.spelling import tidy

_FEATURES, _NGRAMS = 32, 4_000
_SAMPLE_TEXTS, _LONGEST = 5_000, 1_000
_OFTEN_NEW = 0.1  # of rows with a category of their own, past which its words are used too
_CUTTING: dict[str, Any] = {"analyzer": "char_wb", "ngram_range": (2, 4), "lowercase": False}
# Three letters or more, or one sign of a script that writes no spaces.
_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|\b[^\W\d_]{3,}\b")

NGRAM_RULE = (
    "Put the cell in Unicode form NFKC and lower case; if it is missing, the feature is 0. Its "
    f"words are the runs of letters, marks and digits in its first {_LONGEST} characters, less any "
    "with 5 digits in a row. Put a space at both ends of each word, and count each of `ngrams`, "
    "which the column's first feature lists, in them. Sum the counts times these `weights`. Then "
    "scale the column's features together to length 1, unless all are 0."
)


@dataclass(frozen=True, eq=False)
class NgramEncoder:
    """Projects the counts of `ngrams` in column `name` by `weights`, to vectors of length 1."""

    name: str
    ngrams: list[str]
    weights: Floats  # a row for each n-gram: its IDF times its entries in the singular vectors

    kind = "short text"
    note = f"character n-grams; {parameter('text')} would embed it"

    @classmethod
    def fitted(cls, table: Table, name: str) -> tuple[Self, Matrix]:
        """The encoder of a column that `holds_words`, and its features."""
        from sklearn.decomposition import TruncatedSVD
        from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

        occurrences, words = _words(_sample(table, name))
        cutter = CountVectorizer(**_CUTTING)
        counts = occurrences @ cutter.fit_transform(words)
        common = np.argsort(-(counts > 0).sum(axis=0), kind="stable")[:_NGRAMS]
        weigher = TfidfTransformer()
        weighed = weigher.fit_transform(counts[:, common])
        n_features = min(_FEATURES, weighed.shape[0] // 4, len(common) - 1)
        directions = TruncatedSVD(n_features, random_state=0).fit(weighed).components_
        weights = (directions * weigher.idf_).T.astype(np.float32, order="C")
        encoder = cls(name, cutter.get_feature_names_out()[common].tolist(), weights)
        return encoder, encoder.transform(table)

    def transform(self, table: Table) -> Matrix:
        from sklearn.feature_extraction.text import CountVectorizer

        if table.find(self.name) is None and table.are_records:
            notify(f"Rows of {table.name} have no {self.name!r}, which counts as missing.")
            return np.zeros((len(table), len(self.features)), np.float32)
        texts, positions = distinct(table.cells[table.needed([self.name])[0]])
        occurrences, words = _words(texts)
        cutter = CountVectorizer(vocabulary=self.ngrams, dtype=np.float32, **_CUTTING)
        vectors = occurrences @ (cutter.transform(words) @ self.weights)
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        return (vectors / np.where(lengths > 0, lengths, 1))[positions]

    @property
    def columns_(self) -> list[Self]:
        return [self]

    @property
    def features(self) -> range:
        return range(self.weights.shape[1])

    def recipes(self) -> list[dict[str, Any]]:
        source = {"column": self.name, "kind": "ngrams"}
        first, *others = (source | {"weights": weights} for weights in self.weights.T.tolist())
        return [first | {"ngrams": self.ngrams}, *others]


def holds_words(column: Column, table: Table) -> bool:
    """Whether a column whose values are often new has words that its different texts share.

    Serial codes and hashes have none, or only those that nearly all have.
    """
    if column.note not in (FREE_TEXT, IDENTIFIER) and column.unseen_share < _OFTEN_NEW:
        return False
    texts = tidy(_sample(table, column.name))[0].to_pylist()
    words = [set(_WORD.findall(text[:_LONGEST])) for text in texts]
    counts = Counter(word for found in words for word in found)
    shared = {word for word, count in counts.items() if 1 < count < 0.9 * len(texts)}
    n_sharing = sum(not shared.isdisjoint(found) for found in words)
    letters, digits = (sum(map(test, "".join(texts))) for test in (str.isalpha, str.isdigit))
    return len(texts) >= 20 and n_sharing > len(texts) / 3 and letters > 2 * digits


def _sample(table: Table, name: str) -> pa.Array:
    """The different texts of some rows, the same in any order of the rows if those are all."""
    rows = np.random.default_rng(0).choice(len(table), min(len(table), _SAMPLE_TEXTS), False)
    texts, _ = distinct(table.cells[name].take(rows))
    return pc.utf8_slice_codeunits(texts.sort(), 0, _LONGEST)


def _words(texts: pa.Array) -> tuple[Any, list[str]]:
    """How often each text has each of the different words, and those words."""
    tidied, is_missing = tidy(texts)
    tidied = pc.utf8_slice_codeunits(pc.if_else(is_missing, "", tidied), 0, _LONGEST)
    split = pc.split_pattern_regex(tidied, r"[^\pL\pM\pN]+")
    words = split.flatten()
    coded = pc.if_else(pc.match_substring_regex(words, r"\d{5}"), "", words).dictionary_encode()
    parts = np.ones(len(coded), np.float32), coded.indices.to_numpy(), split.offsets.to_numpy()
    shape = len(texts), len(coded.dictionary)
    return sparse.csr_array(parts, shape, copy=True), coded.dictionary.to_pylist()
