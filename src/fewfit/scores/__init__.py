"""The scores of a model's answers: what tuning aims at, and what reports show with intervals."""

from fewfit.scores.intervals import answer_table, intervals_of, threshold_table, wilson_interval
from fewfit.scores.measures import FROM_RECALLS, SCORES, Scores, baseline_of, scores_of
from fewfit.scores.outcomes import Outcomes
from fewfit.scores.scoring import (
    Scoring,
    check_scoring,
    moves_decision,
    scorer_of,
    title_of,
    treats_classes_equally,
)

__all__ = [
    "FROM_RECALLS",
    "SCORES",
    "Outcomes",
    "Scores",
    "Scoring",
    "answer_table",
    "baseline_of",
    "check_scoring",
    "intervals_of",
    "moves_decision",
    "scorer_of",
    "scores_of",
    "threshold_table",
    "title_of",
    "treats_classes_equally",
    "wilson_interval",
]
