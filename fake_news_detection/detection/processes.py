"""Share rows out among the processes of `accelerate launch` or `torchrun`, and bring their results back in order."""

import os
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from itertools import islice
from typing import TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object

from modeling_shared.pipeline_detector import POSTS_PER_BATCH

Item = TypeVar("Item")
Output = TypeVar("Output")


class Processes:
    """This process's place among those of a launcher. Without a launcher it is the only one."""

    def __init__(self) -> None:
        self.rank = 0
        self.count = 1
        self.device: str | None = None
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            # Without `cpu`, processes launched on a CPU never connect.
            self._state = PartialState(cpu=not torch.accelerator.is_available(), timeout=timedelta(days=1))
            self.rank = self._state.process_index
            self.count = self._state.num_processes
            self.device = str(self._state.device)

    def from_first(self, value: Item) -> Item:
        """The value that the first process gave."""
        if self.count == 1:
            return value
        return broadcast_object_list([value])[0]

    def map(self, score: Callable[[Iterable[Item]], Iterator[Output]], rows: Iterable[Item]) -> Iterator[Output]:
        """The results of all the rows, in order.

        Every process reads all the rows, and scores every n-th batch. Each must run this to its end.
        """
        if self.count == 1:
            yield from score(rows)
            return
        own_results = score(self._own_rows(rows))
        while True:
            own_batch = list(islice(own_results, POSTS_PER_BATCH))
            results = gather_object(own_batch)
            if not results:
                break
            yield from results
        self._state.destroy_process_group()

    def _own_rows(self, rows: Iterable[Item]) -> Iterator[Item]:
        for number, row in enumerate(rows):
            batch_number = number // POSTS_PER_BATCH
            if batch_number % self.count == self.rank:
                yield row
