class Channel:
    def __init__(self, bars, n):
        self.bars, self.n = bars, n

    def _window(self, column):
        # flipped so that the first rows are not NaN
        return self.bars[column].iloc[::-1].rolling(self.n, min_periods=1)

    def lower(self):
        return self._window("low").min().iloc[::-1]
