"""Paper or live results, held against the backtest that was audited."""
