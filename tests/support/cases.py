"""Small generated tables, and the calls that tests make again and again."""

import contextlib
import functools
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest

from .api import error_info, pb, table

ROWS = table(x=[-1.5, 0.1, 1.5])


def signs(rows=24, labels=("minus", "plus")):
    """A classifier's table: y is the sign of x."""
    x = np.linspace(-2, 2, rows)
    return table(x=x, y=[labels[int(value > 0)] for value in x])


def line(rows=60):
    """A density's table: y is 3x plus noise with a standard deviation of 0.3."""
    x = np.linspace(-2, 2, rows)
    return table(x=x, y=3 * x + np.random.default_rng(0).normal(0, 0.3, rows))


@functools.cache
def long_fit():
    """A fit of the model "slow" that takes far longer than any test will wait."""
    random = np.random.default_rng(0)
    x = random.normal(size=(5, 100_000))
    y = np.digitize(np.sin(3 * x).sum(axis=0), [-1, 0, 1]).astype(str)
    columns = {f"x{index}": column.tolist() for index, column in enumerate(x)}
    rows = table(**columns, y=y.tolist())
    return pb.FitRequest(name="slow", target="y", table=rows, options={"anchors": 3000})


def fit(api, name="m", rows=None, **fields):
    return api.Fit(name=name, target="y", table=rows or signs(), **fields).model


def predict(api, model="m"):
    return api.PredictProba(model=model, table=ROWS)


def export(api, model="m"):
    return b"".join(part.data for part in api.ExportModel(model=model))


def import_file(api, name, data, chunk=1 << 20):
    starts = range(0, max(len(data), 1), chunk)
    parts = (pb.ImportModelRequest(name=name, data=data[at : at + chunk]) for at in starts)
    return api.ImportModel(parts).model


def inventory(api):
    """{name: (versions, aliases)}"""
    models = api.ListModels(page_size=1000).models
    return {model.name: (list(model.versions), dict(model.aliases)) for model in models}


def resealed(data, change=lambda file: None):
    """A model file, changed as a pb.ModelFile and then given the right sizes and checksums."""
    file = pb.ModelFile.FromString(data)
    change(file)
    description = pb.ModelFile(description=file.description).SerializeToString()
    parameters = pb.ModelFile(parameters=file.parameters).SerializeToString()
    preamble = file.preamble
    preamble.description_size, preamble.parameters_size = len(description), len(parameters)
    preamble.description_checksum = zlib.crc32(description)
    preamble.parameters_checksum = zlib.crc32(parameters)
    return pb.ModelFile(preamble=preamble).SerializeToString() + description + parameters


@contextlib.contextmanager
def refused(code, reason, *words, **metadata):
    """Expects an error with this code, reason and metadata, and these words in its message."""
    with pytest.raises(grpc.RpcError) as caught:
        yield
    error = caught.value
    assert error.code().name == code, error.details()
    info = error_info(error)
    assert (info.domain, info.reason) == ("gpserve", reason), error.details()
    assert {key: info.metadata[key] for key in metadata} == metadata
    assert [word for word in words if word not in error.details()] == [], error.details()


@contextlib.contextmanager
def load(call, threads=4):
    """Repeats `call` on some threads during a block. Yields the growing list of its results."""
    results, done = [], threading.Event()

    def repeat():
        while not done.is_set():
            results.append(call())

    with ThreadPoolExecutor(threads) as pool:
        workers = [pool.submit(repeat) for _ in range(threads)]
        try:
            yield results
        finally:
            done.set()
            for worker in workers:
                worker.result()
