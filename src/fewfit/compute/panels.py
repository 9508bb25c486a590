"""Rows turned on their side, so that one vector holds one feature of many rows."""

import numpy as np

from fewfit.common.arrays import Floats
from fewfit.compute.simd import REGISTER_BYTES

PANEL = REGISTER_BYTES  # rows: four registers of float32


def as_panels(rows: Floats) -> Floats:
    """Panels × features × `PANEL` rows, in float32. One panel stays in the L1 cache."""
    panels = padded(rows).reshape(-1, PANEL, rows.shape[1])
    return np.ascontiguousarray(panels.transpose(0, 2, 1))


def from_panels(panels: Floats, n_rows: int) -> Floats:
    return panels.transpose(0, 2, 1).reshape(-1, panels.shape[1])[:n_rows]


def padded(rows: Floats) -> Floats:
    """With rows of zeros to fill the last panel."""
    filling = np.zeros((-len(rows) % PANEL, rows.shape[1]), np.float32)
    return np.concatenate([rows, filling], dtype=np.float32)
