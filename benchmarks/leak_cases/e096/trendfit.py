import numpy as np
import pandas as pd
from scipy.interpolate import make_smoothing_spline


class SplineTrend:
    def __init__(self, stiffness):
        self.stiffness = stiffness

    def __call__(self, series):
        t = np.arange(len(series), dtype=float)
        spline = make_smoothing_spline(t, series.to_numpy(), lam=self.stiffness)
        return pd.Series(spline(t), index=series.index)
