"""Filters, decompositions, statistics and indicators: scipy, statsmodels' functions, TA-Lib, pandas-ta and the like."""

from __future__ import annotations

from dataclasses import dataclass, field

from holdwater.servers.code.analyser.domain.columns import role_of
from holdwater.servers.code.analyser.domain.flow import as_data, column, combine, constant, key_of, number, text
from holdwater.servers.code.analyser.domain.hazards import Hazard
from holdwater.servers.code.analyser.domain.kinds import Change
from holdwater.servers.code.analyser.domain.linear import GAP, ROW, WIDTH
from holdwater.servers.code.analyser.domain.run import Call
from holdwater.servers.code.analyser.domain.values import UNKNOWN, Const, Data, Form, Frame, Handle, Seq, Trait, Value
from holdwater.servers.code.analyser.domain.words import word_set
from holdwater.servers.code.analyser.libraries import learners
from holdwater.servers.code.analyser.libraries.python import as_table
from holdwater.servers.code.analyser.libraries.registry import (
    METHODS,
    function,
    handle,
    handle_attribute,
    package,
    short_name,
)
from holdwater.servers.code.analyser.libraries.unknown import unlisted
from holdwater.servers.code.analyser.operations import motion
from holdwater.servers.code.analyser.operations.selecting import best_of
from holdwater.shared.i18n import say

# A symmetric window: the position and names of the argument that gives its full width.
CENTRED = {
    "savgol_filter": (1, "window_length"),
    "medfilt": (1, "kernel_size"),
    "median_filter": (1, "size"),
    "uniform_filter": (1, "size"),
    "uniform_filter1d": (1, "size"),
    "maximum_filter1d": (1, "size"),
    "minimum_filter1d": (1, "size"),
    "maximum_filter": (1, "size"),
    "minimum_filter": (1, "size"),
    "convolve1d": (None, ""),
}
TWO_SIDED = """filtfilt sosfiltfilt hilbert detrend decimate resample hpfilter bkfilter cffilter lowess STL MSTL fft
    rfft dct wavedec swt dwt cwt denoise_wavelet UnivariateSpline LSQUnivariateSpline make_smoothing_spline splrep
    cspline1d wiener KernelReg emd"""
TWO_SIDED_PACKAGES = "scipy statsmodels numpy pywt skimage PyEMD emd"
INDICATOR_PACKAGES = "talib ta pandas_ta pandas_ta_classic finta tulipy technical qtpylib freqtrade stockstats"
STATISTICS = """pearsonr spearmanr kendalltau coint adfuller kpss ttest_1samp ttest_ind skew kurtosis iqr trim_mean
    median_abs_deviation scoreatpercentile coint_johansen acf pacf gmean describe gaussian_kde"""

CAUSAL = word_set(
    "lfilter sosfilt lfilter_zi butter cdf pdf ppf sf logpdf rvs ifft irfft idct lagmat recursive_filter add_trend"
)
# Indicators that look back, under the names that the indicator packages share.
TRAILING = word_set(
    """sma ema wma dema tema trima kama hma zlma rma smma vwma alma t3 fwma linreg midpoint midprice hl2 hlc3 ohlc4 vwap
    supertrend psar sar rsi stoch stochf stochrsi macd ppo apo cci cmo mom roc rocp trix tsi uo willr ao bop fisher kst
    kdj coppock slope stc squeeze er adx dmi dm aroon chop vortex atr natr true_range bbands kc donchian ui massi obv ad
    adosc cmf mfi efi eom nvi pvi pvt pvo kvo stdev variance zscore skew kurtosis median mad quantile entropy
    percent_return log_return cross cross_value above below increasing decreasing ha heikinashi ichimoku dpo crossed
    crossed_above crossed_below typical_price weighted_price mid_price bollinger_bands keltner_channel rolling_mean
    rolling_std rolling_min rolling_max rolling_vwap awesome_oscillator hull_moving_average williams_r chopiness tr
    weighted_bollinger_bands zema vidya rmi laguerre ssl sslchannels pmax"""
)
ALWAYS_TRAILING = ("talib", "tulipy", "ta.", "stockstats")
WHOLE_SERIES = ("tos_stdevall", "gentrends", "segtrends", "vp", "fibonacci_retracements")


@dataclass(eq=False)
class Result(Handle):
    """A fitted or decomposed series, each of whose parts reads what `data` does."""

    data: Value = field()


@dataclass(eq=False)
class Study(Handle):
    data: Value | None = None  # its best trial


def _input(call: Call) -> Data:
    return as_data(as_table(call, call.args[0] if call.args else next(iter(call.kwargs.values()), None)))


def _runs_across(data: Data, call: Call) -> bool:
    return bool(data.flags & Trait.WIDE) and constant(call.arg(None, "axis"), 0) != 0


