"""Do forecasts come true more often than chance, and is the chance itself right?"""
