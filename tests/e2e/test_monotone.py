"""Monotone effects: one model through the command line, HTTP and Python."""

import sys

import numpy as np
import pandas as pd
import pytest
from support import ROOT
from support.user import numbers, refusal, rows_of
from support.web import assert_refused

sys.path.insert(0, str(ROOT / "client/python"))

import gpserve

CSV = {"Content-Type": "text/csv"}
INCOMES = [-1e6, *np.linspace(0, 150, 60), 1e6]


@pytest.fixture
def loans(tmp_path):
    """The risk falls with the income, but for a bump."""
    random = np.random.default_rng(0)
    income, debt = random.uniform(10, 100, (2, 300))
    risk = (debt - income) / 25 + np.sin(income / 6) + random.normal(size=300)
    outcome = np.where(risk > 0, "default", "repaid")
    frame = pd.DataFrame({"income": income, "debt": debt, "outcome": outcome})
    frame.to_csv(path := tmp_path / "loans.csv", index=False)
    return path


def test_each_interface_fits_the_same_model_and_an_update_keeps_the_directions(site, loans):
    flags = "--target outcome --monotone income=down,debt=up --monotone-label default --updatable"
    summary = site.cli("fit", "typed", loans, *flags.split()).stdout
    assert "debt up, income down, for default" in summary
    query = "target=outcome&monotone=income%3Ddown&monotone=debt%3Dup&monotone_label=default"
    reply = site.web.send("POST", f"/v1/Fit?name=sent&{query}", loans.read_bytes(), CSV)
    assert reply.status == 200, reply.json
    assert reply.json["model"]["options"]["monotone"].keys() == {"income", "debt"}
    with gpserve.Client(site.address) as client:
        directions = {"income": "down", "debt": "up"}
        client.fit("called", loans, "outcome", monotone=directions, monotone_label="default")
    site.cli("update", "typed", loans)

    asked = loans.with_name("asked.csv")
    pd.DataFrame({"income": INCOMES, "debt": 50}).to_csv(asked, index=False)
    risks = {
        model: numbers(rows_of(site.cli("predict", model, asked)), "p_default")
        for model in ["typed@1", "typed@2", "sent", "called"]
    }
    for risk in risks.values():
        assert risk == sorted(risk, reverse=True)
        assert risk[0] > 0.9 > 0.1 > risk[-1]
    assert risks["sent"] == risks["called"] == risks["typed@1"]


def test_each_interface_says_what_is_allowed(site, loans):
    fit = ["fit", "bad", loans, "--target", "outcome", "--monotone"]
    assert "COLUMN=up or COLUMN=down" in refusal(site.cli(*fit, "debt=more", check=False))
    assert '"income", "debt"' in refusal(site.cli(*fit, "wage=up", check=False))
    address = "/v1/Fit?name=bad&target=outcome&monotone=debt%3Dmore"
    reply = site.web.send("POST", address, loans.read_bytes(), CSV)
    assert_refused(reply, 400, "INVALID_ARGUMENT", "up", "down")
    with gpserve.Client(site.address) as client, pytest.raises(ValueError, match="down"):
        client.fit("bad", loans, "outcome", monotone={"debt": "more"})
