"""`holdwater web`: the audits and three calculators, in a browser on this machine."""
