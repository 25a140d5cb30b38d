"""Two float32 matrix products and a transposition, tiled in vector registers.

Layers are too small to repay the packing that BLAS does, and here a row's result never depends on
the other rows or on a thread count. Numba's loop vectoriser does not keep a tile in registers, so
the tiles are spelt out with its `intrinsic` API.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, config
from numba.extending import intrinsic

from evoens.kernels import inner_kernel

_WIDE = "+avx512f" in (vars(config)["CPU_FEATURES"] or binding.get_host_cpu_features().flatten())
LANES = 16 if _WIDE else 8
ROW_BLOCK = 32  # batches are padded to a multiple of this
SQUARE = 8  # the side of a transposed tile
TILE_UNITS = 8 if _WIDE else 4  # half of the vector registers hold sums
DOTS_LEFT = LANES // 4

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_FLAGS = ("contract",)


class _Matrix:
    """Emits loads and stores for a 2-D array. Rows past its end repeat the last row."""

    def __init__(self, context: Any, builder: Any, array_type: Any, value: Any) -> None:
        array = context.make_array(array_type)(context, builder, value)
        self.builder, self.data = builder, array.data
        self.shape = cgutils.unpack_tuple(builder, array.shape)
        self.strides = cgutils.unpack_tuple(builder, array.strides)

    def rows(self, first: Any, count: int) -> list[Any]:
        builder = self.builder
        last = builder.sub(self.shape[0], first.type(1))
        rows = [builder.add(first, first.type(step)) for step in range(count)]
        return [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]

    def pointer(self, row: Any, column: Any, item: Any) -> Any:
        builder = self.builder
        offset = builder.add(
            builder.mul(row, self.strides[0]), builder.mul(column, self.strides[1])
        )
        start = builder.bitcast(self.data, ir.IntType(8).as_pointer())
        return builder.bitcast(builder.gep(start, [offset]), item.as_pointer())

    def load(self, row: Any, column: Any, item: Any = _VECTOR) -> Any:
        return self.builder.load(self.pointer(row, column, item), align=4, typ=item)

    def store(self, value: Any, row: Any, column: Any) -> None:
        self.builder.store(value, self.pointer(row, column, value.type), align=4)


def _matrices(context: Any, builder: Any, signature: Any, values: Any, count: int) -> list[_Matrix]:
    return [_Matrix(context, builder, signature.args[i], values[i]) for i in range(count)]


def _shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    order = ir.Constant(ir.VectorType(ir.IntType(32), len(picks)), picks)
    return builder.shuffle_vector(first, second, order)


def _zeroed_sums(builder: Any, count: int) -> list[Any]:
    return [cgutils.alloca_once_value(builder, _VECTOR([0.0] * LANES)) for _ in range(count)]


def _accumulate(builder: Any, sums: list[Any], lefts: list[Any], rights: list[Any]) -> None:
    products = [builder.fmul(left, right, flags=_FLAGS) for left in lefts for right in rights]
    for total, product in zip(sums, products, strict=True):
        builder.store(builder.fadd(builder.load(total), product, flags=_FLAGS), total)


def _add_lanes(builder: Any, vectors: list[Any]) -> Any:
    """One vector whose lane i is the sum of vectors[i]; there are LANES of them."""
    run = LANES
    while len(vectors) > 1:
        run //= 2
        low = [lane for lane in range(2 * LANES) if lane // run % 2 == 0]
        high = [lane + run for lane in low]
        vectors = [
            builder.fadd(_shuffle(builder, a, b, low), _shuffle(builder, a, b, high))
            for a, b in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors[0]


def _product_tile(n_units: int) -> Any:
    @intrinsic
    def tile(typing: Any, out: Any, left: Any, right: Any, unit: Any, start: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            out, left, right = _matrices(context, builder, signature, values, 3)
            unit, start = values[3:]
            units, starts = left.rows(unit, n_units), [start, builder.add(start, start.type(LANES))]
            sums = _zeroed_sums(builder, 2 * n_units)
            with cgutils.for_range(builder, left.shape[1]) as loop:
                scalars = [
                    left.load(u, loop.index, ir.VectorType(ir.FloatType(), 1)) for u in units
                ]
                spread = [_shuffle(builder, scalar, scalar, [0] * LANES) for scalar in scalars]
                _accumulate(builder, sums, spread, [right.load(loop.index, s) for s in starts])
            for index, total in enumerate(sums):
                out.store(builder.load(total), units[index // 2], starts[index % 2])

        return types.void(out, left, right, types.intp, types.intp), emit

    return tile


_full_tile, _narrow_tile = _product_tile(TILE_UNITS), _product_tile(2)


def _dots_tile(n_left: int) -> Any:
    n_right = LANES // n_left

    @intrinsic
    def tile(typing: Any, out: Any, left: Any, right: Any, i: Any, j: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            out, left, right = _matrices(context, builder, signature, values, 3)
            (i, j), length = values[3:], left.shape[1]
            lefts, rights = left.rows(i, n_left), right.rows(j, n_right)
            sums = _zeroed_sums(builder, LANES)
            with cgutils.for_range_slice(builder, i.type(0), length, i.type(LANES)) as (start, _):
                loaded = [left.load(row, start) for row in lefts]
                _accumulate(builder, sums, loaded, [right.load(row, start) for row in rights])
            totals = _add_lanes(builder, [builder.load(total) for total in sums])
            fits = builder.icmp_signed("<=", builder.add(j, j.type(n_right)), right.shape[0])
            lanes = np.arange(LANES).reshape(n_left, n_right).tolist()
            with builder.if_else(fits) as (inside, at_edge):
                with inside:
                    for row, picks in zip(lefts, lanes, strict=True):
                        out.store(_shuffle(builder, totals, totals, picks), row, j)
                with at_edge:
                    for row, picks in zip(lefts, lanes, strict=True):
                        for column, pick in zip(rights, picks, strict=True):
                            out.store(_shuffle(builder, totals, totals, [pick]), row, column)

        return types.void(out, left, right, types.intp, types.intp), emit

    return tile


_block_dots, _row_dots, _column_dots = _dots_tile(DOTS_LEFT), _dots_tile(1), _dots_tile(LANES)


@intrinsic
def transpose_tile(
    typing: Any, out: Any, X: Any, rows: Any, unit: Any, column: Any, start: Any
) -> Any:
    """out[unit + j, start + i] = X[rows[start + i], column + j], for i and j below SQUARE."""
    if X.layout != "C" or X.dtype != types.float32:
        raise TypeError("Encoded rows must be a C-ordered float32 array.")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        out, X = _matrices(context, builder, signature, values, 2)
        rows = context.make_array(signature.args[2])(context, builder, values[2]).data
        unit, column, start = values[3:]
        steps, half = [start.type(step) for step in range(SQUARE)], SQUARE // 2
        picked = [builder.load(builder.gep(rows, [builder.add(start, step)])) for step in steps]
        item = ir.VectorType(ir.FloatType(), SQUARE)
        vectors = [X.load(builder.sext(row, start.type), column, item) for row in picked]
        woven = [lane // 2 + lane % 2 * SQUARE for lane in range(SQUARE)]
        for _ in range(half.bit_length()):  # perfect shuffles
            vectors = [
                _shuffle(builder, a, b, [lane + offset for lane in woven])
                for a, b in zip(vectors[:half], vectors[half:], strict=True)
                for offset in (0, half)
            ]
        for step, vector in zip(steps, vectors, strict=True):
            out.store(vector, builder.add(unit, step), start)

    return types.void(out, X, rows, types.intp, types.intp, types.intp), emit


@inner_kernel
def multiply(out: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """out[:m] = left (m, k) @ right[:k], whose width is at least ROW_BLOCK."""
    n_units = left.shape[0]
    for done in range(0, right.shape[1], 2 * LANES):
        start = min(done, right.shape[1] - 2 * LANES)  # the last tile overlaps the one before
        for unit in range(0, n_units, TILE_UNITS):
            if n_units - unit > 2:
                _full_tile(out, left, right, unit, start)
            else:
                _narrow_tile(out, left, right, unit, start)


@inner_kernel
def row_dots(out: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    """out = left @ right.T, whose common width is a multiple of ROW_BLOCK."""
    n_left, n_right = left.shape[0], right.shape[0]
    if n_right == 1:  # a single output
        for i in range(0, n_left, LANES):
            _column_dots(out, left, right, i, 0)
        return
    for i in range(0, n_left - 1, DOTS_LEFT):
        for j in range(0, n_right, LANES // DOTS_LEFT):
            _block_dots(out, left, right, i, j)
    if n_left % DOTS_LEFT == 1:  # often the biases' row
        for j in range(0, n_right, LANES):
            _row_dots(out, left, right, n_left - 1, j)
