def to_window_start(series, span):
    return series.shift(-span)


def to_tradeable(series, span):
    return series.shift(span + 1)
