"""Limits above real use. A job past one is refused before its memory is taken."""

import mmap
import os

MAX_COLUMNS, MAX_CLASSES, MAX_POPULATION, MAX_FOLDS = 50_000, 1_000, 5_000, 250
MAX_CONTEXT_GROUPS = 32
# Unless `keep_rows`, no stored centre, residual or label stands for fewer training rows than this,
# except the labels of a column that has only a few.
LEAST_ROWS, FEW_LABELS = 5, 32
MEMORY_VARIABLE, DEFAULT_GIGABYTES = "EVOENS_MAX_MEMORY_GB", 32.0
_ARCHIVE = 16
_UNITS, _OTHER_WEIGHTS = 200, 20_000  # of a typical twin: weights per input, and all the rest
_TRAINING_COPIES = 16  # of a twin's weights: Adam's state, the factors, the gradients


def require_at_most(limit: int, count: int, what: str, advice: str) -> None:
    if count > limit:
        raise ValueError(f"evoens takes at most {limit:,} {what}, not {count:,}. {advice}")


def table_bytes(n_rows: int, n_inputs: int, n_outputs: int) -> int:
    """The encoded rows, and the targets with their working copies."""
    return n_rows * (4 * n_inputs + 9 * n_outputs + 64)


def population_bytes(
    size: int, n_folds: int, n_scored: int, n_inputs: int, n_outputs: int, n_threads: int
) -> int:
    """Parents, children and archive with their out-of-fold outputs, and the twins in training."""
    weights = 4 * ((n_inputs + n_outputs) * _UNITS + _OTHER_WEIGHTS)
    member = 2 * n_folds * weights + 8 * n_scored * n_outputs
    training = min(n_threads, size * n_folds) * _TRAINING_COPIES * weights
    return (size * 3 // 2 + _ARCHIVE) * member + training + 4 * n_scored * n_inputs


def require_memory(n_bytes: int, what: str, advice: str) -> None:
    needs = f"{what} would take about {n_bytes / 1e9:,.1f} GB"
    given = os.environ.get(MEMORY_VARIABLE, DEFAULT_GIGABYTES)
    try:
        limit = float(given)
    except ValueError:
        raise ValueError(f"{MEMORY_VARIABLE} must be a number, not {given!r}.") from None
    if n_bytes > limit * 1e9:
        raise ValueError(f"{needs}; the limit is {limit:g} GB ({MEMORY_VARIABLE}). {advice}")
    try:
        mmap.mmap(-1, n_bytes).close()  # reserves addresses, and touches no memory
    except OSError:
        raise ValueError(f"{needs}, more than this process may have. {advice}") from None
