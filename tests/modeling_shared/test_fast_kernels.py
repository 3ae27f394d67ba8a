import multiprocessing
import os
import shutil
import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from transformers import BertConfig, BertModel

from modeling_shared.encoders import int16_choice
from modeling_shared.encoders.fast_kernels import FastKernels
from modeling_shared.encoders.frozen_encoders import _batches_by_length


@pytest.fixture
def avx2(monkeypatch):
    """The compiled kernels, on a processor that says it has only AVX2."""
    pytest.importorskip("numba")
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    return int16_choice.load_kernels()


def operands(rows=70, inputs=384, outputs=256):
    generator = torch.Generator().manual_seed(rows)
    return [torch.randn(shape, generator=generator) for shape in [(rows, inputs), (outputs, inputs), (outputs,)]]


def fast_linear(*tensors):
    with FastKernels():
        return functional.linear(*tensors)


def error(fast, plain):
    """Of the worst row, relative to that row."""
    return ((fast - plain).norm(dim=-1) / plain.norm(dim=-1)).max()


def test_int16_is_within_its_bound_at_any_size_and_scale(avx2):
    @given(st.integers(1, 9), st.integers(1, 50), st.integers(1, 5), st.integers(-8, 8))
    def check(rows, inputs, outputs, power):
        x, weight, bias = operands(rows, avx2.COLUMNS * inputs, avx2.COLUMNS * outputs)
        x, bias = x * 10.0**power, bias * 10.0**power
        assert error(avx2.int16_linear(x, weight, bias), functional.linear(x, weight, bias)) < 5e-4

    check()


def test_int16_does_not_overflow_on_equal_rows_or_one_huge_value(avx2):
    rows = torch.cat([torch.ones(8, 3072), -torch.ones(8, 3072), torch.eye(16, 3072) * 1e4])
    torch.testing.assert_close(avx2.int16_linear(rows, rows, torch.zeros(32)), rows @ rows.T, rtol=5e-4, atol=0)


def test_int16_keeps_zeros_and_does_not_hide_a_nan(avx2):
    x, weight, bias = operands()
    x[0], x[1, 5], x[2, 300] = 0, torch.nan, torch.inf
    result = avx2.int16_linear(x, weight, bias)
    assert torch.equal(result[0], bias) and not result[1:3].isfinite().any() and result[3:].isfinite().all()


def test_int16_takes_strided_batches_and_a_row_ignores_the_others(avx2):
    x, weight, bias = operands()
    batch = x.T.contiguous().T.unflatten(0, (7, 10))
    assert torch.equal(
        avx2.int16_linear(batch, weight.T.contiguous().T, bias)[0], avx2.int16_linear(x[:10], weight, bias)
    )


@torch.no_grad()
def test_an_encoder_takes_int16_and_stays_near_fp32(avx2):
    torch.manual_seed(0)
    encoder = BertModel(BertConfig(vocab_size=50, hidden_size=384, num_hidden_layers=2, intermediate_size=512)).eval()
    tokens = torch.randint(50, (3, 30))
    with FastKernels():
        fast = encoder(tokens).last_hidden_state
    assert 1e-6 < error(fast, encoder(tokens).last_hidden_state) < 2e-4


@pytest.mark.parametrize("sizes", [(63, 384, 256), (70, 128, 256), (70, 390, 256), (70, 384, 260)])
def test_small_and_uneven_layers_stay_in_fp32(avx2, sizes):
    assert torch.equal(fast_linear(*operands(*sizes)), functional.linear(*operands(*sizes)))


@pytest.mark.parametrize(("has_vnni", "rows", "is_int16"), [(True, 128, True), (True, 81, False), (False, 128, False)])
def test_avx512_takes_int16_with_vnni_and_for_more_than_one_picture(avx2, monkeypatch, has_vnni, rows, is_int16):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_vnni": has_vnni})
    assert torch.equal(fast_linear(*operands(rows)), avx2.int16_linear(*operands(rows))) == is_int16


def test_a_wrong_width_is_an_error_and_not_a_stray_read(avx2):
    x, weight, bias = operands()
    with pytest.raises(RuntimeError):
        fast_linear(x[:, :192], weight, bias)


@pytest.mark.parametrize("instructions", ["AVX2", "AVX512"])
def test_gradients_reach_the_inputs(monkeypatch, instructions):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
    x, weight, bias = operands()
    fast_linear(x.requires_grad_(), weight, bias).sum().backward()
    torch.testing.assert_close(x.grad[0], weight.sum(0), rtol=0, atol=1e-3)


@pytest.mark.filterwarnings("ignore")
def test_a_traced_or_compiled_layer_gives_the_same(avx2):
    x, weight, bias = operands()

    def layer(x):
        return functional.linear(x, weight, bias)

    with FastKernels():
        traced, compiled = torch.jit.trace(layer, x, check_trace=False), torch.compile(layer, backend="eager")(x)
    assert torch.equal(traced(2 * x), layer(2 * x)) and error(compiled, layer(x)) < 5e-4


