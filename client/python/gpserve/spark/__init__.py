"""Scoring and fitting on Spark's executors, each with its own private engine."""

from .fitting import fit_each
from .scoring import transform

__all__ = ["fit_each", "transform"]
