"""From a table's numbers to the encoded matrix, and look-ups in a sorted table."""

import numpy as np

from evoens.kernels import inner_kernel, kernel

LINEAR_RANGE = 1.5  # scaled values are compressed by asinh beyond about this many deviations
SCALED, MARK, RAW = range(3)  # what becomes of a number
_BLOCK = 256


@inner_kernel
def _asinh(x: float) -> float:
    """To 1e-9, in operations that vectorise."""
    size = abs(x)
    bits = np.float64(size + np.sqrt(size * size + 1)).view(np.int64)
    power = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a factor from √½ to √2
    factor = np.int64(bits - (power << 52)).view(np.float64)
    z = (factor - 1) / (factor + 1)
    s = z * z
    log = 2 * z * (1 + s * (1 / 3 + s * (1 / 5 + s * (1 / 7 + s * (1 / 9 + s * (1 / 11))))))
    return x if size < 1e-5 else np.copysign(log + power * 0.6931471805599453, x)


@kernel
def write_numbers(
    X: np.ndarray,
    start: int,  # the first column of X to write
    values: np.ndarray,  # float64 (inputs, rows), NaN where missing
    places: np.ndarray,  # per number, its row of `values`
    modes: np.ndarray,
    statistics: np.ndarray,  # (4, numbers): median, scale, lowest and highest value admitted
) -> None:
    done = np.empty(_BLOCK, np.float32)
    for first in range(0, len(X), _BLOCK):
        for number in range(len(places)):
            cells, mode = values[places[number], first : first + _BLOCK], modes[number]
            median, scale = statistics[0, number], statistics[1, number]
            low, high = statistics[2, number], statistics[3, number]
            if mode == SCALED:
                factor = 1 / (scale * LINEAR_RANGE)
                for i in range(len(cells)):
                    cell = median if np.isnan(cells[i]) else cells[i]
                    done[i] = LINEAR_RANGE * _asinh((min(max(cell, low), high) - median) * factor)
            else:
                for i in range(len(cells)):
                    done[i] = np.isnan(cells[i]) if mode == MARK else cells[i] - median
            for i in range(len(cells)):
                X[np.uint32(first + i), np.uint32(start + number)] = done[i]


@kernel
def combine_keys(keys: np.ndarray, X: np.ndarray, columns: np.ndarray, ranges: np.ndarray) -> None:
    """A whole number per row for its cells together. `ranges` is (2, columns): lowest, count."""
    for row in range(len(X)):
        key = 0
        for place in range(len(columns)):
            digit, count = np.floor(X[row, columns[place]]) - ranges[0, place], ranges[1, place]
            key = key * (count + 1) + (np.int64(digit) if 0 <= digit < count else count)
        keys[row] = key


@kernel
def write_found(
    X: np.ndarray, start: int, keys: np.ndarray, known: np.ndarray, table: np.ndarray
) -> None:
    """X[row, start:] gains the row of `table` for each key that is among the sorted `known`."""
    for row in range(len(X) if len(known) else 0):
        low, size = 0, len(known)
        while size > 1:
            low += (known[low + size // 2] <= keys[row]) * (size // 2)
            size -= size // 2
        if known[low] == keys[row]:
            for output in range(table.shape[1]):
                X[row, start + output] += table[low, output]
