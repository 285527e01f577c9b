"""Debian's libraries are the oldest that the client takes. This tries the newest."""

from pathlib import Path

import pytest
from pythons import CURRENT, needs_current, run

HERE = Path(__file__).parent
PARTS = ["client", "engine", "files", "frames", "sklearn", "transport"]


@needs_current
@pytest.mark.parametrize("tests", ["current", *(f"test_python_{part}.py" for part in PARTS)])
def test_with_current_libraries(tests, monkeypatch, tmp_path):
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    printed = run(CURRENT, "-m", "pytest", "-q", "--basetemp", tmp_path / "t", HERE / tests)
    assert "skipped" not in printed.splitlines()[-1]
