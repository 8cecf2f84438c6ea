from bisect import bisect_left


class Timeline:
    """Point-in-time value store."""

    def __init__(self, dates, values):
        self.dates, self.values = list(dates), list(values)

    def at(self, day):
        i = bisect_left(self.dates, day)
        return self.values[min(i, len(self.values) - 1)]
