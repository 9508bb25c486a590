"""The review queue: the labels that an audit doubts, and that have had no second look."""

import numpy as np

from fewfit.common.messages import InputError
from fewfit.labelling import views
from fewfit.labelling.session import Session
from fewfit.workflow import audit

_LONGEST_REVIEW = 50  # then the audit is worth running again, with the corrections


def doubtful_cards(session: Session) -> list[views.Json]:
    """The most doubtful first. A spot check gets no suggestion, which could sway the score."""
    known, pool, reviewed = session.known, session.pool, session.reviewed_rows()
    if len(known.counts) < 2:
        raise InputError("A review needs labels in at least two classes.")
    data = pool.labelled(known, encoded=True)
    rows = np.union1d(data.target.rows, pool.sample)  # the sample stands for the unlabelled rows
    suspects = audit(data.take(rows), model=pool.new_model())
    suspects["row"] = rows[suspects["row"]]
    suspects = suspects[~suspects["row"].isin(reviewed)].head(_LONGEST_REVIEW)
    checks, cards = known.checks, []
    for row, label, p in suspects[["row", "suggested", "p(suggested)"]].itertuples(index=False):
        guess = None if row in checks else {"label": label, "probability": p, "reasons": []}
        cards.append(views.card(session, row) | {"past": views.past(known, row), "guess": guess})
    return cards
