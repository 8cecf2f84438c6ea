"""A quick guess at which helpers of a large project are worth following from their callers.

It only orders the work: a call that is put off is marked, and every function is followed in its own file.
"""

import re

from holdwater.servers.code.analyser.domain.words import word_set

TIME_WORDS = word_set(
    """shift bshift roll rolling expanding ewm diff pct bfill backfill backward fillna interpolate interp resample
    asof asfreq reindex merge groupby dynamic over cumsum cumprod cummax cummin searchsorted ascending
    descending flip filtfilt sosfiltfilt savgol medfilt wiener gaussian ndimage hilbert detrend hpfilter
    bkfilter cffilter lowess stl mstl decompose fft rfft wavedec swt dwt emd gradient convolve fftconvolve
    univariatespline cubicspline splrep smooth smoothed peaks argrelextrema argrelmax argrelmin zigzag ichimoku
    dpo talib ta hmm gaussianhmm scaler standardscaler minmaxscaler robustscaler smote kfold stratifiedkfold
    shufflesplit cross shuffle permutation train test early csv parquet html download ticker datareader open
    high low close price prices volume vwap ohlc ohlcv candles signal signals position positions pnl indicator
    indicators regime regimes strategy"""
)
_WORD = re.compile(r"[a-z]+")
_OTHER_ROWS = re.compile(r"\[[^\]\n]{0,60}[\w ]\+|::-1|iloc\[|[收开]盘")


def has_to_do_with_time(code: str) -> bool:
    return not TIME_WORDS.isdisjoint(_WORD.findall(code)) or bool(_OTHER_ROWS.search(code))
