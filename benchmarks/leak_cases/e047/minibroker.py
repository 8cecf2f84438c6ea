import csv


def bars(path):
    with open(path, newline="") as f:
        for row in csv.DictReader(f):
            yield {k: v if k == "date" else float(v) for k, v in row.items()}


class Broker:
    def __init__(self, cash):
        self.cash, self.shares, self.pending = cash, 0, 0

    def fill_pending(self, price):
        self.cash -= (self.pending - self.shares) * price
        self.shares = self.pending