@function("scipy", " ".join(CENTRED))
def _centred(call: Call) -> Value:
    name, data = short_name(call), _input(call)
    origin = call.option(None, "origin", 0)
    ahead = motion.half_width(call.run.size(call.arg(*CENTRED[name]), 3))
    if not isinstance(origin, int) or _runs_across(data, call) or not (ahead := ahead - origin).exceeds(0):
        return data.but(kind=None)  # An origin that is worked out from the size is there to make the window trail.
    return motion.reach(
        data,
        ahead,
        call.cause(
            Hazard.TWO_SIDED,
            say("`{name}` is centred on each row, and reads {bars}", name=name, bars=motion.bars(ahead)),
        ),
    ).flagged(Trait.ARRAY)


@function("scipy", "gaussian_filter gaussian_filter1d")
def _gaussian(call: Call) -> Value:
    ahead = call.run.size(call.arg(1, "sigma")) * 4
    return motion.reach(
        _input(call), ahead, call.cause(Hazard.TWO_SIDED, say("A Gaussian filter is centred on each row"))
    ).flagged(Trait.ARRAY)


@function(TWO_SIDED_PACKAGES, TWO_SIDED)
def _two_sided(call: Call) -> Value:
    name = short_name(call)
    data = as_data(as_table(call, call.args[-1])) if "filtfilt" in name and call.args else _input(call)
    data = combine([data, *call.operands()]) if not data.reads else data
    result = motion.whole(
        data, call.cause(Hazard.TWO_SIDED, say("`{name}` is two-sided: each value depends on later rows", name=name))
    )
    return Result(result) if name[0].isupper() or name == "make_smoothing_spline" else result


@function("pywt", "waverec iswt idwt threshold")
def _recomposed(call: Call) -> Value:
    return combine(call.operands())


@function("statsmodels", "seasonal_decompose convolution_filter")
def _decompose(call: Call) -> Value:
    data = _input(call)
    if call.option(None, "two_sided") is False or call.option(2, "nsides") == 1:
        return Result(data.but(kind=None))
    return Result(motion.whole(data, call.cause(Hazard.TWO_SIDED, say("The decomposition uses a centred average"))))


@handle_attribute(Result, Study)
def _part(run: object, result: Result | Study, name: str, site: object) -> Value:
    return as_data(result)


@handle(Result)
def _whole(result: Result, call: Call) -> Value:
    return result if call.name == "fit" else as_data(result)


@function("scipy", "interp1d CubicSpline PchipInterpolator Akima1DInterpolator make_interp_spline")
def _interpolator(call: Call) -> Value:
    data = call.data(1, "y")
    if text(call.arg(2, "kind")) not in ("previous", "zero"):
        data = motion.fill(data.flagged(Trait.GAPPY), call.site, backward=True, interpolates=True)
    return Result(data)


@function("scipy peakutils", "argrelextrema argrelmax argrelmin find_peaks find_peaks_cwt indexes peak_prominences")
def _peaks(call: Call) -> Value:
    name = short_name(call)
    ahead = call.run.size(call.arg(2 if name == "argrelextrema" else None, "order"))
    if name.startswith("find_peaks") and call.kwargs:
        ahead = GAP
    cause = call.cause(
        Hazard.TWO_SIDED, say("`{name}` marks a peak on its own bar, before the later bars that confirm it", name=name)
    )
    found = motion.reach(_input(call), ahead, cause).flagged(Trait.SIGNAL | Trait.ARRAY).but(name=Form.PICKED_ROWS)
    return Seq.of((found, UNKNOWN)) if name == "find_peaks" else Seq.of((found,)) if name.startswith("arg") else found


@function("scipy statsmodels", STATISTICS)
def _statistic(call: Call) -> Value:
    data = combine([as_data(as_table(call, value)) for value in call.args[:2]])
    if constant(call.arg(None, "axis"), 0) != 0:
        return motion.across(data, "statistic")
    result = motion.reduce(call.run, data, short_name(call), call.site)
    return result.flagged(motion.measured(call.run, call.site)) if short_name(call).endswith(("r", "tau")) else result


@function("scipy", "zscore rankdata winsorize boxcox yeojohnson")
def _standardised(call: Call) -> Value:
    name = short_name(call)
    return METHODS["zscore"](as_table(call, call.arg(0)), call.like(name, []))


@function("scipy", "percentileofscore")
def _percentile_of(call: Call) -> Value:
    return combine([motion.reduce(call.run, _input(call), "percentileofscore", call.site), call.data(1)])


@function(
    "scipy skopt hyperopt", "minimize minimize_scalar differential_evolution brute fmin least_squares gp_minimize"
)
def _optimised(call: Call) -> Value:
    objective, extra = call.arg(0, "fun", "func", "fn") or UNKNOWN, call.arg(None, "args")
    args = extra.items if isinstance(extra, Seq) else () if extra is None else (extra,)
    scores = as_data(call.apply(objective, Data(flags=Trait.WIDE, lin=call.run.fresh(WIDTH)), *args))
    return best_of(call.run, scores, call.site) if scores.flags & Trait.SCORE else Data(scores.reads, flags=Trait.WIDE)


