"""Epochs, updates and early stopping, on Accelerate."""

import math
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from tqdm.auto import tqdm

from dataset_scripts.copies import copy_units
from dataset_scripts.corpus import Row

from .calibration import Targets, fit_temperature
from .options import TrainingOptions
from .progress import Progress, learned_weights, load_progress, save_progress
from .task import Task, draw_copies

MAX_GRADIENT_NORM = 1.0
VALIDATION_COPIES = 6
# On a small validation split a barely trained model often looks best by luck. None is kept before this many updates.
MIN_UPDATES = 40
MIN_GAIN = 0.001  # In validation loss. On easy data it goes on falling by less for ever.
SECONDS_BETWEEN_SAVES = 2.0


def fit(
    task: Task,
    validation: list[Row],
    options: TrainingOptions,
    accelerator: Accelerator,
    progress_file: Path | None = None,
    fingerprint: str = "",
) -> Progress:
    """Train `task.model`, and leave it with the weights of its best epoch on validation.

    All randomness is drawn afresh from (seed, epoch), so a run that resumes from `progress_file` ends bit for bit
    as one that never stopped.
    """
    parameters = [parameter for parameter in task.model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, options.learning_rate, weight_decay=options.weight_decay, fused=True)
    model, optimizer = accelerator.prepare(task.model, optimizer)
    progress = Progress(fingerprint)
    if progress_file and progress_file.exists():
        progress = load_progress(progress_file, fingerprint, task.model, optimizer)
        if accelerator.scaler:
            accelerator.scaler.load_state_dict(progress.scaler)

    # Copies are weighed as one post, so a few of them tell as much as all.
    watched = draw_copies(copy_units(validation), VALIDATION_COPIES, np.random.default_rng(0), repeat=False)
    validation = [validation[i] for i in watched.tolist()]
    targets = Targets.of(validation)

    saved_at = -math.inf
    hidden = not accelerator.is_main_process
    name = "Resuming" if progress.epoch else "Training"
    with tqdm(desc=name, unit=" epochs", total=options.epochs, initial=progress.epoch, disable=hidden) as bar:
        while progress.epoch < min(options.epochs, progress.best_epoch + options.patience):
            train_loss, updates = run_epoch(task, model, optimizer, progress.epoch, options, accelerator)
            provisional = progress.updates < MIN_UPDATES
            progress.epoch, progress.updates = progress.epoch + 1, progress.updates + updates
            loss = _validate_average(task, validation, targets, progress, options.weight_averaging)
            loss = accelerator.reduce(torch.tensor(loss, device=accelerator.device), "mean").item()
            if not math.isfinite(loss + train_loss):
                raise ValueError(f"the loss is not a number in epoch {progress.epoch}; lower --learning_rate")
            if loss < progress.best_loss - MIN_GAIN or provisional:
                progress.best_epoch, progress.best_loss, progress.best = progress.epoch, loss, progress.averaged
            progress.history.append({"train_loss": train_loss, "validation_loss": loss})
            accelerator.log(progress.history[-1], step=progress.epoch)
            if progress_file and accelerator.is_main_process and time.monotonic() - saved_at >= SECONDS_BETWEEN_SAVES:
                progress.scaler = accelerator.scaler.state_dict() if accelerator.scaler else {}
                save_progress(progress_file, progress, task.model, optimizer)
                saved_at = time.monotonic()
            bar.set_postfix(progress.history[-1], refresh=False)
            bar.update()

    accelerator.unwrap_model(model, keep_fp32_wrapper=False)  # From here on, full precision, as in the pipeline.
    accelerator.free_memory()
    task.model.load_state_dict(progress.best, strict=False)
    task.model.eval()
    return progress


def _validate_average(
    task: Task, validation: list[Row], targets: Targets, progress: Progress, averaging: float
) -> float:
    """Add this epoch's weights to the running average, and return the average's loss on validation."""
    latest = learned_weights(task.model)
    progress.averaged = {key: value.lerp(progress.averaged.get(key, value), averaging) for key, value in latest.items()}
    task.model.load_state_dict(progress.averaged, strict=False)
    margins = task.margins(validation)
    task.model.load_state_dict(latest, strict=False)
    # At its best temperature: growing overconfidence, which calibration undoes, is no reason to stop.
    return fit_temperature(margins, targets)[1]


def run_epoch(
    task: Task, model: Any, optimizer: Any, epoch: int, options: TrainingOptions, accelerator: Accelerator
) -> tuple[float, int]:
    """One pass over the rows that the task draws. Returns the mean loss, and the number of updates."""
    rank, processes, steps = accelerator.process_index, accelerator.num_processes, options.gradient_accumulation_steps
    order = task.plan_epoch(np.random.default_rng([options.seed, epoch]))
    rng = np.random.default_rng([options.seed, epoch, rank + 1])
    set_seed(int(rng.integers(2**32)))
    model.train()
    total = torch.zeros((), device=accelerator.device)
    updates = np.array_split(order, math.ceil(len(order) / (options.batch_size * steps * processes)))
    for rows in tqdm(updates, desc="Epoch", unit=" updates", leave=False, delay=5, disable=rank > 0):
        for step, batch in enumerate(np.array_split(rows, steps * processes)[rank::processes], 1):
            with accelerator.no_sync(model) if step < steps else nullcontext():
                # An empty batch still steps, with no weight, since the other processes wait for it.
                loss = task.loss(model, batch if len(batch) else rows[:1], rng) * len(batch)
                accelerator.backward(loss * processes / len(rows))
            total += loss.detach()
        accelerator.clip_grad_norm_(model.parameters(), MAX_GRADIENT_NORM)
        optimizer.step()
        optimizer.zero_grad()
    return accelerator.reduce(total, "sum").item() / len(order), len(updates)
