"""Tells a cell that a spreadsheet has saved in its own way from a different cell."""

import re
from decimal import Decimal

from fewfit.tables.dates import DATE
from fewfit.tables.output import unescaped
from fewfit.tables.spelling import MISSING, PLAIN_NUMBER, TRUTH, canonical

# Dates, times, fractions, amounts and errors: what a spreadsheet makes of text that it misreads.
_CONVERTED = re.compile(
    r"[-+($€£ ]*\d[\d\s.,:/'-]*(e[+-]?\d+|[ap]m|[%$€£)])?|\d+[-. ]+[^\W\d]{3,9}\.?([-. ]+\d+)?"
    r"|[^\W\d]{3,9}[-. ]+\d\d(\d\d)?|#.*|err:\d+"
)
_NUMBER = re.compile(r"-?[\d.,]*\d(e[+-]?\d{1,3})?")
_COMPARED_LETTERS = 200


def same_cell(original: str, saved: str) -> bool | None:
    """Whether `saved` is `original`, or None if a spreadsheet could have made the difference."""
    if original == saved:
        return True if original else None
    old, new = canonical(original), canonical(unescaped(saved))
    if old == new:
        return True
    if not (old.isascii() and new.isascii()) or old in MISSING or new in MISSING:
        return None
    if _NUMBER.fullmatch(old):
        return _same_number(old, saved.strip().casefold())
    if old in TRUTH:
        return TRUTH[old] == TRUTH[new] if new in TRUTH else None
    if DATE.match(old) or old.startswith(("=", "+", "-", "@")):
        return None
    if re.search(r"\d", old) and (_CONVERTED.fullmatch(new) or DATE.match(new)):
        return None
    return _letters(old) == _letters(new)


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text)[:_COMPARED_LETTERS]


def _same_number(old: str, new: str) -> bool | None:
    if not _NUMBER.fullmatch(new):
        return None if re.search(r"\d", new) or new.startswith("#") else False
    if _significant(old) == _significant(new):
        return True  # the same digits under another decimal mark
    old, new = old.replace(",", "."), new.replace(",", ".")
    if not (PLAIN_NUMBER.fullmatch(old) and PLAIN_NUMBER.fullmatch(new)):
        return None
    before, after = Decimal(old), Decimal(new)
    last_digit = Decimal(10) ** int(after.as_tuple().exponent)
    return abs(before - after) <= max(last_digit / 2, abs(before) * Decimal("1e-9"))


def _significant(number: str) -> str:
    digits = re.sub(r"[.,]", "", number)
    return digits.lstrip("0").rstrip("0") if len(digits) > 3 else number
