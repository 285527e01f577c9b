"""Every RPC gives the right answer, and the same one after a crash."""

import math

import numpy as np
import pytest
from support import pb, table
from support.cases import ROWS, fit, line, predict, signs


def test_a_classifier_answers_in_the_users_labels(server):
    info = fit(server.api, rows=signs(labels=("007", "sí")))
    assert (info.name, info.version, info.target, info.rows) == ("m", 1, "y", 24)
    assert [(one.label, one.frequency) for one in info.classes] == [("007", 0.5), ("sí", 0.5)]
    assert [(one.name, one.minimum, one.maximum) for one in info.columns] == [("x", -2, 2)]
    assert info.held_out_loss < info.baseline_loss
    assert server.api.GetModel(model="m").model == info

    reply = server.api.PredictProba(model="m", table=table(other=[0, 0], x=[-1.5, 1.5]), band=0.9)
    assert (reply.model.name, reply.model.version) == ("m", 1)
    assert list(reply.label) == ["007", "sí"]
    first, second = reply.classes
    assert np.add(first.probability, second.probability) == pytest.approx([1, 1])
    assert np.exp(first.log_probability) == pytest.approx(list(first.probability))
    assert np.all(np.less(first.low, first.high))
    assert len(first.low) == len(reply.novelty) == 2


def test_a_density_gives_what_is_asked_for_and_no_more(server):
    fit(server.api, rows=line())
    default = server.api.ConditionalDensity(model="m", table=ROWS)
    assert list(default.mean) == pytest.approx([-4.5, 0.3, 4.5], abs=0.4)
    assert [quantile.level for quantile in default.quantiles] == [0.05, 0.5, 0.95]
    assert not default.HasField("at_y")

    median = default.quantiles[1].value
    asked = {"y": median, "anomaly": True, "grid": [0, 1], "samples": 5}
    reply = server.api.ConditionalDensity(model="m", table=ROWS, **asked)
    assert list(reply.at_y.cdf) == pytest.approx([0.5] * 3, abs=1e-3)
    assert np.exp(reply.at_y.log_density) == pytest.approx(list(reply.at_y.density))
    assert min(reply.at_y.anomaly) > 0.3
    assert [list(curve.y) for curve in reply.curves] == [[0, 1]] * 3
    assert [len(row.values) for row in reply.samples] == [5] * 3
    assert not (reply.mean or reply.quantiles or reply.novelty)


def test_samples_follow_the_seed_and_the_place_in_the_stream(server):
    fit(server.api, rows=line())

    def samples(x, **fields):
        reply = server.api.ConditionalDensity(model="m", table=table(x=x), samples=3, **fields)
        return list(reply.samples[-1].values)

    assert samples([1, 1]) == pytest.approx(samples([1], first_row=1), abs=1e-4)
    assert samples([1]) != samples([1], first_row=1)
    assert samples([1]) != samples([1], seed=5)


def test_a_plain_density_needs_no_table(server):
    fit(server.api, rows=table(y=np.random.default_rng(0).normal(10, 1, 100)))
    assert list(server.api.ConditionalDensity(model="m").mean) == pytest.approx([10], abs=0.4)
    assert len(server.api.ConditionalDensity(model="m", y=[9, 10]).at_y.cdf) == 2
    assert len(server.api.ConditionalDensity(model="m", table={"row_count": 4}).mean) == 4


def test_a_regression_gives_its_function_and_suggests_rows(server):
    fit(server.api, rows=line(), options={"task": "TASK_REGRESS"})
    reply = server.api.ConditionalDensity(model="m", table=ROWS, latent=True, function_draws=2)
    assert list(reply.latent_mean) == pytest.approx([-4.5, 0.3, 4.5], abs=0.4)
    assert [len(draw.values) for draw in reply.function_draws] == [3, 3]
    for goal, row in [("GOAL_MINIMIZE", 1), ("GOAL_MAXIMIZE", 3)]:
        chosen = server.api.Suggest(model="m", candidates=ROWS, goal=goal, rule="RULE_UCB")
        assert [suggestion.row for suggestion in chosen.suggestions] == [row]


