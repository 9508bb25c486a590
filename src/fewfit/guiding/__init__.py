"""Learning from guesses: a model of them, the trust that it earns, and its correction by labels."""

from fewfit.guiding.correction import FEWEST_LABELS, corrected
from fewfit.guiding.guidance import guidance_for, guidance_of
from fewfit.guiding.guide import guide_of

__all__ = ["FEWEST_LABELS", "corrected", "guidance_for", "guidance_of", "guide_of"]
