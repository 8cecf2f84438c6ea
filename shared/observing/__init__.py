"""From the record of a run to the strategy: its decisions, its positions and the series that it reports."""
