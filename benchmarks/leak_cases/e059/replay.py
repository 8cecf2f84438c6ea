class Replay:
    def __init__(self, values):
        self.values = list(values)
        self.cursor = 0

    def has_more(self):
        return self.cursor < len(self.values) - 1

    def pop(self):
        self.cursor += 1
        return self.values[self.cursor - 1]

    def latest(self):
        return self.values[self.cursor]
