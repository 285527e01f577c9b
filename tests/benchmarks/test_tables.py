"""The benchmark on tables: its splits, scores and report."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from benchmarks.tables import datasets, features, peers, scores
from benchmarks.tables.__main__ import main
from benchmarks.tables.report import Result, summary


def numbered(rows):
    return datasets.Dataset.of("t", pd.DataFrame({"x": range(rows), "y": range(rows)}), "y", None)


def everyday(rows):
    random = np.random.default_rng(0)
    x, colour = random.normal(size=rows), random.choice(["red", "blue", None], rows)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 99, rows), "D")
    y = x + (colour == "red") + 0.2 * random.normal(size=rows)
    return pd.DataFrame({"x": x, "colour": colour, "day": days, "y": y})


def first_table(printed):
    header, _, *rows = [line[2:-2].split(" | ") for line in printed.split("\n\n")[0].splitlines()]
    return pd.DataFrame(rows, columns=header).set_index("Table")


@pytest.mark.parametrize(("rows", "folds"), [(103, 5), (3000, 2), (5000, 1)])
def test_random_splits_score_no_row_twice_and_none_that_was_fitted(rows, folds):
    splits = datasets.random_splits(numbered(rows), 0)
    assert len(splits) == folds
    assert pd.concat(test.y for _, test in splits).is_unique
    for train, test in splits:
        assert sorted([*train.y, *test.y]) == list(range(rows))
        assert list(train.x.x) == list(train.y) != sorted(train.y)
    assert list(datasets.random_splits(numbered(rows), 1)[0][1].y) != list(splits[0][1].y)


def test_a_forward_split_scores_the_last_fifth():
    ((train, test),) = datasets.forward_splits(numbered(50))
    assert (list(train.y), list(test.y)) == (list(range(40)), list(range(40, 50)))


def test_scores_have_their_known_values():
    y = stats.norm.ppf(np.arange(0.5, 2000) / 2000)
    quantiles = np.tile(stats.norm.ppf(scores.LEVELS), (len(y), 1))
    assert scores.coverage(quantiles, y) == 0.9
    assert scores.crps(quantiles, y) == pytest.approx(1 / math.sqrt(math.pi), rel=0.06)
    assert scores.crps(np.zeros((2, 19)), np.array([3, -1])) == pytest.approx(2)
    probabilities = np.array([[0.5, 0.5], [0.875, 0.125]])
    assert scores.log_loss(probabilities, np.array([0, 1])) == pytest.approx(math.log(4))


def test_the_summary_takes_the_best_peer_and_counts_a_failure_as_not_ahead():
    def result(table, is_classified=False, **losses):
        found = {name: scores.Score(loss, 0, 0, 0) for name, loss in losses.items()}
        return Result(table, is_classified, found)

    results = [
        result("a", gpserve=1, weak=99, strong=10),
        result("b", gpserve=9, weak=10),
        result("c", True, gpserve=0.01, weak=0),
        result("d", weak=1),
    ]
    assert summary(results) == (
        "gpserve is ahead on 2 of 4. The ratios have a geometric mean of 0.965 and a median of "
        "0.900. The worst is 2.000, on c."
    )


def test_the_quantile_forest_finds_a_spread_that_varies():
    random = np.random.default_rng(0)
    spread = random.choice([1, 10], 2000)
    table = pd.DataFrame({"spread": spread, "y": spread * random.normal(size=2000)})
    model = peers.installed(False)["quantile forest"](datasets.Dataset.of("t", table, "y", None))
    found = model.predict(pd.DataFrame({"spread": [1, 10]})) / [[1], [10]]
    np.testing.assert_allclose(found, [stats.norm.ppf(scores.LEVELS)] * 2, atol=0.2)


def test_the_peers_get_dates_text_and_new_categories():
    titles = [f"title number {number}" for number in range(120)]
    train = pd.DataFrame({"day": "1970-01-02", "kind": ["a", None] * 60, "title": titles})
    new = pd.DataFrame({"day": ["1970-02-01T06:00", None], "kind": ["b", "a"], "title": None})
    typed = features.coded(features.for_trees(train)(new))
    assert list(typed.iloc[0, :5]) == [31.25, 2, 6, 6, -1]
    assert typed.shape == (2, 6 + features.TEXT_COMPONENTS)
    assert np.isfinite(features.as_matrix(train)(new)).all()


@pytest.mark.parametrize("in_time_order", [False, True])
def test_debians_tables_load(in_time_order):
    tables = {each.name: each for each in datasets.from_debian(in_time_order)}
    assert len(tables) == (3 if in_time_order else 8)
    assert tables["cigar"].x.year.is_monotonic_increasing == in_time_order


def test_a_folder_is_scored(tmp_path, capsys):
    table = everyday(150)
    table.to_csv(tmp_path / "amounts.csv", index=False)
    (tmp_path / "classify").mkdir()
    grades = np.digitize(table.y, [0, 1])
    grades[0] = 7  # a class of one row
    table.assign(y=grades).to_csv(tmp_path / "classify/grades.csv", index=False)

    assert main([str(tmp_path), "--split", "forward"]) == 0
    printed = capsys.readouterr().out
    amounts, grades = (row for _, row in first_table(printed).iterrows())
    assert float(amounts["Loss"]) < 0.2 and int(amounts["90% intervals cover"][:-1]) > 70
    assert float(grades["Loss"]) < 0.7 and grades["90% intervals cover"] == ""
    assert float(amounts["Over the best peer's"]) < 1 and " of 2. " in printed

    assert main([str(tmp_path), "--only", "amounts", "--option", 'ignore=["x"]']) == 0
    assert float(first_table(capsys.readouterr().out).loc["amounts", "Loss"]) > 0.4


def test_a_refusal_is_reported(tmp_path, capsys):
    everyday(40).to_csv(tmp_path / "t.csv", index=False)
    assert main([str(tmp_path), "--split", "forward", "--option", "weight=absent"]) == 1
    printed = capsys.readouterr().out
    assert "ahead on 0 of 1" in printed and "- gpserve failed on t: " in printed


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        (None, [], "no .csv file"),
        ("", [], "t.csv: No columns"),
        ("x,y\n1,2\n", [], "needs a predictor, and 20 rows"),
        ("x,y\n" + "1,2,3\n" * 30, [], "more cells than its header"),
        ("x,y\n" + "1,2\n1,3\n1,inf\n" * 10, [], "must be finite"),
        ("x,y\n" + "1,2\n1,3\n" * 10, ["--target", "z"], "no column 'z'"),
        ("x,y\n" + "1,2\n1,3\n" * 10, ["--only", "u"], "no table named 'u'"),
    ],
    ids=range(7),
)
def test_a_bad_table_is_an_error(tmp_path, text, words, message):
    if text is not None:
        (tmp_path / "t.csv").write_text(text)
    with pytest.raises(SystemExit, match=message):
        main([str(tmp_path), *words])


def test_a_bad_option_is_an_error(capsys):
    with pytest.raises(SystemExit):
        main(["--option", "effort=heroic"])
    assert "effort must be one of" in capsys.readouterr().err