# A new process on a processor with only AVX2, where Numba has not started.
NEW_PROCESS = """
import torch
from concurrent.futures import ThreadPoolExecutor
from {package} import FastKernels

torch.backends.cpu.get_cpu_capability = lambda: "AVX2"
torch.set_num_threads(1)
operands = torch.randn(300, 384), torch.randn(1536, 384), torch.randn(1536)

def is_plain(_):
    with FastKernels():
        fast = torch.nn.functional.linear(*operands)
    return torch.equal(fast, torch.nn.functional.linear(*operands))

print(is_plain(0), set(ThreadPoolExecutor(4).map(is_plain, range(20))), torch.get_num_threads())
"""
ON_THE_PACKAGE = NEW_PROCESS.format(package="modeling_shared.encoders.fast_kernels")


def run_new_process(folder, script, **environment):
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=os.environ | environment, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
    return run


@pytest.mark.parametrize("pool", ["default", "workqueue"])
def test_int16_serves_several_threads_and_leaves_their_number_alone(avx2, pytestconfig, pool):
    run = run_new_process(pytestconfig.rootpath, ON_THE_PACKAGE, NUMBA_NUM_THREADS="3", NUMBA_THREADING_LAYER=pool)
    assert run.stdout == "False {False} 1\n"


NARROW_TILE = """
import torch
from modeling_shared.encoders import int16_kernels

operands = torch.randn(70, 384), torch.randn(48, 384), torch.randn(48)
gaps = int16_kernels.int16_linear(*operands) - torch.nn.functional.linear(*operands)
print(int16_kernels.LANES, bool(gaps.abs().max() < 0.02))
"""


def test_the_narrow_tile_is_right_on_a_processor_that_takes_the_wide_one(avx2, pytestconfig, tmp_path):
    if avx2.LANES == 8:
        pytest.skip("the other tests ran it")
    settings = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma", "NUMBA_CACHE_DIR": str(tmp_path)}
    assert run_new_process(pytestconfig.rootpath, NARROW_TILE, **settings).stdout == "8 True\n"


def test_when_numba_fails_fp32_serves_and_a_warning_says_so(avx2, pytestconfig):
    run = run_new_process(pytestconfig.rootpath, ON_THE_PACKAGE, NUMBA_DISABLE_JIT="1")
    assert run.stdout == "True {True} 1\n" and run.stderr.count("encoding is slower") == 1


def test_a_checkpoints_code_does_without_int16(compact, tmp_path):
    copy = shutil.copytree(compact, tmp_path / "copied")
    assert not any("import numba" in file.read_text(encoding="utf-8") for file in copy.glob("*.py"))
    run = run_new_process(tmp_path, NEW_PROCESS.format(package="copied.modeling_llm_mrd"))
    assert run.stdout == "True {True} 1\n" and "slower" not in run.stderr


def score_in_one_thread():
    torch.set_num_threads(1)  # As a DataLoader's worker does.
    assert error(fast_linear(*operands()), functional.linear(*operands())) < 5e-4


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_worker_survives(avx2):
    fast_linear(*operands())
    worker = multiprocessing.get_context("fork").Process(target=score_in_one_thread, daemon=True)
    worker.start()
    worker.join(60)
    assert worker.exitcode == 0


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("bias", [True, False])
def test_the_onednn_kernel_equals_the_plain_one(bias, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    layer, inputs = torch.nn.Linear(48, 20, bias), torch.randn(3, 48, 7).mT
    with torch.no_grad(), FastKernels():
        fast = layer(inputs)
    torch.testing.assert_close(fast, layer(inputs))


def test_a_torch_without_the_private_onednn_op_uses_the_plain_kernel(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    assert torch.equal(fast_linear(*operands()), functional.linear(*operands()))


def test_the_quick_gelu_equals_the_plain_one():
    inputs = torch.cat([torch.linspace(-12, 12, 1001), torch.tensor([-1e15, 1e15])])
    with FastKernels():
        fast = functional.gelu(inputs, approximate="tanh")
    torch.testing.assert_close(fast, functional.gelu(inputs, approximate="tanh"))


def test_the_compiled_gelu_equals_the_plain_one(avx2):
    inputs = torch.cat([torch.linspace(-30, 30, 256 * 70 - 3), torch.tensor([-1e15, 1e15, torch.nan])]).view(256, 70).T
    with FastKernels():
        fast = functional.gelu(inputs, approximate="tanh")
    torch.testing.assert_close(fast, avx2.tanh_gelu(inputs), rtol=0, atol=0, equal_nan=True)
    torch.testing.assert_close(fast, functional.gelu(inputs, approximate="tanh"), equal_nan=True)


@given(st.lists(st.integers(1, 60), max_size=40))
def test_batches_hold_each_row_once_within_their_budgets(lengths):
    batches = list(_batches_by_length(lengths, 50, 10))
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))
    for sizes in ([lengths[row] for row in batch] for batch in batches):
        assert sizes[0] == max(sizes) and (len(sizes) == 1 or len(sizes) * sizes[0] <= min(50, sum(sizes) + 10))
