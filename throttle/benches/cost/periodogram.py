"""Prints the microseconds that SciPy takes to find the spectral peak of its arguments."""

import sys
import timeit

import numpy as np
from scipy.signal import periodogram


def main() -> None:
    signal = np.array(sys.argv[1:], dtype=np.float32)
    rounds = timeit.repeat(lambda: periodogram(signal)[1].argmax(), number=200, repeat=9)
    print(min(rounds) * 1e6 / 200)


if __name__ == "__main__":
    main()
