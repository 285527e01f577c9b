"""TLS, tokens, roles, and the refusal to be open by accident."""

import grpc
import pytest
from support import METRICS, failed_start, pb, table, wait_until
from support.cases import ROWS, export, fit, import_file, predict, refused, signs

WRITER, READER = "writer-6f1c2a", "reader-93b7e0"
SERVING = pb.HealthCheckResponse.SERVING


@pytest.fixture
def tokens(tmp_path):
    file = tmp_path / "tokens"
    file.write_text(f"# Who may call\n\nwrite {WRITER}\r\npredict  {READER}\nbare-token")
    return file


def tls_flags(pki):
    return "--tls-cert", pki / "server.crt", "--tls-key", pki / "server.key"


def credentials(pki, client=None):
    files = ["ca.crt", *([f"{client}.key", f"{client}.crt"] if client else [])]
    return grpc.ssl_channel_credentials(*((pki / file).read_bytes() for file in files))


def assert_cannot_connect(api):
    with pytest.raises(grpc.RpcError) as caught:
        api.ListModels()
    assert caught.value.code() == grpc.StatusCode.UNAVAILABLE


def outcomes(api):
    """The status of an empty call to each method of the service."""
    found = {}
    for method in pb.FitRequest.DESCRIPTOR.file.services_by_name["GpService"].methods:
        streams_in = method.name in [
            "FitStream",
            "ReadFile",
            "EvaluateStream",
            "Compare",
            "Total",
            "Drift",
            "Report",
            "Update",
            "Calibrate",
            "Backtest",
            "Monitor",
            "ImportModel",
        ]
        try:
            reply = getattr(api, method.name)(iter([]) if streams_in else None)
            list(reply) if isinstance(reply, grpc.Call) else None
            found[method.name] = "OK"
        except grpc.RpcError as error:
            found[method.name] = error.code().name
    return found


def denied(api):
    return {method for method, code in outcomes(api).items() if code == "PERMISSION_DENIED"}


CHANGES = {
    "Fit",
    "FitStream",
    "Update",
    "Calibrate",
    "Backtest",
    "DeleteModel",
    "SetAlias",
    "ImportModel",
}


def test_every_method_needs_a_token_but_health(start_server, tokens):
    server = start_server("--token-file", tokens)
    for token in [None, "wrong", WRITER[:-1], WRITER + "0", "write", "#"]:
        api = server.connect(token)
        assert set(outcomes(api).values()) == {"UNAUTHENTICATED"}
        assert api.Check().status == SERVING


def test_the_predict_role_cannot_change_or_export(start_server, tokens):
    server = start_server("--token-file", tokens)
    fit(server.connect(WRITER))
    assert predict(server.connect(READER)).model.version == 1
    assert denied(server.connect(READER)) == CHANGES | {"ExportModel", "Monitor"}
    assert denied(server.connect(WRITER)) == denied(server.connect("bare-token")) == set()


def test_a_read_only_server_touches_nothing(start_server):
    writer = start_server()
    fit(writer.api)
    (writer.store / "models/m/.incoming").touch()
    before = {path: path.stat().st_mtime_ns for path in writer.store.rglob("*")}
    reader = start_server("--read-only")
    assert denied(reader.api) == CHANGES
    with refused("PERMISSION_DENIED", "READ_ONLY"):
        import_file(reader.api, "copy", export(reader.api))
    assert predict(reader.api) == predict(writer.api)
    wait_until(lambda: reader.events("store_checked"))
    assert {path: path.stat().st_mtime_ns for path in writer.store.rglob("*")} == before


def test_tls(start_server, pki):
    server = start_server(*tls_flags(pki))
    assert fit(server.connect(credentials=credentials(pki))).version == 1
    assert_cannot_connect(server.api)


def test_mutual_tls_with_a_plain_port_for_health(start_server, pki):
    flags = [*tls_flags(pki), "--tls-client-ca", pki / "ca.crt", "--health-listen", "127.0.0.1:0"]
    server = start_server(*flags)
    assert fit(server.connect(credentials=credentials(pki, "client"))).version == 1
    assert_cannot_connect(server.connect(credentials=credentials(pki)))
    assert_cannot_connect(server.connect(credentials=credentials(pki, "stranger")))
    probe = server.connect(address=server.serving["health"])
    assert probe.Check().status == SERVING
    assert set(outcomes(probe).values()) == {"UNIMPLEMENTED"}


@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "0", "localhost.invalid", "127.0.0.1.invalid"])
def test_it_refuses_to_listen_beyond_loopback_without_authentication(tmp_path, host):
    said = failed_start("--listen", f"{host}:0", "--store", tmp_path / "store")
    assert "--token-file" in said and "--insecure" in said
    assert not (tmp_path / "store").exists()


def test_nothing_weaker_passes_for_authentication(tmp_path, pki):
    wide = ["--listen", "0.0.0.0:0", "--store", tmp_path]
    assert "refusing" in failed_start(*wide, *tls_flags(pki))
    assert "refusing" in failed_start(*wide, "--read-only")
    assert "refusing" in failed_start("--store", tmp_path, "--metrics-listen", "0.0.0.0:0")
    for value in ["0", "false", ""]:
        assert "refusing" in failed_start(*wide, env={"GPSERVE_INSECURE": value})
    assert "--tls-cert" in failed_start(*wide, "--tls-client-ca", pki / "ca.crt")
    (empty := tmp_path / "empty").touch()
    assert "empty" in failed_start(*wide, *tls_flags(pki), "--tls-client-ca", empty)
    assert "cannot read" in failed_start(*wide, env={"GPSERVE_TOKEN_FILE": str(tmp_path / "no")})


@pytest.mark.parametrize("text", ["# none\n", "write \n", "admin s3cret", "s3cret\npredict s3cret"])
def test_a_bad_token_file_stops_the_start_and_is_not_quoted(tmp_path, text):
    (file := tmp_path / "tokens").write_text(text)
    said = failed_start("--store", tmp_path, "--token-file", file)
    assert "--token-file" in said and "s3cret" not in said


def test_either_way_out_of_the_refusal_works(start_server, tokens):
    guarded = start_server("--token-file", tokens, host="0.0.0.0")
    assert guarded.connect(READER).ListModels() == pb.ListModelsResponse()
    assert "in the clear" in guarded.events("insecure")[0]["risk"]
    unguarded = start_server(env={"GPSERVE_INSECURE": "1"}, host="0.0.0.0")
    assert unguarded.api.Check().status == SERVING
    assert "full access" in unguarded.events("insecure")[0]["risk"]


def test_logs_and_metrics_hold_no_data_and_no_token(start_server, tokens):
    server = start_server("--token-file", tokens, "--log-level", "debug", *METRICS)
    api = server.connect(WRITER)
    fit(api, rows=signs(labels=("secret-a", "secret-b")))
    for call in [
        lambda: api.PredictProba(model="m", table=table(x=["secret-c"])),
        lambda: api.PredictProba(model='secret\n{"event":"forged"}', table=ROWS),
        lambda: fit(api, rows=table(x=[1, 2], y=["secret-d"] * 2)),
        lambda: fit(server.connect("secret-token")),
    ]:
        with pytest.raises(grpc.RpcError):
            call()
    assert len(server.events("call_failed")) == 4
    published = server.log() + str(server.metrics())
    assert [word for word in ["secret", "forged", WRITER, READER] if word in published] == []
