from abc import ABC, abstractmethod
class Rule(ABC):
    latency = 1
    @abstractmethod
    def signal(self, bars): ...
    def evaluate(self, bars):
        pos = self.signal(bars).shift(self.latency)
        return pos, (pos * bars.close.pct_change()).sum()
