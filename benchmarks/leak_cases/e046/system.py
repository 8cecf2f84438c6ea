def ewmac(price, fast, slow):
    raw = price.ewm(span=fast).mean() - price.ewm(span=slow).mean()
    return raw / price.diff().ewm(span=35, min_periods=10).std()


def to_forecast(raw, average=10, cap=20):
    scalar = average / raw.abs().mean()
    return (raw * scalar).clip(-cap, cap)
