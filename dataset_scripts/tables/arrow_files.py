"""Parquet, and the Arrow files of `Dataset.save_to_disk`."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from datasets import ClassLabel, Features

from .errors import TableError
from .records import Record, TableOptions


def read_arrow(path: Path, options: TableOptions) -> Iterator[Record]:
    try:
        with pa.memory_map(str(path)) as source:
            if path.suffix.lower() == ".arrow":
                batches = pa.ipc.open_stream(source)
                schema = batches.schema
            else:
                file = pq.ParquetFile(source)
                batches = file.iter_batches(batch_size=64)
                schema = file.schema_arrow
            if not options.header_score(schema.names):
                raise options.missing_column(path, schema.names)
            class_names = _class_names(schema)
            rows = (cells for batch in batches for cells in batch.to_pylist())
            for number, cells in enumerate(rows, 1):
                for column, names in class_names.items():
                    cells[column] = names.get(cells[column])
                yield Record(f"{path.name} row {number}", cells)
    except pa.ArrowException as error:
        raise TableError(path, f"is empty, damaged or not {path.suffix[1:]}: {error}") from None


def _class_names(schema: pa.Schema) -> dict[str, dict[int, str]]:
    """For each ClassLabel column, the name of each of its numbers."""
    if b"huggingface" not in (schema.metadata or {}):
        return {}
    features = Features.from_arrow_schema(schema)
    return {
        name: dict(enumerate(feature.names)) for name, feature in features.items() if isinstance(feature, ClassLabel)
    }