@pytest.mark.parametrize(
    "options",
    [
        {"ignore": ["id"], "categorical": ["kind"], "periodic": {"hour": 24}, "weight": "w"},
        {"time": "id", "dates": ["id"], "group": "kind", "cycles": [{"column": "id", "period": 7}]},
        {"lower_bound": -20, "upper_bound": 20, "seed": 7, "time_budget_seconds": 100},
        {"kernel": "KERNEL_MATERN32", "length_scale": 2, "amplitude": 3, "anchors": 20},
        {"form": "FORM_COMPACT", "base": "BASE_NORMAL", "base_location": 1, "base_scale": 4},
        {"inputs": "INPUTS_CDF", "hyper": "HYPER_MODE", "inference": "INFERENCE_LAPLACE"},
        {"task": "TASK_REGRESS", "mean": "MEAN_LINEAR"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_the_reply_repeats_the_options_given(server, options):
    rows, count = line(), np.arange(60)
    rows.MergeFrom(table(id=count, kind=count % 3, hour=count % 24, w=1 + count % 2))
    chosen = fit(server.api, rows=rows, options=options).options
    for field, value in pb.FitOptions(**options).ListFields():
        assert getattr(chosen, field.name) == value


def test_a_streamed_fit_equals_a_single_one(server):
    x = np.linspace(-2, 2, 24)
    y = ["plus" if value > 0 else "minus" for value in x]
    head = pb.FitRequest(name="streamed", target="y", table=table(x=x[:5], y=y[:5]))
    parts = [
        pb.FitStreamRequest(fit=head, chunk=table(x=x[5:9], y=y[5:9])),
        pb.FitStreamRequest(),
        pb.FitStreamRequest(chunk=table(y=y[9:], x=x[9:])),
    ]
    *reports, last = server.api.FitStream(iter(parts))
    fractions = [report.progress.fraction for report in reports]
    assert fractions and fractions == sorted(fractions)
    assert last.model.rows == 24
    fit(server.api)
    assert predict(server.api, "streamed").classes == predict(server.api).classes


def test_evaluation_agrees_with_the_predictions_streamed_or_not(server):
    fit(server.api)
    rows = table(x=[-1.5, 0.1, 1.5, 0], y=["minus", "minus", "plus", ""])
    reply = server.api.Evaluate(model="m", table=rows)
    minus, plus = (one.log_probability for one in predict(server.api).classes)
    assert reply.scores.log_loss == pytest.approx(-(minus[0] + minus[1] + plus[2]) / 3, rel=1e-4)
    assert reply.baseline.log_loss == pytest.approx(math.log(2))
    assert (reply.rows, reply.dropped_rows, reply.model.version) == (3, 1, 1)

    parts = [pb.EvaluateStreamRequest(model="m"), *[pb.EvaluateStreamRequest(chunk=rows)] * 2]
    streamed = server.api.EvaluateStream(iter(parts)).evaluation
    assert streamed.rows == 6
    assert streamed.scores.log_loss == pytest.approx(reply.scores.log_loss)


def test_answers_survive_kill_9_to_the_last_bit(server):
    fit(server.api, "classes")
    fit(server.api, "density", line())

    def answers():
        density = server.api.ConditionalDensity(model="density", table=ROWS, samples=4, y=[0] * 3)
        return predict(server.api, "classes"), density, server.api.GetModel(model="density")

    before = answers()
    server.restart()
    assert answers() == before


def test_health_and_reflection(server):
    for service in ["", "gpserve.v1.GpService"]:
        assert server.api.Check(service=service).status == pb.HealthCheckResponse.SERVING
    questions = [
        pb.ServerReflectionRequest(list_services=""),
        pb.ServerReflectionRequest(file_containing_symbol="gpserve.v1.GpService"),
        pb.ServerReflectionRequest(file_containing_symbol="grpc.health.v1.Health"),
        pb.ServerReflectionRequest(file_containing_symbol="google.rpc.ErrorInfo"),
    ]
    listing, *files = server.api.ServerReflectionInfo(iter(questions))
    names = {service.name for service in listing.list_services_response.service}
    assert names >= {"gpserve.v1.GpService", "grpc.health.v1.Health"}
    assert [file.HasField("file_descriptor_response") for file in files] == [True] * 3


def test_the_command_line_fits_and_predicts_across_a_restart(server, tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("x,y\n" + "".join(f"{x},{'no' if x < 10 else 'yes'}\n" for x in range(20)))
    server.cli("fit", "m", file, "--target", "y")
    before = server.cli("predict", "m", file).stdout
    assert before.splitlines()[-1].startswith("yes,")
    assert server.restart().cli("predict", "m", file).stdout == before


def test_an_evaluation_drops_a_last_row_of_sums(server):
    x = [float(row) for row in range(1, 41)]
    y = [3 * value + value * 7 % 5 for value in x]
    fit(server.api, rows=table(x=x, y=y))

    def evaluate(*chunks):
        parts = [pb.EvaluateStreamRequest(model="m", chunk=chunk) for chunk in chunks]
        return server.api.EvaluateStream(iter(parts)).evaluation

    rows, sums = table(x=x, y=y), table(x=[sum(x)], y=[sum(y)])
    for chunks in [rows, sums], [table(x=[*x, sum(x)], y=[*y, sum(y)])]:
        result = evaluate(*chunks)
        assert (result.rows, result.dropped_rows) == (40, 1)
        assert result.scores == evaluate(rows).scores
    amid = evaluate(rows, sums, rows)
    assert (amid.rows, amid.dropped_rows) == (81, 0)

    def compared(*chunks):
        parts = [pb.CompareRequest(first="m", second="m", chunk=chunk) for chunk in chunks]
        return server.api.Compare(iter(parts)).rows

    assert (compared(rows, sums), compared(rows, sums, rows)) == (40, 81)
