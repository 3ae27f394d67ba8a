"""The kernels that Numba compiles for x86 processors.

One file, since Numba's cache is renewed only when the file of a cached function changes.
"""

import math
import threading
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils, codegen
from numba.extending import intrinsic
from numpy import ndarray
from torch import Tensor

LENGTH = 32_000
# A huge input costs the rest of its block some precision.
LONGEST_BLOCK = 192
# Those that Numba compiles for. Its cache is keyed by them, so a cached kernel always has the tile below.
FEATURES = numba.config.CPU_FEATURES or codegen.get_host_cpu_features()
# A tile of the result that fits in the registers, with its operands. AVX-512 has twice as many, twice as wide.
ROWS, COLUMNS, LANES = (8, 32, 16) if "+avx512vnni" in FEATURES else (4, 16, 8)
INTS, FLOATS = ir.VectorType(ir.IntType(32), LANES), ir.VectorType(ir.FloatType(), LANES)

# Numba's simplest thread pool ends the process when two callers enter it at once.
_one_at_a_time = threading.Lock()


def start() -> None:
    """Compile the kernels, or load them from Numba's cache."""
    threads, square = torch.get_num_threads(), torch.ones(COLUMNS, COLUMNS, dtype=torch.float32, device="cpu")
    try:
        tanh_gelu(int16_linear(square, square, square[0]))
    finally:
        torch.set_num_threads(threads)  # The two share OpenMP, whose count Numba resets as it starts.


def fits(weight: Tensor) -> bool:
    return not any(size % COLUMNS for size in weight.shape)


def int16_linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`functional.linear` in 16-bit integers, for fp32 weights that `fits` accepts. For each block of x and of w,

        x . w = round(s x) . round(t w) / (s t),   s = LENGTH / |x|,   t = LENGTH / |w|

    By Cauchy-Schwarz no sum overflows, and the error is less than fp16's. MKL's own int16 product is slow on AMD.
    """
    count, width = x.shape[:-1].numel(), x.shape[-1]
    block, padded = math.gcd(width, LONGEST_BLOCK), count + -count % ROWS
    blocks = (width // block, block)
    integers, out = x.new_empty(padded, *blocks, dtype=torch.int16), x.new_empty(padded, len(weight))
    _run(
        _multiply,
        x.reshape(count, *blocks),
        integers,
        weight.reshape(len(weight), *blocks),
        bias.view(len(weight)),
        out,
    )
    return out[:count].unflatten(0, x.shape[:-1])


def tanh_gelu(x: Tensor) -> Tensor:
    """In one pass over memory."""
    out = x.new_empty(x.numel())
    _run(_gelu, x.flatten(), out)
    return out.view(x.shape)


def _run(kernel: Any, *tensors: Tensor) -> None:
    with _one_at_a_time:
        numba.set_num_threads(min(torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))
        kernel(*(tensor.detach().contiguous().numpy() for tensor in tensors))


@numba.njit(parallel=True, nogil=True, cache=True, fastmath={"contract"}, error_model="numpy")
def _gelu(x: ndarray, out: ndarray) -> None:
    """x / (1 + e^u), u = -sqrt(8 / pi) (x + 0.044715 x^3). Numba's exp is slow, so e^(u / 64) is a series, squared."""
    one, linear, cubic = np.float32(1), np.float32(-math.sqrt(8 / math.pi) / 64), np.float32(0.044715)
    for i in numba.prange(len(x)):
        small, power = min(max(linear * x[i] * (one + cubic * x[i] * x[i]), -one), one), one
        for term in range(4, 0, -1):
            power = one + small * power * np.float32(1 / term)
        for _ in range(6):
            power *= power
        out[i] = x[i] / (one + power)


