"""`encode`: chooses and fits a table's encoders and its scaler. It sees no label."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse
from sklearn import config_context

from fewfit.common.arrays import Indices, Matrix
from fewfit.common.messages import InputError, parameter
from fewfit.compute import partitions
from fewfit.compute.blocks import NO_BLOCK
from fewfit.compute.scaling import Scale, Scaler
from fewfit.embedding import find_model
from fewfit.features.arrays import ArrayEncoder, MatrixEncoder
from fewfit.features.choices import ColumnChoices
from fewfit.features.embedded import EmbeddedImages, EmbeddingEncoder
from fewfit.features.encoders import Encoder
from fewfit.features.inputs import TEXT_COLUMN, ArrayTable, TextList, table_of
from fewfit.features.ngrams import NgramEncoder, holds_words
from fewfit.features.transform import Features, Transform, side_by_side
from fewfit.tables import Table, TableEncoder, as_table, report_left_out

_USUAL_LABELS = 200  # what to encode for while there are fewer, since more will come
# At an embedding's share, words of noise make picking worse than chance. At 1, useful ones suffer.
_SHORT_TEXT_VARIANCE = 4.0
_NO_CHOICES = ColumnChoices()


def encode(
    X: Any,
    choices: ColumnChoices = _NO_CHOICES,
    n_labelled: int = 0,
    scale: Scale = "auto",
    measured: Indices | None = None,
) -> Features:
    """The features of all rows of X, with a scaler for all of them or for those `measured`.

    `n_labelled` says how many labels a model will have, and so how many categories it can learn.
    """
    if isinstance(X, Features):
        return X
    if partitions.is_distributed(X) and not choices.name_columns:
        source = partitions.as_source(X)
        sample = source.scaling_sample() if scale else np.zeros((1, source.n_features))
        return replace(encode(sample, choices, scale=scale), cells=pa.table({}), matrix=source)
    table = _cells_if_needed(table_of(X), choices)
    with config_context(transform_output="default"):
        fitted = _fit_encoders(table, choices, max(n_labelled, _USUAL_LABELS))
    encoders, matrix = [each for each, _ in fitted], side_by_side([part for _, part in fitted])
    sample = matrix if measured is None else matrix[measured]
    scaler = Scaler(scale).fit(sample, blocks=_embedded_blocks(encoders) if table.columns else None)
    if len(encoders) > 1 and scale:
        _temper_short_texts(scaler, encoders)
    return Features.of(table, matrix, Transform(encoders, scaler, table.columns))


def _cells_if_needed(table: Table, choices: ColumnChoices) -> Table:
    """An array is read as a table if it has gaps, or if the user chose among its columns."""
    if not isinstance(table, ArrayTable):
        return table
    if not sparse.issparse(table.matrix):
        is_plain = not choices.name_columns and np.isfinite(table.matrix).all()
        return table if is_plain else as_table(table.matrix)
    if choices.name_columns:
        raise InputError(
            "A sparse matrix is used whole: text, ignore, keep and types do not apply."
        )
    return table


def _fit_encoders(
    table: Table, choices: ColumnChoices, n_labelled: int
) -> list[tuple[Encoder, Matrix]]:
    """Encoders with their features: of the other cells, of each text, and of the matrix."""
    if isinstance(table, TextList):
        choices = replace(choices, text=[TEXT_COLUMN])
    choices.refuse_contradictions(table)
    fitted = [] if table.matrix is None else [_fit_matrix(table)]
    cells = replace(table, matrix=None)
    if texts := choices.columns("text", table):
        pretrained = find_model("text", choices.embedding)
        encoders = [EmbeddingEncoder.of(pretrained, name) for name in texts]
        fitted[:0] = [(encoder, encoder.fit_transform(cells)) for encoder in encoders]
    elif choices.embedding and not isinstance(table, EmbeddedImages):
        raise InputError(
            f"{parameter('embedding')} has nothing to embed; give {parameter('text')}."
        )
    others = cells.without([*texts, *choices.columns("ignore", table)])
    if others.columns:
        encoder = TableEncoder(choices.columns("keep", table), choices.types, n_labelled)
        features = encoder.fit_cells(others)
        stated = {*choices.columns("keep", table), *choices.columns("types", table)}
        worded = [
            c.name for c in encoder.columns_ if c.name not in stated and holds_words(c, others)
        ]
        fitted[:0] = [NgramEncoder.fitted(others, name) for name in worded]
        fitted[:0] = [(encoder, features)] * bool(features.shape[1])
        unused = [column for column in encoder.columns_ if column.name not in worded]
        report_left_out(unused, others, has_features=bool(fitted))
    if not fitted:
        raise InputError(f"No column of {table.name} is left to learn from.")
    return fitted


def _fit_matrix(table: Table) -> tuple[Encoder, Matrix]:
    if isinstance(table, ArrayTable):
        return ArrayEncoder.of(table.matrix), table.matrix
    if isinstance(table, EmbeddedImages):
        images = EmbeddingEncoder.of(table.pretrained)
        return images, images.fit_transform(table)
    encoder = MatrixEncoder().fit(table)
    return encoder, encoder.transform(table)


def _embedded_blocks(encoders: list[Encoder]) -> Indices:
    """A block for each embedding. Other vectors may mix units: the scaler judges them."""
    columns = [column for encoder in encoders for column in encoder.columns_]
    is_block = np.array([column.kind in ("text", "image", "short text") for column in columns])
    numbers = np.where(is_block, np.cumsum(is_block) - 1, NO_BLOCK)
    return np.repeat(numbers, [len(column.features) for column in columns])


def _temper_short_texts(scaler: Scaler, encoders: list[Encoder]) -> None:
    """Nobody asked for such a text, so it counts as a few columns until labels speak for it."""
    columns = [column for encoder in encoders for column in encoder.columns_]
    widths = [len(column.features) for column in columns]
    is_text = np.repeat([column.kind == "short text" for column in columns], widths)
    scaler.scale_[is_text] = _SHORT_TEXT_VARIANCE**-0.5  # its vectors have length 1
