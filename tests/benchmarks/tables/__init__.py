"""Scores gpserve beside its peers, on any tables. docs/benchmarking.md is the manual."""

import sys

from support import ROOT

sys.path.insert(0, str(ROOT / "client/python"))  # The checkout's client goes with its server.
