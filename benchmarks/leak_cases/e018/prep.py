class Prep:
    def fit(self, X):
        self.lo, self.hi = X.quantile(0.02), X.quantile(0.98)
        self.mu, self.sd = X.mean(), X.std()
        return self
    def transform(self, X):
        return ((X.clip(self.lo, self.hi, axis=1) - self.mu) / self.sd).fillna(0).to_numpy()
