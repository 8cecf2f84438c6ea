def average(series, n, centred=False):
    if centred:
        return series.rolling(n, center=True).mean()
    return series.rolling(n).mean()
