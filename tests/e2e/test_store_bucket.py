"""A bucket that is slow, refuses, loses answers, or is not what it should be."""

import itertools
import threading

import grpc
import pytest
from support import METRICS, failed_start, pb, wait_until
from support.cases import export, fit, import_file, inventory, predict, refused, signs
from support.programs import HTTP
from support.s3 import Response
from support.s3_proxy import HANG_UP, error, is_commit
from support.web import Web

IMPATIENT = {"AWS_MAX_ATTEMPTS": "1"}
BEFORE = {"m": ([1, 2], {"prod": 1})}
# Each change, and what it leaves.
CHANGES = {
    "fit": (lambda api, name: fit(api, name), ([1, 2, 3], {"prod": 1})),
    "alias": (lambda api, name: api.SetAlias(model=name, alias="prod"), ([1, 2], {"prod": 2})),
    "delete": (lambda api, name: api.DeleteModel(model=f"{name}@2"), ([1], {"prod": 1})),
}


def fill(api, name="m"):
    fit(api, name), fit(api, name)
    api.SetAlias(model=f"{name}@1", alias="prod")


@pytest.fixture
def start(start_server, bucket, proxy):
    """Starts servers that reach the bucket through the proxy."""
    return lambda *flags, env=None: start_server(*flags, store=bucket.through(proxy), env=env)


def refusal_to_start(store, *flags):
    return failed_start("--store", store, "--listen", "127.0.0.1:0", *flags, env=store.env)


@pytest.mark.parametrize("header", ["If-Match", "If-None-Match"])
def test_only_a_reader_starts_on_a_server_that_ignores_a_condition(start, bucket, proxy, header):
    fit(start().api)
    proxy.rule = lambda request: request.headers.pop(header.lower(), None) and None
    said = refusal_to_start(bucket.through(proxy))
    assert f"does not honour {header}," in said and "--read-only" in said
    assert bucket.objects("probe") == []
    proxy.seen.clear()
    reader = start("--read-only")
    assert predict(reader.api).model.version == 1
    wait_until(lambda: reader.events("store_checked"))
    assert {request.method for request in proxy.seen} == {"GET"}


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        (error(404, "NoSuchBucket"), "404 NoSuchBucket"),
        (error(403, "AccessDenied"), "403 AccessDenied"),
        (error(301, "PermanentRedirect", **{"x-amz-bucket-region": "far"}), "AWS_REGION=far"),
        (Response(200, b"<html>Welcome</html>"), "not a whole S3 listing"),
        (None, "no store was found"),
    ],
)
def test_a_wrong_place_stops_the_start(bucket, proxy, answer, said):
    proxy.rule = lambda request: answer
    assert said in refusal_to_start(bucket.through(proxy), "--read-only")
    assert len(proxy.seen) <= 2


def is_described(api, model):
    return api.raw.GetModel.future(pb.GetModelRequest(model=model), timeout=1).exception() is None


def test_a_prediction_does_not_wait_for_a_store_that_hangs(start, proxy):
    server = start(*HTTP)
    fill(api := server.api)
    hanging, released = [], threading.Event()
    proxy.rule = lambda request: hanging.append(request) or (released.wait(60) and None)
    try:
        waiting = [api.raw.GetModel.future(pb.GetModelRequest(model=n)) for n in ["m", "m@new"]]
        # Those two, the look for changes, and the check of the store.
        wait_until(lambda: len(hanging) >= 4)
        for _ in range(20):
            assert [predict(api, name).model.version for name in ["m", "m@prod"]] == [2, 1]
        csv = {"Content-Type": "text/csv", "Accept": "application/json"}
        assert Web(server).send("POST", "/v1/PredictProba?model=m", b"x\n1\n", csv).status == 200
        assert not any(call.done() for call in waiting)
        wait_until(lambda: is_described(api, "m@prod"))
    finally:
        released.set()
    assert waiting[0].result().model.version == 2


def test_callers_stay_with_a_loaded_version_until_the_next_can_be_read(
    start, start_server, bucket, proxy
):
    writer, reader = start_server(store=bucket).api, start(env=IMPATIENT)
    fit(writer), predict(reader.api)
    proxy.rule = lambda request: error(503, "SlowDown") if "/m/2-" in request.target else None
    fit(writer)
    wait_until(lambda: reader.events("refresh_failed"))
    assert predict(reader.api).model.version == 1
    proxy.rule = lambda request: None
    wait_until(lambda: predict(reader.api).model.version == 2)


