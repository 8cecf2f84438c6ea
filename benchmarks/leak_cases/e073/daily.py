def daily_features(bars):
    eod = bars.groupby('day', as_index=False)['close'].last()
    eod['daily_mom'] = eod['close'].pct_change(2)
    return eod[['day', 'daily_mom']]
