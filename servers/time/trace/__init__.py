"""Reading an agent's research log: what it tried, and when it first saw the holdout."""
