SETTLEMENT_DAYS = 2


def window_change(prices, days):
    """Change over the window, labelled by its first day."""
    return prices.shift(-days) / prices - 1


def settle(frame):
    return frame.shift(SETTLEMENT_DAYS)
