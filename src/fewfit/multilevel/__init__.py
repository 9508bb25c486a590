"""The self-tuning SVM.

`hierarchy` and `coarsening` make each class's coarser nodes. `local` and `distributed` cut them
into levels. `tuning` goes through the levels: on each, `refinement` chooses what to train on,
`search` tries (C, γ), `scoring` rates the trials, and `budget` says when to stop. `cells` may lead
straight to the finest level. `final` trains the model that is kept.
"""

from fewfit.multilevel.estimator import MultilevelSVC

__all__ = ["MultilevelSVC"]
