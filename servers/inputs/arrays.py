"""Array types used throughout the axis."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
# +1 for high or long, -1 for low or short, 0 for neither.
Sides = NDArray[np.int8]
