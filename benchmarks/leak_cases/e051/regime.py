def variance_ratio(logp, q, window):
    long = logp.diff(q).rolling(window).var()
    short = logp.diff().rolling(window).var()
    return long / (q * short)
