class Running:
    n = 0
    mean = m2 = 0.0

    def add(self, x):
        self.n += 1
        d = x - self.mean
        self.mean += d / self.n
        self.m2 += d * (x - self.mean)

    def z(self, x):
        return 0.0 if self.n < 20 else (x - self.mean) / (self.m2 / self.n) ** 0.5
