"""A client for gpserve that takes and returns pandas or NumPy.

client = gpserve.Client()
client.fit("crash", pandas.read_csv("mcycle.csv"), target="accel")
client.density("crash", {"times": [10, 20, 30]})
"""

from .client import Client

__all__ = ["Client"]
