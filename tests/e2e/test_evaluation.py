"""Evaluate's defaults do not flatter a model."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, brier_score_loss
from support import pb, table
from support.cases import fit

RANDOM = np.random.default_rng(0)
AMOUNT = RANDOM.uniform(0, 100, 12_000)
FRAUD = RANDOM.random(12_000) < (AMOUNT / 100) ** 4 / 3


def payments(start, stop):
    rows = slice(start, stop)
    y = np.where(FRAUD[rows], "fraud", "ok").tolist()
    return table(amount=AMOUNT[rows], day=np.arange(12_000)[rows] % 31, y=y)


@pytest.fixture(scope="module")
def api(site):
    fit(site.api, "fraud", payments(0, 600), options={"ignore": ["day"]})
    return site.api


def test_the_rarer_class_is_scored_and_named(api):
    rows = payments(600, 2000)
    chance = api.PredictProba(model="fraud", table=rows).classes[0].probability
    result = api.Evaluate(model="fraud", table=rows)
    assert result.positive == "fraud"
    truth, scores = FRAUD[600:2000], result.scores
    assert scores.average_precision == pytest.approx(average_precision_score(truth, chance))
    assert scores.brier == pytest.approx(brier_score_loss(truth, chance))
    assert sum(each.rows * each.observed for each in scores.calibration) == pytest.approx(
        truth.sum()
    )


def test_a_threshold_is_for_the_same_class_as_in_a_prediction(api):
    rows = payments(600, 2000)
    labels = list(api.PredictProba(model="fraud", table=rows, threshold=0.9).label)
    result = api.Evaluate(model="fraud", table=rows, options={"threshold": 0.9})
    assert result.positive == "ok"
    given = sum(cell.rows for cell in result.scores.confusion if cell.predicted == "ok")
    assert 700 < given == labels.count("ok") < 1400


@pytest.mark.parametrize("rows", [3000, 12_000])
def test_many_numbers_are_cut_into_ranges_however_the_rows_arrive(api, rows):
    def segments(by, step):
        parts = (
            pb.EvaluateStreamRequest(
                model="fraud", chunk=payments(at, at + step), options={"by": by}
            )
            for at in range(0, rows, step)
        )
        return {each.value: each.rows for each in api.EvaluateStream(parts).evaluation.segments}

    names = ["under 20", "20 to under 40", "40 to under 60", "60 to under 80", "80 or more"]
    counts = np.histogram(AMOUNT[:rows], [0, 20, 40, 60, 80, 100])[0]
    for step in [30, rows]:
        assert list(segments("amount", step).items()) == list(zip(names, counts, strict=True))
    assert list(segments("day", rows)) == [str(day) for day in range(31)]


def test_the_scores_of_huge_targets_are_in_their_scale(api):
    def rmse(scale):
        rows = table(x=AMOUNT[:40], y=scale * (AMOUNT[:40] + AMOUNT[40:80]))
        fit(api, "huge", rows)
        return api.Evaluate(model="huge", table=rows).scores.rmse / scale

    assert rmse(1e300) == pytest.approx(rmse(1), rel=0.01)
