"""A model's answers as further columns of a Spark frame."""

import hashlib
import os
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, functions
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from .. import engine, errors
from ..client import Client
from ..questions import Question
from ..rows import Rows
from ..v1 import gpserve_pb2 as pb
from .frames import column, to_pandas

# pandas costs a call as much as some thousands of rows do, so Spark's batches are joined, up to
# so many cells of question and answer, or so many bytes of question.
CELLS_IN_A_CALL = 1_000_000
BYTES_IN_A_CALL = 8_000_000


def transform(
    frame: DataFrame, model: Any, client: Client | None = None, *, prefix: str = "", **keywords: Any
) -> DataFrame:
    """Adds the columns of Client.predict or Client.density, which take the other keywords.

    `model` is a fitted estimator, an exported model as bytes or a Path, or a model of `client`,
    by default Client(). Only its file goes to the executors. `prefix` starts each new name.
    """
    file = _file(model, client)
    name = f"model-{hashlib.sha256(file).hexdigest()[:24]}"

    # A question of no rows finds any fault now, and shows what the answers' columns are.
    with engine.local() as local:
        info = _loaded(local, name, file)
        inputs = _inputs(info, frame.columns)
        empty = _answer(local, info, Rows.empty(inputs), keywords)
    fields = pa.Schema.from_pandas(empty.add_prefix(prefix), preserve_index=False)
    schema = from_arrow_schema(fields, prefer_timestamp_ntz=True)
    _refuse_clashes(frame.columns, schema.names)
    struct = pa.struct(to_arrow_schema(schema))
    most_rows = CELLS_IN_A_CALL // (len(inputs) + len(struct))

    def score(batches: Iterator[tuple[pa.Array, ...]]) -> Iterator[pa.Array]:
        with engine.local() as local:
            info = _loaded(local, name, file)
            earlier_rows = 0
            for table in _gathered(batches, inputs, most_rows):
                answer = _answer(local, info, to_pandas(table), _placed(keywords, earlier_rows))
                earlier_rows += len(table)
                yield from _structs(answer, struct)

    # Were it deterministic, Spark would run it again for each filter on an answer.
    scorer = functions.arrow_udf(score, schema).asNondeterministic()
    answers = f"answers_{uuid.uuid4().hex}"
    arguments = [column(each) for each in inputs] or [functions.lit(0)]  # Spark needs one.
    scored = frame.select("*", scorer(*arguments).alias(answers))
    return scored.select("*", f"{answers}.*").drop(answers)


def _file(model: Any, client: Client | None) -> bytes:
    if isinstance(model, bytes | bytearray):
        return bytes(model)
    if isinstance(model, os.PathLike):
        return Path(model).read_bytes()
    if isinstance(model, str | pb.ModelInfo):
        return (client or Client()).export(model)
    if hasattr(model, "export"):
        return bytes(model.export())
    raise TypeError(
        "model must be a gpserve estimator, a name, a ModelInfo, or an exported model as bytes or "
        f"a Path, not {type(model).__name__}"
    )


def _loaded(local: Client, name: str, file: bytes) -> pb.ModelInfo:
    """The engine outlives a task, and the name is the file's hash, so a worker loads it once."""
    try:
        return local.describe(name)
    except errors.NotFound:
        return local.import_(name, file)


def _inputs(info: pb.ModelInfo, names: list[str]) -> list[str]:
    """The columns that must leave the JVM. A classifier's target would sway the type of `label`."""
    question = Question(info, Rows.empty(names), None)
    if not info.classes:
        question.include_target(needed=False)
    return list(question.tables.columns)


def _gathered(batches: Iterator[Any], names: list[str], most_rows: int) -> Iterator[pa.Table]:
    """Spark gives a tuple of arrays, but a single column as it is."""
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        arrays = list(batch) if isinstance(batch, tuple) else [batch]
        held.append(pa.record_batch(arrays, names or ["unused"]))
        rows, size = rows + len(held[-1]), size + held[-1].nbytes
        if rows >= most_rows or size >= BYTES_IN_A_CALL:
            yield pa.Table.from_batches(held)
            held, rows, size = [], 0, 0
    if held:
        yield pa.Table.from_batches(held)


def _structs(answer: pd.DataFrame, struct: pa.StructType) -> list[pa.Array]:
    """A label comes as a string if the rows have its target as strings, so it needs the cast."""
    columns = [pa.array(values) for _, values in answer.items()]
    table = pa.table(columns, [each.name for each in struct]).cast(pa.schema(struct))
    return [batch.to_struct_array() for batch in table.to_batches()]


def _answer(
    local: Client, info: pb.ModelInfo, rows: Any, keywords: Mapping[str, Any]
) -> pd.DataFrame:
    """Objects become strings, since an empty column of them has no type."""
    ask: Any = local.predict if info.classes else local.density
    answer = ask(info, rows, **keywords)
    texts = [name for name, dtype in answer.dtypes.items() if dtype == np.dtype(object)]
    return answer.astype(dict.fromkeys(texts, "string")) if texts else answer


def _placed(keywords: dict[str, Any], earlier_rows: int) -> dict[str, Any]:
    """A row's own noise follows from its place, so each partition has its own places."""
    if not keywords.get("samples"):
        return keywords
    task = TaskContext.get()
    assert task
    return keywords | {"first_row": task.partitionId() * 10**12 + earlier_rows}


def _refuse_clashes(present: list[str], added: list[str]) -> None:
    taken = {name.lower() for name in present}  # Spark ignores case.
    for name in added:
        if name.lower() in taken:
            message = f"the frame already has a column {name!r}; give the answers a prefix="
            raise errors.invalid_column(name, message)
