"""Gaussian-process classifiers and densities, for pandas, NumPy and scikit-learn.

client = gpserve.Client()  # or gpserve.local(), which needs no server
client.fit("crash", "mcycle.csv", target="accel")
client.density("crash", {"times": [10, 20, 30]})
"""

import importlib
from types import ModuleType

from . import summary
from .client import Client
from .engine import local, read
from .errors import (
    DeadlineExceeded,
    Error,
    FileWarning,
    FitWarning,
    InvalidInput,
    NotFound,
    Overloaded,
    PermissionDenied,
    Unavailable,
    UnseenCategoryWarning,
)

__version__ = "0.3.0"
__all__ = [
    "Client",
    "DeadlineExceeded",
    "Error",
    "FileWarning",
    "FitWarning",
    "InvalidInput",
    "NotFound",
    "Overloaded",
    "PermissionDenied",
    "Unavailable",
    "UnseenCategoryWarning",
    "local",
    "read",
]

summary.install()


def __getattr__(name: str) -> ModuleType:
    """scikit-learn and Spark are optional and slow to import, so they load on first use."""
    if name in ("sklearn", "spark"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
