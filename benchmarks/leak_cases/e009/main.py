import pandas as pd


def daily_inflation(path):
    m = pd.read_csv(path, parse_dates=['release_date'], index_col='release_date')
    return m['cpi_yoy'].resample('D').interpolate()


def backtest(close, infl):
    cooling = infl.diff(5) < 0
    return cooling.shift(1, fill_value=False) * close.pct_change()


close = pd.read_csv('data/prices.csv', index_col=0, parse_dates=[0])['close']
infl = daily_inflation('data/macro.csv').reindex(close.index)
r = backtest(close, infl)
print('disinflation trade: %.3f' % r.sum())
