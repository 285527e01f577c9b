"""gpserve as one of the methods."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from support import Server

import gpserve

from .datasets import Dataset
from .scores import LEVELS, Model, log_loss

NAME = "gpserve"


class Gpserve:
    def __init__(self, client: gpserve.Client, pid: int, options: dict[str, Any]) -> None:
        self._client, self._options = client, options
        self._clock = ~pid << 3 | 2  # what Linux's clock_getcpuclockid gives

    def cpu_seconds(self) -> float:
        """Of the client and the server together."""
        return time.process_time() + time.clock_gettime(self._clock)

    def fit(self, data: Dataset) -> Model:
        client = self._client
        options = {"task": "classify" if data.classes else "density"} | self._options
        info = client.fit("model", _whole(data), data.y.name, progress=False, **options)

        def probabilities(x: pd.DataFrame) -> np.ndarray:
            names = [f"p_{number}" for number in range(data.classes)]
            return client.predict(info, x).reindex(columns=names, fill_value=0.0).to_numpy()

        def quantiles(x: pd.DataFrame) -> np.ndarray:
            return client.density(info, x, LEVELS.tolist()).filter(regex=r"^q\d+$").to_numpy()

        def claim(test: Dataset) -> float:
            if data.classes:
                return info.held_out_loss - log_loss(probabilities(test.x), test.y.to_numpy())
            return info.held_out_loss + client.density(info, _whole(test), ()).log_density.mean()

        return Model(probabilities if data.classes else quantiles, claim)


@contextlib.contextmanager
def start(options: dict[str, Any]) -> Iterator[Gpserve]:
    """On a server of its own, with one thread as the peers have."""
    with (
        tempfile.TemporaryDirectory() as store,
        Server(store, "--threads", 1) as server,
        gpserve.Client(server.address) as client,
    ):
        yield Gpserve(client, server.process.pid, options)


def _whole(data: Dataset) -> pd.DataFrame:
    return pd.concat([data.x, data.y], axis=1)
