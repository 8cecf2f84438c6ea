def dual_momentum(monthly, months=6, slots=3):
    past = monthly.pct_change(months)
    relative = past.rank(axis=1, ascending=False) <= slots
    return (relative & (past > 0)) / slots
