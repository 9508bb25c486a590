"""Names for the kinds of array that pass between packages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Matrix = Any  # a 2-D NumPy array or a SciPy CSR matrix
Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.signedinteger[Any]]
Split = tuple[Indices, Indices]  # the rows to train on, and those to test on
