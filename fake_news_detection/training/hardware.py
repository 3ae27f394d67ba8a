"""The Accelerator, set up for this machine."""

import os
from datetime import timedelta
from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs, InitProcessGroupKwargs

from .options import TrainingOptions


def make_accelerator(options: TrainingOptions) -> Accelerator:
    # Processes wait for one another's encoding, which may take hours.
    process_group = InitProcessGroupKwargs(backend=None, timeout=timedelta(days=1))
    # A batch may lack a view, or a teacher. Every process builds the same buffers, and a graph's are large.
    data_parallel = DistributedDataParallelKwargs(find_unused_parameters=True, broadcast_buffers=False)
    return Accelerator(
        # Without this, processes launched on a CPU never connect, and each trains alone as rank 0.
        cpu=not torch.accelerator.is_available(),
        mixed_precision=choose_precision(options.mixed_precision),
        log_with=options.report_to,
        project_dir=str(Path(options.output_dir, "logs")) if options.report_to else None,
        kwargs_handlers=[data_parallel, process_group],
    )


def choose_precision(wanted: str) -> str:
    if wanted == "auto":  # `accelerate launch` sets this to "no" when it was not told otherwise.
        wanted = os.environ.get("ACCELERATE_MIXED_PRECISION", "no").replace("no", "auto")
    if wanted == "fp16" and not torch.accelerator.is_available():
        raise ValueError("fp16 needs a GPU; on a CPU it would compute in fp32. Use --mixed_precision auto")
    if wanted != "auto":
        return wanted
    if torch.cuda.is_available():
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    # On a CPU bf16 is slower, even with instructions for it: the trained layers are too small to repay the casts.
    return "no"
