"""Share rows out among the processes of `accelerate launch` or `torchrun`, and bring their results back in order."""

import os
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from itertools import islice
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object

from modeling_shared.pipeline_detector import POSTS_PER_BATCH


class Processes:
    def __init__(self) -> None:
        self.rank, self.count, self.device = 0, 1, None
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            # Without `cpu`, processes launched on a CPU never connect.
            self._state = PartialState(cpu=not torch.accelerator.is_available(), timeout=timedelta(days=1))
            self.rank, self.count = self._state.process_index, self._state.num_processes
            self.device = str(self._state.device)

    def from_first(self, value: Any) -> Any:
        return broadcast_object_list([value])[0] if self.count > 1 else value

    def map(self, score: Callable[[Iterable[Any]], Iterator[Any]], rows: Iterable[Any]) -> Iterator[Any]:
        """Every process reads all the rows, and scores every n-th batch. Each must run this to its end."""
        if self.count == 1:
            yield from score(rows)
            return
        own = score(row for number, row in enumerate(rows) if number // POSTS_PER_BATCH % self.count == self.rank)
        while results := gather_object(list(islice(own, POSTS_PER_BATCH))):
            yield from results
        self._state.destroy_process_group()
