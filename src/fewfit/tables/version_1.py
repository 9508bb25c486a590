"""How a model of file version 1 reads numbers and dates. Frozen, so that it keeps its answers.

These rules know no durations, magnitudes or zone names, and settle the decimal mark and the unit
from the cells at hand.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewfit.tables import dates, numbers
from fewfit.tables.cells import as_text, distinct
from fewfit.tables.columns import Column
from fewfit.tables.spelling import Reading, by_row, groups, matching, tidy
from fewfit.tables.table import Spelling

_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d{4}-(0\d|1[012])$"
    r"|(\d\d?[-. ]+)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
    r"[-., ]+(\d\d?[-, ]+)?\d\d(\d\d)?)($|[t, ]+\d\d?:\d\d)"
)
_WITH_UNIT = r"^(?P<digits>[-+\d.,' ]*\d)(?P<unit> ?%| [a-z/\x{80}-\x{10ffff}]{1,10})$"


class Version1Column(Column):
    def read(self, cells: pa.ChunkedArray, spelling: Spelling, is_new: bool) -> Reading:
        if self.kind == "date" and not dates.is_date(cells.type):
            texts, positions = distinct(cells)
            words, missing = tidy(texts)
            words = pc.if_else(matching(words, _DATE), words, "")
            stated = self.day_first if spelling.day_first is None else spelling.day_first
            day_first, _ = dates.order_of(words, stated, may_mix=False)
            return by_row(dates.parsed(dates.year_first(words, day_first)), missing, positions)
        if self.kind == "number" and not numbers.is_number(cells.type):
            return _numbers(as_text(cells), None if spelling.tentative else spelling.decimal)
        return super().read(cells, spelling, is_new)


def _numbers(cells: pa.ChunkedArray, mark_of_file: str | None) -> Reading:
    if (values := numbers.bare_numbers(cells, mark_of_file or ".")) is not None:
        return Reading(values)
    texts, positions = distinct(cells)
    words, missing = tidy(texts)
    words = pc.replace_substring_regex(words, r" ?[$€£¥₹] ?", "")
    words = pc.replace_substring_regex(words, r"^\((.*)\)$|^(.*\d)-$", r"-\1\2")
    digits, units = groups(words, _WITH_UNIT)
    if len(set(pc.utf8_trim_whitespace(units).to_pylist()) - {""}) == 1:
        words = pc.if_else(pc.equal(units, ""), words, digits)
    readings = {mark: numbers.spelled(words, mark) for mark in ".,"}
    ambiguous = words.filter(np.abs(readings["."] - readings[","]) > 0)
    return by_row(
        readings[numbers.best_mark(readings, mark_of_file, ambiguous)], missing, positions
    )
