"""Columns and fills that lie in different files. The cases are model-written."""

from pathlib import Path

import pytest

import holdwater

BOOK = '''"""A backtest on stock prices."""
def buy(quote, costs, qty):
    entry_price = quote.select("open").item()
    cost = costs.estimate(entry_price, qty, quote.select("usual").item())
    return entry_price + cost
'''
ENGINE = '''"""A backtest on stock prices."""
import polars as pl
from book import buy
def prepare(quotes):
    return quotes.with_columns(pl.col("volume"){lag}.rolling_mean(20).over("code").alias("usual"))
'''


@pytest.mark.parametrize(("lag", "lines"), [("", [5]), (".shift(1)", [])])
def test_a_figure_that_prices_a_fill_at_the_open_is_found_where_it_is_made(tmp_path, lag, lines):
    (tmp_path / "book.py").write_text(BOOK)
    (tmp_path / "engine.py").write_text(ENGINE.format(lag=lag))
    found = [each for each in holdwater.check_path(tmp_path).findings if each.rule == "LA07"]
    assert [(Path(each.file).name, each.line) for each in found] == [("engine.py", line) for line in lines]
