"""What each library's functions do to time, as tables of transfer functions."""