@pytest.mark.parametrize(
    "answer",
    [HANG_UP, error(403, "AccessDenied"), error(404, "NoSuchKey")],
    ids=["down", "forbidden", "emptied"],
)
def test_loaded_models_outlive_their_bucket(start, proxy, answer):
    server = start(*METRICS, env=IMPATIENT)
    fill(api := server.api)
    proxy.rule = lambda request: answer
    server.await_metric("gpserve_store_available", 0)
    proxy.seen.clear()
    assert [predict(api, name).model.version for name in ["m", "m@1", "m@prod"]] == [2, 1, 1]
    assert api.GetModel(model="m@1").model.aliases == ["prod"]
    for call in [
        lambda: predict(api, "absent"),
        lambda: fit(api),
        lambda: export(api),
        lambda: api.SetAlias(model="m", alias="prod"),
        lambda: api.DeleteModel(model="m@2"),
        api.ListModels,
    ]:
        with refused("UNAVAILABLE", "STORE_UNAVAILABLE", str(server.store)):
            call()
    assert not any("absent" in request.target for request in proxy.seen)

    proxy.rule = lambda request: None
    server.await_metric("gpserve_store_available", 1)
    assert inventory(api) == BEFORE
    assert fit(api).version == 3


def test_an_emptied_or_replaced_bucket_is_not_taken_for_the_store(start_server, bucket):
    server = start_server(store=bucket)
    fit(server.api)
    for key in sorted(bucket.objects(), reverse=True):
        bucket.ask("DELETE", key)
    for _ in ["emptied", "replaced"]:
        for call in [lambda: fit(server.api), server.api.ListModels]:
            with refused("UNAVAILABLE", "STORE_UNAVAILABLE"):
                call()
        assert server.api.GetModel(model="m").model.version == 1
        assert inventory(start_server(store=bucket).api) == {}


@pytest.mark.parametrize(
    "answer",
    [
        error(503, "SlowDown"),
        error(500, "InternalError"),
        error(400, "RequestTimeout"),
        error(409, "ConditionalRequestConflict"),
        Response(429),
        Response(200, b"cut", {"Content-Length": 100}),
    ],
    ids=lambda answer: str(answer.status),
)
def test_a_failure_that_may_pass_is_retried(start, proxy, answer):
    server, failed = start(), set()

    def fail_each_once(request):
        if (identity := (request.method, request.target)) in failed:
            return None
        failed.add(identity)
        return answer

    proxy.rule = fail_each_once
    assert fit(server.api).version == 1
    assert len(export(server.api)) > 0
    assert inventory(server.api) == {"m": ([1], {})}
    assert len(failed) >= 5


@pytest.mark.parametrize(
    ("answer", "code", "reason", "attempts"),
    [
        (error(503, "SlowDown"), "UNAVAILABLE", "STORE_UNAVAILABLE", 3),
        (error(403, "AccessDenied"), "INTERNAL", "STORE_FAILED", 1),
        (error(403, "QuotaExceeded"), "RESOURCE_EXHAUSTED", "STORE_FULL", 1),
    ],
    ids=["throttled", "forbidden", "full"],
)
def test_a_refused_write_harms_nothing(start, proxy, answer, code, reason, attempts):
    fill(api := start(env={"AWS_MAX_ATTEMPTS": "3"}).api)
    for part in ["/models/", "/manifests/"]:

        def applies(request, part=part):
            return request.method == "PUT" and part in request.target

        proxy.rule = lambda request: answer if applies(request) else None
        proxy.seen.clear()
        with refused(code, reason):
            fit(api)
        assert sum(map(applies, proxy.seen)) == attempts
        assert inventory(api) == BEFORE
        assert predict(api).model.version == 2


@pytest.mark.parametrize(("change", "after"), CHANGES.values(), ids=CHANGES)
def test_a_change_whose_answer_is_lost_is_made_once(
    start, start_server, bucket, proxy, change, after
):
    api, other = start().api, start_server(store=bucket).api
    fill(api)

    def lose_answer(request):
        assert proxy.forward(request).status == 200
        other.SetAlias(model="m@1", alias="since")
        return HANG_UP

    proxy.once(is_commit, lose_answer)
    change(api, "m")
    assert inventory(other) == {"m": (after[0], after[1] | {"since": 1})}
    assert len(bucket.objects("models/")) == len(after[0])


