def run_length(flags):
    breaks = (~flags).cumsum()
    return flags.astype(int).groupby(breaks).cumsum()
