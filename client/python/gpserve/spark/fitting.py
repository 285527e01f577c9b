"""A model for each key of a Spark frame."""

import hashlib
import json
import re
import uuid
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, functions
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructField, StructType

from .. import engine, errors
from ..client import Client
from ..options import fit_options
from ..rows import Rows
from ..tables import take_notation
from .frames import column, numbered, to_pandas

OUTCOME = pa.schema(
    {
        "name": pa.string(),
        "rows": pa.int64(),
        "held_out_loss": pa.float64(),
        "baseline_loss": pa.float64(),
        "warnings": pa.list_(pa.string()),
        "error": pa.string(),
        "model": pa.binary(),
    }
)
STEM = re.compile(r"[A-Za-z0-9][\w.-]{0,39}", re.ASCII)
NOT_IN_A_NAME = re.compile(r"[^\w.-]", re.ASCII)
LONGEST_NAME = 64


def fit_each(
    frame: DataFrame,
    by: str | Sequence[str],
    target: str | Sequence[str],
    *,
    name: str = "model",
    publish: Client | None = None,
    **options: Any,
) -> DataFrame:
    """Fits a model for each key now, and returns a cached frame with a row for each.

    A row has the key, and the model's file or else the `error`. `publish` is a client that stores
    each model as NAME-KEY. Other keywords are those of Client.fit.
    """
    keys, targets = ([each] if isinstance(each, str) else list(each) for each in (by, target))
    _check(frame.columns, keys, targets, name, dict(options))
    if publish is not None and not isinstance(publish, Client):
        raise TypeError(f"publish must be a gpserve.Client, not {type(publish).__name__}")
    if publish:
        publish.models()  # A server out of reach should show before the work.

    fits = _fits(frame, keys, targets, name, options).persist()
    total, failed = fits.select(functions.count("*"), functions.count("error")).collect()[0]
    if publish:
        stored = list(_publish(fits, publish))
        failed += sum(version is None for _, version, _ in stored)
        fits = _with_versions(fits, stored)
    if failed:
        message = f"{failed:,} of {total:,} keys failed; the column 'error' says why"
        warnings.warn(message, errors.FitWarning, stacklevel=2)
    return fits


def model_name(stem: str, key: Sequence[Any]) -> str:
    """STEM-KEY. Where that would be no name, or could be another key's too, it ends in a hash."""
    parts = [None if each is None else str(each) for each in key]
    name = "-".join([stem, *map(str, parts)])
    is_ambiguous = None in parts or any("-" in str(each) for each in parts[:-1])
    if not (is_ambiguous or NOT_IN_A_NAME.search(name) or len(name) > LONGEST_NAME):
        return name
    ending = "-" + hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]
    return NOT_IN_A_NAME.sub("_", name)[: LONGEST_NAME - len(ending)] + ending


def _check(
    columns: list[str], keys: list[str], targets: list[str], stem: str, options: dict[str, Any]
) -> None:
    """What would fail for every key is an error at once."""
    if not keys or len(set(keys)) < len(keys) or set(keys) & set(targets):
        raise ValueError("`by` must name one column or more, each once, and not the target")
    for key in keys:
        if columns.count(key) != 1:
            raise errors.invalid_column(key, f"the frame needs exactly one column named {key!r}")
    if not targets:
        raise ValueError("`target` must name one column or more")
    others = Rows.empty(each for each in columns if each not in keys)
    for target in targets:
        if not others.named(target):
            raise errors.invalid_column(target, f"the frame has no column named {target!r}")
    if not STEM.fullmatch(stem):
        raise ValueError(
            "name must be up to 40 letters, digits, '_', '-' and '.', and start with a letter or "
            f"digit, unlike {stem!r}"
        )
    take_notation(options)
    fit_options(options)


def _fits(
    frame: DataFrame, keys: list[str], targets: list[str], stem: str, options: dict[str, Any]
) -> DataFrame:
    names = frame.columns
    # A shuffle mixes the rows, and a fit may take their order for time.
    travelling = numbered(frame).withColumn("order", functions.monotonically_increasing_id())
    by = [travelling.columns[names.index(key)] for key in keys]
    # As with keep=, a column gives way to an answer of the same name.
    labels = [f"input_{key}" if key.lower() in (*OUTCOME.names, "version") else key for key in keys]
    # It also makes the plan unique, so that Spark never answers from an earlier call's cache.
    scratch = f"fit-{uuid.uuid4().hex}"

    fields = [
        StructField(label, frame.schema[key].dataType)
        for key, label in zip(keys, labels, strict=True)
    ]
    schema = StructType(fields + from_arrow_schema(OUTCOME).fields)
    # Spark gives times in the session's zone, but takes back only UTC.
    types = to_arrow_schema(StructType(fields)).types

    def fit(table: pa.Table) -> pa.Table:
        key = [table[each][:1].cast(kind) for each, kind in zip(by, types, strict=True)]
        rows = table.sort_by("order").drop_columns("order").rename_columns(names).drop_columns(keys)
        outcome = _fit(scratch, rows, targets, options)
        outcome["name"] = model_name(stem, [_value(each) for each in key])
        return pa.table(key + pa.Table.from_pylist([outcome], OUTCOME).columns, names=schema.names)

    return travelling.groupBy(*by).applyInArrow(fit, schema)


def _value(cell: pa.ChunkedArray) -> Any:
    try:
        return cell[0].as_py()
    except OverflowError:  # Python's years are 1 to 9999.
        return cell.cast(pa.string())[0].as_py()


def _fit(
    scratch: str, rows: pa.Table, targets: list[str], options: dict[str, Any]
) -> dict[str, Any]:
    with engine.local() as local, warnings.catch_warnings():
        warnings.simplefilter("ignore", errors.FitWarning)  # They have a column.
        try:
            info = local.fit(scratch, to_pandas(rows), targets, progress=False, **options)
            file = local.export(info)
            local.delete(info)
        except Exception as error:  # Whatever it is, the other keys go on.
            return {"error": str(error) or repr(error)}
    return {
        "rows": info.rows,
        "held_out_loss": info.held_out_loss,
        "baseline_loss": info.baseline_loss,
        "warnings": list(info.warnings),
        "model": file,
    }


Stored = tuple[str, int | None, str | None]  # a name, and its version or else an error


def _publish(fits: DataFrame, client: Client) -> Iterator[Stored]:
    """The driver does it: a task may run twice, and would need the token."""
    refusal = None
    for name, file in fits.where("error is null").select("name", "model").toLocalIterator():
        if refusal:
            yield name, None, refusal
            continue
        try:
            yield name, client.import_(name, bytes(file)).version, None
        except errors.Error as error:
            reason = f"not published: {error}"
            if isinstance(error, errors.Unavailable | errors.PermissionDenied):
                refusal = reason  # The rest would each wait for the same answer.
            yield name, None, reason


def _with_versions(fits: DataFrame, stored: list[Stored]) -> DataFrame:
    versions = fits.sparkSession.createDataFrame(stored, "name string, version long, error string")
    joined = fits.join(functions.broadcast(versions), "name", "left")
    error = functions.coalesce(fits["error"], versions["error"]).alias("error")
    return joined.select(
        *(error if each == "error" else column(each) for each in fits.columns), "version"
    )