@numba.njit(parallel=True, nogil=True, cache=True)
def _multiply(x: ndarray, integers: ndarray, weight: ndarray, bias: ndarray, out: ndarray) -> None:
    """The weights are rounded at each call, a panel at a time: that costs little, and no second copy is kept."""
    rows, row_steps = integers.view(np.int32), np.zeros(integers.shape[:2], np.float32)
    for row in numba.prange(len(x)):
        _round(x[row], integers[row], row_steps[row])
    for number in numba.prange(len(weight) // COLUMNS):
        left = np.int64(number) * COLUMNS
        panel, steps = _make_panel(weight[left : left + COLUMNS])
        for top in range(0, len(out), ROWS):
            _write_tile(top, left, (rows, row_steps, panel, steps, bias, out))


@numba.njit(fastmath={"reassoc", "contract"}, error_model="numpy")
def _round(blocks: ndarray, integers: ndarray, steps: ndarray) -> None:
    """Write each block, scaled to LENGTH, into `integers`, and what undoes the scaling into `steps`."""
    for b in range(len(blocks)):
        squares = np.float32(1e-30)
        for k in range(blocks.shape[1]):
            squares += blocks[b, k] * blocks[b, k]
        steps[b] = np.sqrt(squares) / np.float32(LENGTH)
        scale = np.float32(1) / steps[b]
        for k in range(blocks.shape[1]):
            integers[b, k] = np.int32(np.rint(blocks[b, k] * scale))


@numba.njit
def _make_panel(weight: ndarray) -> tuple[ndarray, ndarray]:
    """COLUMNS rows of weights, rounded, paired and put side by side; and their steps."""
    blocks, length = weight.shape[1:]
    integers, steps = np.empty(weight.shape, np.int16), np.empty((blocks, COLUMNS), np.float32)
    for column in range(COLUMNS):
        _round(weight[column], integers[column], steps[:, column])
    pairs, panel = integers.view(np.int32), np.empty((blocks, length // 2, COLUMNS), np.int32)
    for b in range(blocks):
        for k in range(length // 2):
            for column in range(COLUMNS):
                panel[b, k, column] = pairs[column, b, k]
    return panel, steps


@intrinsic
def _write_tile(_: Any, top: Any, left: Any, arrays: Any) -> Any:
    """out[top + r, left + c] = bias[left + c] + the sum over blocks b of

        (rows[top + r, b, :] . panel[b, :, c]) row_steps[top + r, b] steps[b, c]

    where an int32 of `rows` or `panel` is a pair of int16. Spelled out in vectors, since LLVM makes slow code of a
    plain loop. No bounds are checked.
    """
    return numba.void(top, left, arrays), _emit_tile


def _emit_tile(context: Any, code: Any, signature: Any, arguments: Any) -> None:
    top, left, arrays = arguments
    rows, row_steps, panel, steps, bias, out = (
        _Lanes(context, code, *one) for one in zip(signature.args[2], cgutils.unpack_tuple(code, arrays), strict=True)
    )
    index = cgutils.intp_t
    places = [(code.add(top, index(r)), index(c)) for r in range(ROWS) for c in range(0, COLUMNS, LANES)]
    totals = [cgutils.alloca_once_value(code, bias.load(FLOATS, code.add(left, column))) for _, column in places]
    with cgutils.for_range(code, panel.shape[0]) as block:
        sums = [cgutils.alloca_once_value(code, INTS(None)) for _ in places]
        with cgutils.for_range(code, panel.shape[1]) as pair:
            for (row, column), part in zip(places, sums, strict=True):
                inputs = rows.repeat(INTS, row, block.index, pair.index)
                weights = panel.load(INTS, block.index, pair.index, column)
                code.store(code.add(code.load(part), _multiply_pairs(code, inputs, weights)), part)
        for (row, column), part, total in zip(places, sums, totals, strict=True):
            step = code.fmul(row_steps.repeat(FLOATS, row, block.index), steps.load(FLOATS, block.index, column))
            code.store(code.fadd(code.load(total), code.fmul(code.sitofp(code.load(part), FLOATS), step)), total)
    for (row, column), total in zip(places, totals, strict=True):
        out.store(code.load(total), row, code.add(left, column))


def _multiply_pairs(code: Any, one: Any, other: Any) -> Any:
    """The dot product of each lane's two pairs, which LLVM compiles to one instruction (vpmaddwd or vpdpwssd)."""
    narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
    products = code.mul(*(code.sext(code.bitcast(lanes, narrow), wide) for lanes in (one, other)))
    return code.add(*(code.shuffle_vector(products, products, INTS(list(range(i, 2 * LANES, 2)))) for i in (0, 1)))


class _Lanes:
    """Emits the code that reads and writes a vector of an array."""

    def __init__(self, context: Any, code: Any, kind: Any, value: Any) -> None:
        self.context, self.code, self.kind = context, code, kind
        self.array = context.make_array(kind)(context, code, value)
        self.shape = cgutils.unpack_tuple(code, self.array.shape)

    def load(self, vector: Any, *indices: Any) -> Any:
        return self.code.load(self._address(vector, indices), align=4)

    def repeat(self, vector: Any, *indices: Any) -> Any:
        first = self.code.insert_element(vector(None), self.load(vector.element, *indices), cgutils.intp_t(0))
        return self.code.shuffle_vector(first, first, INTS(None))

    def store(self, value: Any, *indices: Any) -> None:
        self.code.store(value, self._address(value.type, indices), align=4)

    def _address(self, vector: Any, indices: Any) -> Any:
        item = cgutils.get_item_pointer(self.context, self.code, self.kind, self.array, indices)
        return self.code.bitcast(item, vector.as_pointer())