def test_a_fit_whose_outcome_is_unknown_says_so_and_can_be_retried(start, proxy):
    api = start(env=IMPATIENT).api

    def go_down(request):
        proxy.forward(request)
        proxy.rule = lambda request: HANG_UP if "/manifests/" in request.target else None
        return HANG_UP

    proxy.once(is_commit, go_down)
    with refused("UNAVAILABLE", "STORE_UNAVAILABLE", "may have been made"):
        fit(api, request_id="once")
    proxy.rule = lambda request: None
    assert fit(api, request_id="once").version == predict(api).model.version == 1


def test_a_stale_read_after_a_lost_answer_costs_no_version(start, proxy):
    fit(api := start().api)

    def lose_answer(request):
        proxy.forward(request)
        proxy.rule = lambda request: Response(304) if "if-none-match" in request.headers else None
        return HANG_UP

    proxy.once(is_commit, lose_answer)
    with refused("UNAVAILABLE", "STORE_UNAVAILABLE", "may have been made"):
        fit(api)
    proxy.rule = lambda request: None
    assert predict(api, "m@2").label


def test_a_writer_that_is_overtaken_takes_the_next_number(start, start_server, bucket, proxy):
    api, other = start().api, start_server(store=bucket).api
    for version in [2, 4]:
        proxy.once(is_commit, lambda request: fit(other, rows=signs(30)) and None)
        assert fit(api, rows=signs(40)).version == version
    assert [each.rows for each in other.ListVersions(name="m").versions] == [30, 40, 30, 40]
    assert len(bucket.objects("models/")) == 4


def test_tidying_cannot_take_the_upload_of_a_fit_in_progress(start, start_server, bucket, proxy):
    fit(api := start().api)

    def tidy(request):
        other = start_server(store=bucket)
        wait_until(lambda: other.events("store_checked"))
        left.extend(bucket.objects("models/"))

    left = []
    proxy.once(is_commit, tidy)
    assert fit(api).version == 2
    assert len(left) == 1
    assert predict(start_server(store=bucket).api).model.version == 2


@pytest.mark.parametrize(("change", "after"), CHANGES.values(), ids=CHANGES)
def test_a_kill_at_any_write_leaves_a_whole_state(start, bucket, proxy, change, after):
    server, states = start(), []
    for moment in itertools.count():
        step, is_carried_out = divmod(moment, 2)
        fill(server.api, name := f"m{moment}")
        writes = itertools.count()

        def kill(request, is_carried_out=is_carried_out):
            if is_carried_out:
                proxy.forward(request)
            server.process.kill()
            return HANG_UP

        proxy.once(lambda r, at=step, count=writes: r.method != "GET" and next(count) == at, kill)
        try:
            change(server.api, name)
            break
        except grpc.RpcError as failure:
            assert failure.code() == grpc.StatusCode.UNAVAILABLE
        api = server.restart().api
        states.append(inventory(api)[name])
        assert all(predict(api, f"{name}@{version}").label for version in states[-1][0])
        wait_until(lambda: server.events("store_checked"))
        assert len(bucket.objects(f"models/{name}/")) == len(states[-1][0])
    assert [state for state, _ in itertools.groupby(states)] == [BEFORE["m"], after]


def test_many_names_are_listed_and_followed_page_by_page(start, start_server, bucket, proxy):
    def shorten_pages(request):
        if "list-type" in request.target:
            request.target += "&max-keys=5"

    proxy.rule = shorten_pages
    writer, reader = start_server(store=bucket).api, start("--read-only").api
    fit(writer)
    names = ["m", "m-a", "m.json", *(f"m{number}" for number in range(9))]
    for name in names[1:]:
        import_file(writer, name, export(writer))
    assert list(inventory(reader)) == names
    assert {predict(reader, name).model.version for name in names} == {1}
    proxy.seen.clear()
    fit(writer, "m8")
    wait_until(lambda: predict(reader, "m8").model.version == 2)
    assert any("continuation-token" in request.target for request in proxy.seen)


def test_a_new_request_id_is_sought_in_no_object(start, proxy):
    server = start()
    wait_until(lambda: server.events("store_checked"))
    assert [fit(server.api, request_id=each).version for each in "abc"] == [1, 2, 3]
    assert {each.method for each in proxy.seen if "/models/m/" in each.target} == {"PUT"}


def test_a_large_model_is_read_whole_whether_or_not_ranges_are(start, proxy):
    server = start()
    fit(server.api, rows=signs(6, ("a" * 600_000, "b" * 600_000)))
    file, answer = export(server.api), predict(server.api)
    proxy.rule = lambda request: request.headers.pop("range", None) and None
    assert (export(server.restart().api), predict(server.api)) == (file, answer)