@function("optuna", "create_study")
def _study(call: Call) -> Value:
    return Study()


@handle(Study)
def _optimise(study: Study, call: Call) -> Value:
    if call.name.startswith("suggest"):
        return Data(lin=call.run.fresh(WIDTH))
    if call.name == "optimize":
        trials, outer = call.option(1, "n_trials"), call.run.variants
        call.run.variants = trials if isinstance(trials, int) else -1
        try:
            scores = as_data(call.apply(call.arg(0, "func") or UNKNOWN, study))
        finally:
            call.run.variants = outer
        call.run.change(study, data=best_of(call.run, scores, call.site))
    return UNKNOWN


@package("scipy statsmodels arch pykalman hmmlearn")
def _other(call: Call) -> Value:
    name = short_name(call)
    if name in ("RollingOLS", "RollingWLS", "RecursiveLS"):
        return Result(combine(call.operands()).flagged(Trait.WIDE))
    if name[:1].isupper() or name in ("arch_model", "ols", "logit", "wls", "glm"):
        return learners.estimator(call)
    if name == "add_constant":
        return call.arg(0) or UNKNOWN
    if name not in CAUSAL and ".special." not in call.name and ".linalg." not in call.name:
        return unlisted(call)
    return combine(call.operands()).flagged(Trait.SIGNAL if name in ("cdf", "expit") else Trait.NONE)


def indicator(call: Call, name: str, inputs: list[Data]) -> Value:
    """Indicators look back, but for the few that are drawn against an earlier bar."""
    data = motion.window(call.run, combine(inputs), None, call.site).flagged(Trait.TIMED, Trait.WIDE).but(name="")
    plain, looks_ahead = name.lower(), call.option(None, "lookahead", True) is not False
    centred_at = 2 if call.args and not isinstance(call.args[0], Const) else 1  # The accessor takes no prices.
    if plain in WHOLE_SERIES:
        return motion.whole(
            data, call.cause(Hazard.TWO_SIDED, say("`{name}` is fitted to the whole series", name=name))
        )
    offset = number(call.arg(None, "offset"))
    if offset is not None and offset.sign() == -1:
        return motion.shift(data, offset, call.site)
    if plain == "dpo" and "pandas_ta" in call.name and looks_ahead and call.option(centred_at, "centered", True):
        return motion.reach(
            data, GAP, call.cause(Hazard.TWO_SIDED, say("`dpo` is centred unless `centered=False` is given"))
        )
    if plain == "zigzag":
        return motion.reach(
            data, GAP, call.cause(Hazard.TWO_SIDED, say("A zigzag marks each turn before the move that confirms it"))
        )
    if plain == "ichimoku" and looks_ahead and call.option(None, "include_chikou", True):
        span = call.arg(4, "kijun", "base_line_periods") or Const(26)
        cause = call.cause(Hazard.NEGATIVE_SHIFT, say("Ichimoku's lagging span is a later bar's close"))
        lagging = motion.reach(data, call.run.size(span), cause)
        lines = Frame(dict.fromkeys((f"ICS_{key_of(span)}", "chikou_span", "CHIKOU"), lagging), data, data.rows)
        return Seq.of((lines, UNKNOWN)) if "pandas_ta" in call.name else lines
    if plain in ("roc", "rocp", "percent_return", "log_return"):
        return data.but(kind=Change(ROW - call.run.size(call.arg(1, "length", "timeperiod"))))
    if plain not in TRAILING and not call.name.startswith(ALWAYS_TRAILING):
        return unlisted(call, data)
    return data.flagged(Trait.SIGNAL) if "cross" in plain else data


@package(INDICATOR_PACKAGES)
def _indicator(call: Call) -> Value:
    name = short_name(call)
    inputs = [bars_of(value) for value in call.args[:1]] + call.operands()
    inputs = inputs[:1] + inputs[2:] if call.args and not isinstance(call.args[0], Const) else inputs
    if name.endswith("Parameter"):
        return Data(lin=call.run.fresh(WIDTH), flags=Trait.OPAQUE, name=f"parameter{call.run.new_base()}")
    result = indicator(call, name, inputs)
    return Result(result) if call.name.startswith("ta.") and name[0].isupper() and not name.isupper() else result


def bars_of(value: Value) -> Data:
    """Given a whole frame, an indicator reads only its prices."""
    return (
        column(value, "close")
        if isinstance(value, Frame) and (value.cols or not (value.rest and role_of(value.rest.name.rpartition(".")[2])))
        else as_data(value)
    )


@dataclass(eq=False)
class Indicators(Handle):
    """pandas-ta's `df.ta`."""

    data: Value = field()


@handle(Indicators)
def _accessor(accessor: Indicators, call: Call) -> Value:
    return indicator(call.like("pandas_ta." + call.name, call.args), call.name, [bars_of(accessor.data)])
