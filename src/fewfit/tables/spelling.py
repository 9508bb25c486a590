"""What all readers of cells share: the words for a gap, one form for a text, and their result."""

import re
import unicodedata
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewfit.tables.cells import is_text, listed

MISSING = frozenset(
    {"", "?", "-", "na", "n/a", "<na>", "nan", "nat", "none", "null"}
    | {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
)
TRUTH = dict.fromkeys(["true", "t", "yes", "y", "1"], 1.0) | dict.fromkeys(
    ["false", "f", "no", "n", "0"], 0.0
)
PLAIN_NUMBER = re.compile(r"[+-]?(\d++\.?\d*|\.\d+)(e[+-]?\d{1,3})?", re.IGNORECASE | re.ASCII)


class Style(NamedTuple):
    """How one column is written. None stands for what its cells did not show."""

    decimal: str | None = None
    grouped: bool = False  # whether the other mark is known to separate thousands
    unit: str | None = None  # the commonest; "" accepts none
    day_first: bool | None = None
    first_year: int = 1970  # of the hundred that two digits stand for


class Reading(NamedTuple):
    """A column as numbers. A missing cell is NaN, and so is each of the `unread` rows."""

    values: Any
    unread: Any = np.empty(0, np.int64)
    style: Style = Style()
    doubt: str = ""  # what the user should be told of this reading
    n_huge: int = 0  # of the unread rows, those whose number is infinite or too large
    local: Any = None  # for dates, the same days on the clock of their own time zone

    @property
    def n_read(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.values)))


def folded(text: str) -> str:
    """One spelling for texts that differ in letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def canonical(text: str) -> str:
    """`folded`, with one spelling for equal numbers too."""
    text = folded(text)
    if PLAIN_NUMBER.fullmatch(text):
        digits = f"{Decimal(text):f}"
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return text


def read_booleans(cells: pa.ChunkedArray) -> Reading:
    """1 for true and 0 for false."""
    texts, positions = listed(cells)
    words = list(map(canonical, texts))
    values = np.array([TRUTH.get(word, np.nan) for word in words])
    return by_row(values, np.array([word in MISSING for word in words], bool), positions)


def has_codes(cells: pa.ChunkedArray) -> bool:
    """Whether a cell's digits would lose something as a number, as 007 or a card number would."""
    return is_text(cells) and contains(cells, r"^\s*(0\d+|\+\d{8,}|-?\d{16,})\s*$")


def tidy(texts: pa.Array) -> tuple[pa.Array, Any]:
    """Texts in one Unicode form and letter case, and which of them mean a missing value."""
    words = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKC")))
    words = pc.replace_substring(words, "−", "-")
    return words, as_mask(pc.is_in(words, pa.array(sorted(MISSING), words.type)))


def by_row(values: Any, missing: Any, positions: Any) -> Reading:
    """The reading of a column, from that of its different texts."""
    return Reading(values[positions], (np.isnan(values) & ~missing)[positions].nonzero()[0])


def contains(texts: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def matching(texts: pa.Array, pattern: str) -> Any:
    return as_mask(pc.match_substring_regex(texts, pattern))


def groups(texts: pa.Array, pattern: str) -> list[pa.Array]:
    """What each named group matched in each text: "" if it, or the whole pattern, did not."""
    return [group.fill_null("") for group in pc.extract_regex(texts, pattern).flatten()]


def as_mask(flags: pa.Array) -> Any:
    return flags.to_numpy(zero_copy_only=False)
