"""From a trade log to daily returns, and the checks that only a log allows."""
