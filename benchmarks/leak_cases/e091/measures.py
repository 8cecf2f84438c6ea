def rolling_beta(returns, market, window):
    return returns.apply(lambda col: col.rolling(window).cov(market) / market.rolling(window).var())
def annualise(r):
    return r.mean() * 252, r.std() * 252**0.5
