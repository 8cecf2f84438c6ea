"""The tables that the library modules fill."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from holdwater.servers.code.analyser.domain.run import Call, Run
from holdwater.servers.code.analyser.domain.timing import Site
from holdwater.servers.code.analyser.domain.values import Data, Frame, Handle, Value
from holdwater.servers.code.analyser.domain.words import word_set

Table = Data | Frame
FunctionRule = Callable[[Call], Value]
MethodRule = Callable[[Table, Call], Value]
HandleRule = Callable[[Any, Call], Value]
AttributeRule = Callable[[Run, Any, str, Site], Value | None]
F = TypeVar("F")
K = TypeVar("K")

FUNCTIONS: dict[tuple[str, str], FunctionRule] = {}  # by top-level package and function name
PACKAGES: dict[str, FunctionRule] = {}  # for any other function of a package
METHODS: dict[str, MethodRule] = {}  # of a series, frame or array
HANDLES: dict[type, HandleRule] = {}
HANDLE_ATTRIBUTES: dict[type, AttributeRule] = {}

# Packages whose results never depend on later rows, except as their tables say.
CAUSAL_PACKAGES = word_set(
    """builtins math cmath statistics operator functools itertools collections copy decimal fractions numbers
    typing dataclasses enum datetime dateutil pytz zoneinfo calendar time os sys pathlib io re json csv pickle
    joblib yaml toml tomllib argparse logging warnings tqdm random string textwrap pprint tabulate rich IPython
    abc contextlib heapq bisect numba bottleneck talib finta tulipy stockstats torch tensorflow keras jax
    sklearn cvxpy empyrical quantstats pyfolio ffn alphalens concurrent multiprocessing glob types asyncio
    threading hashlib base64 loguru structlog"""
)
CHART_PACKAGES = word_set("matplotlib seaborn plotly bokeh mplfinance altair pylab streamlit pyecharts")
KNOWN_PACKAGES = word_set("pandas numpy polars scipy sklearn statsmodels talib backtrader backtesting vectorbt")
KNOWN_PACKAGES |= {"torch", "keras", "tensorflow", "matplotlib", "math", "typing", "datetime", "time", "random", "json"}
# What `from package import *` brings, beyond the functions in the tables.
STAR_NAMES = {
    "numpy": re.compile("nan|inf|pi"),
    "scipy": re.compile("butter|lfilter|sosfilt|norm"),
    "sklearn": re.compile(r"[A-Z][a-z]+[A-Z]\w*|Ridge|Lasso|Pipeline|PCA|SV[CR]|KFold|make_\w+|\w+_(score|error|loss)"),
    "talib": re.compile("[A-Z]{2}[A-Z0-9_]*"),
    "backtesting": re.compile("Strategy|crossover"),
}


def exports(module: str, name: str) -> bool:
    """Whether a star import of this module brings a name that the tables know."""
    top = module.partition(".")[0]
    if (top, name) in FUNCTIONS or (top == "numpy" and name in METHODS):
        return True
    return top in STAR_NAMES and bool(STAR_NAMES[top].fullmatch(name))


def function(packages: str, names: str) -> Callable[[FunctionRule], FunctionRule]:
    def register(rule: FunctionRule) -> FunctionRule:
        FUNCTIONS.update({(package, name): rule for package in packages.split() for name in names.split()})
        return rule

    return register


def _registering(table: dict[K, F], keys: Iterable[K]) -> Callable[[F], F]:
    def register(rule: F) -> F:
        table.update(dict.fromkeys(keys, rule))
        return rule

    return register


def package(names: str) -> Callable[[FunctionRule], FunctionRule]:
    return _registering(PACKAGES, names.split())


def method(names: str) -> Callable[[MethodRule], MethodRule]:
    return _registering(METHODS, names.split())


def handle(*types: type[Handle]) -> Callable[[HandleRule], HandleRule]:
    return _registering(HANDLES, types)


def handle_attribute(*types: type[Handle]) -> Callable[[AttributeRule], AttributeRule]:
    return _registering(HANDLE_ATTRIBUTES, types)


def short_name(call: Call) -> str:
    return call.name.rpartition(".")[2]
