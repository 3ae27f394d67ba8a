"""A picture encoder in static int8, calibrated on real pictures, by ONNX Runtime or by OpenVINO."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor, nn

Encode = Callable[[Tensor], Tensor]
BATCH_SIZE = 8
MIN_WIDTH = 256


def export(encoder: nn.Module, pixels: Tensor, folder: Path) -> Path:
    path = folder / "encoder.onnx"
    torch.onnx.export(encoder, (pixels[:BATCH_SIZE],), path, input_names=["pixels"], verbose=False)
    return path


def with_onnx_runtime(graph: Path, pixels: Tensor) -> Encode:
    """Only the layers' products with their weights are quantized."""
    import onnx
    from onnxruntime import InferenceSession, SessionOptions
    from onnxruntime.quantization import QuantFormat, QuantType, quantize_static

    model = onnx.load(graph, load_external_data=False).graph
    weights = {tensor.name for tensor in model.initializer if len(tensor.dims) == 2 and min(tensor.dims) >= MIN_WIDTH}
    _patch_embedding, *layers = [
        node.name for node in model.node if node.op_type == "MatMul" and node.input[1] in weights
    ]
    batches = _batches(pixels)
    path = graph.with_name("int8.onnx")
    quantize_static(
        graph,
        path,
        SimpleNamespace(get_next=lambda: next(batches, None)),
        QuantFormat.QOperator,
        nodes_to_quantize=layers,
        per_channel=True,
        reduce_range=True,  # With only AVX2, sums of full-range products saturate.
        activation_type=QuantType.QUInt8,
    )
    options = SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = InferenceSession(path, options)
    return _in_batches(lambda batch: session.run(None, batch)[0])


def with_openvino(graph: Path, pixels: Tensor) -> Encode:
    """With NNCF's recipe for transformers, which first moves the activations' outliers into the weights."""
    os.environ["NNCF_CI"] = "1"  # No telemetry.
    import nncf
    import openvino

    core = openvino.Core()
    calibration = nncf.Dataset(list(_batches(pixels)))
    model = nncf.quantize(core.read_model(graph), calibration, model_type=nncf.ModelType.TRANSFORMER)
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": torch.get_num_threads()}
    compiled = core.compile_model(model, "CPU", settings)
    return _in_batches(lambda batch: compiled(batch)[0])


def _batches(pixels: Tensor) -> Iterator[dict[str, np.ndarray]]:
    """The graph's batch has a fixed size, so the last is filled up."""
    for batch in pixels.split(BATCH_SIZE):
        yield {"pixels": np.resize(batch.numpy(), (BATCH_SIZE, *batch.shape[1:]))}


def _in_batches(run: Callable[[dict[str, np.ndarray]], np.ndarray]) -> Encode:
    return lambda pixels: torch.cat([torch.tensor(run(batch)) for batch in _batches(pixels)])[: len(pixels)]
