"""Stored models of several targets still open, and give the answers that they gave then."""

import json

import pytest
from support.cases import import_file

from e2e.test_golden import leaves
from golden.joint.questions import FOLDER, ask, spreads_of_totals


@pytest.mark.parametrize("name", ["panel", "bounded-regression"])
def test_a_golden_model_of_several_targets_gives_its_answers(server, name):
    import_file(server.api, name, (FOLDER / f"{name}.model").read_bytes())
    then = json.loads((FOLDER / f"{name}.json").read_text())
    expected = pytest.approx(leaves(then["answers"]), rel=2e-3, abs=2e-4)
    assert leaves(ask(server.api, name)) == expected
    assert spreads_of_totals(server.api, name) == pytest.approx(then["totals"], rel=0.1)
