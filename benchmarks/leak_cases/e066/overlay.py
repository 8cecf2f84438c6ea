def with_stop(position, returns, limit):
    """Go flat when the daily loss limit is breached."""
    breached = position * returns < -limit
    return position.mask(breached, 0.0)
