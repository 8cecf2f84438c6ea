import numpy as np


def keep_slow(x, harmonics):
    spectrum = np.fft.rfft(x)
    spectrum[harmonics:] = 0
    return np.fft.irfft(spectrum, n=len(x))
