"""Epochs, updates and early stopping, on Accelerate."""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from torch import nn
from torch.optim import Optimizer
from tqdm.auto import tqdm

from dataset_scripts.corpus import Row

from ..trust.scaling import Targets, fit_temperature
from .options import TrainingOptions
from .progress import Progress, learned_weights, load_progress, save_progress
from .rows.sampling import few_copies
from .task import Task

MAX_GRADIENT_NORM = 1.0
# On a small validation split a barely trained model often looks best by luck. None is kept before this many updates.
MIN_UPDATES = 40
MIN_GAIN = 0.001  # In validation loss. On easy data it goes on falling by less for ever.
SECONDS_BETWEEN_SAVES = 2.0


class Trainee(NamedTuple):
    task: Task
    held_out: list[Row]  # Empty for a model that learns from every row.


def fit(
    trainees: Sequence[Trainee],
    options: TrainingOptions,
    accelerator: Accelerator,
    progress_file: Path | None = None,
    fingerprint: str = "",
) -> Progress:
    """Train the models side by side, and leave each at the epoch that was best on all their held-out rows together.

    All randomness is drawn afresh from (seed, epoch), so a run that resumes from `progress_file` ends bit for bit
    as one that never stopped.
    """
    models = nn.ModuleList(trainee.task.model for trainee in trainees)
    parameters = [parameter for parameter in models.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, options.learning_rate, weight_decay=options.weight_decay, fused=True)
    *wrapped, optimizer = accelerator.prepare(*models, optimizer)
    progress = Progress(fingerprint)
    if progress_file and progress_file.exists():
        progress = load_progress(progress_file, fingerprint, models, optimizer)
        if accelerator.scaler:
            accelerator.scaler.load_state_dict(progress.scaler)

    watched = [Trainee(task, few_copies(held_out)) for task, held_out in trainees if held_out]
    targets = Targets.of([row for trainee in watched for row in trainee.held_out])

    saved_at = -math.inf
    is_main = accelerator.is_main_process
    name = "Resuming" if progress.epoch else "Training"
    with tqdm(desc=name, unit=" epochs", total=options.epochs, initial=progress.epoch, disable=not is_main) as bar:
        while progress.epoch < min(options.epochs, progress.best_epoch + options.patience):
            for trainee, model in zip(trainees, wrapped, strict=True):  # The last one's loss is recorded.
                train_loss, updates = run_epoch(trainee.task, model, optimizer, progress.epoch, options, accelerator)
            loss = _validate_average(models, watched, targets, progress, options.weight_averaging)
            loss = accelerator.reduce(torch.tensor(loss, device=accelerator.device), "mean").item()
            _record_epoch(progress, updates, train_loss, loss)
            accelerator.log(progress.history[-1], step=progress.epoch)
            if progress_file and is_main and time.monotonic() - saved_at >= SECONDS_BETWEEN_SAVES:
                progress.scaler = accelerator.scaler.state_dict() if accelerator.scaler else {}
                save_progress(progress_file, progress, models, optimizer)
                saved_at = time.monotonic()
            bar.set_postfix(progress.history[-1], refresh=False)
            bar.update()

    for model in wrapped:
        accelerator.unwrap_model(model, keep_fp32_wrapper=False)  # From here on, full precision, as in the pipeline.
    accelerator.free_memory()
    models.load_state_dict(progress.best, strict=False)
    models.eval()
    return progress


def _record_epoch(progress: Progress, updates: int, train_loss: float, validation_loss: float) -> None:
    """Count a finished epoch, and keep its averaged weights if they are the best so far."""
    is_best_too_early = progress.updates < MIN_UPDATES
    progress.epoch += 1
    progress.updates += updates
    if not math.isfinite(validation_loss + train_loss):
        raise ValueError(f"the loss is not a number in epoch {progress.epoch}; lower --learning_rate")
    if validation_loss < progress.best_loss - MIN_GAIN or is_best_too_early:
        progress.best_epoch = progress.epoch
        progress.best_loss = validation_loss
        progress.best = progress.averaged
    progress.history.append({"train_loss": train_loss, "validation_loss": validation_loss})


def _validate_average(
    models: nn.Module, watched: list[Trainee], targets: Targets, progress: Progress, averaging: float
) -> float:
    """Add this epoch's weights to the running average, and return the average's loss on validation."""
    latest = learned_weights(models)
    progress.averaged = {key: value.lerp(progress.averaged.get(key, value), averaging) for key, value in latest.items()}
    models.load_state_dict(progress.averaged, strict=False)
    margins = np.concatenate([task.margins(held_out) for task, held_out in watched])
    models.load_state_dict(latest, strict=False)
    # At its best temperature: growing overconfidence, which calibration undoes, is no reason to stop.
    _, loss = fit_temperature(margins, targets)
    return loss


def run_epoch(
    task: Task, model: nn.Module, optimizer: Optimizer, epoch: int, options: TrainingOptions, accelerator: Accelerator
) -> tuple[float, int]:
    """One pass over the rows that the task draws. Returns the mean loss, and the number of updates."""
    rank = accelerator.process_index
    processes = accelerator.num_processes
    steps = options.gradient_accumulation_steps
    order = task.plan_epoch(np.random.default_rng([options.seed, epoch]))
    rng = np.random.default_rng([options.seed, epoch, rank + 1])
    set_seed(int(rng.integers(2**32)))
    model.train()
    total = torch.zeros((), device=accelerator.device)
    rows_per_update = options.batch_size * steps * processes
    updates = np.array_split(order, math.ceil(len(order) / rows_per_update))
    for rows in tqdm(updates, desc="Epoch", unit=" updates", leave=False, delay=5, disable=rank > 0):
        own_batches = np.array_split(rows, steps * processes)[rank::processes]
        for step, batch in enumerate(own_batches, 1):
            gradient_sync = accelerator.no_sync(model) if step < steps else nullcontext()
            with gradient_sync:
                # An empty batch still steps, with no weight, since the other processes wait for it.
                mean_loss = task.loss(model, batch if len(batch) else rows[:1], rng)
                summed_loss = mean_loss * len(batch)
                accelerator.backward(summed_loss * processes / len(rows))
            total += summed_loss.detach()
        accelerator.clip_grad_norm_(model.parameters(), MAX_GRADIENT_NORM)
        optimizer.step()
        optimizer.zero_grad()
    epoch_loss = accelerator.reduce(total, "sum").item() / len(order)
    return epoch_loss, len(updates)
