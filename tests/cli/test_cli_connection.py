"""What the command line does when servers restart, refuse or freeze."""

import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from recorder import Recorder
from support import BIN, METRICS, pb, run_cli, wait_until
from support.cases import fit, inventory, long_fit
from support.names import NameServer
from support.programs import environment
from support.user import refusal, rows_of, write_csv

Code = grpc.StatusCode
FAULTS = {
    "lost": (Code.UNAVAILABLE, None),
    "overloaded": (Code.RESOURCE_EXHAUSTED, "OVERLOADED"),
    "too large": (Code.RESOURCE_EXHAUSTED, "LIMIT_EXCEEDED"),
}
ROW = ("m", "x=1", "kind=a")
FILE = bytes(range(256)) * 4


class Flaky(Recorder):
    """Takes the whole of each request, and then fails with the next of `faults`, if any is left."""

    def __init__(self):
        self.faults = []
        self.requests = []
        super().__init__()

    def service(self, details):
        name = details.method.rpartition("/")[2]
        if name in ("GetModel", "PredictProba"):
            return super().service(details)
        request = getattr(pb, f"{name}Request")

        def handle(messages, context):
            self.requests.append(list(messages))
            if name == "ExportModel":
                yield from self.export(context)
                return
            self.fail(context)
            stored = {"model": {"name": "m", "version": 1}} if name == "FitStream" else {}
            yield getattr(pb, f"{name}Response")(**stored)

        return grpc.stream_stream_rpc_method_handler(
            handle, request.FromString, lambda reply: reply.SerializeToString()
        )

    def PredictProba(self, request, context):
        self.requests.append([request])
        self.fail(context)
        return super().PredictProba(request, context)

    def export(self, context):
        """Each attempt cuts the file differently, and gets further than the last."""
        size = 100 * len(self.requests) + 1
        yield pb.ExportModelResponse(model={"name": "m", "version": 7}, data=FILE[:size])
        self.fail(context)
        yield pb.ExportModelResponse(data=FILE[size:])

    def fail(self, context):
        if not self.faults:
            return
        code, reason = FAULTS[self.faults.pop(0)]
        if reason:
            status = pb.Status()
            status.details.add(
                type_url="type.googleapis.com/google.rpc.ErrorInfo",
                value=pb.ErrorInfo(reason=reason).SerializeToString(),
            )
            context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
        context.abort(code, "not now")


@pytest.fixture
def flaky():
    server = Flaky()
    yield server
    server.close()


def start_cli(address, *arguments):
    command = [BIN / "gpserve", *map(str, arguments), "--server", address]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(command, text=True, env=environment(None), **pipes)


def piped_table(rows):
    return "x,kind,y\n" + "".join(f"{row},{'k' * 100}{row % 3},{row % 2}\n" for row in range(rows))


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    ("command", "safe"),
    [
        ("predict m -", True),
        ("evaluate m -", True),
        ("fit m - --target y", True),
        ("list", True),
        ("list m", True),
        ("delete m", False),
        ("alias m prod", False),
        ("import m -", False),
    ],
)
def test_a_call_is_repeated_only_if_that_is_safe_and_may_help(flaky, command, safe, fault):
    flaky.faults = [fault]
    result = flaky.cli(*command.split(), input=piped_table(3), check=False)
    repeated = fault == "overloaded" or (fault == "lost" and safe)
    assert flaky.requests == flaky.requests[:1] * (1 + repeated)
    assert (result.returncode == 0) == repeated, result.stderr


def test_a_request_of_any_size_is_repeated_more_than_five_times(flaky):
    flaky.faults = ["lost", "overloaded"] * 3
    result = flaky.cli("predict", "m", "-", input=piped_table(4000))
    assert flaky.requests[0][0].ByteSize() > 256 << 10
    assert len(rows_of(result)) == 4000
    assert result.stderr.count("trying again") == 1


def test_a_long_pipe_is_sent_again_whole_under_one_id_and_leaves_no_file(flaky, tmp_path):
    flaky.faults = ["lost", "lost"]
    options = {"input": piped_table(120_000), "env": {"TMPDIR": str(tmp_path)}}
    flaky.cli("fit", "m", "-", "--target", "y", **options)
    first, second, third = flaky.requests
    assert sum(message.ByteSize() for message in first) > 10 << 20
    assert first == second == third
    assert list(tmp_path.iterdir()) == []

    flaky.cli("fit", "m", "-", "--target", "y", input=piped_table(3))
    assert "" != first[0].fit.request_id != flaky.requests[-1][0].fit.request_id


def test_without_room_for_a_copy_an_upload_works_but_is_never_repeated_in_part(flaky, tmp_path):
    options = {"input": piped_table(120_000), "env": {"TMPDIR": str(tmp_path / "absent")}}
    flaky.cli("fit", "m", "-", "--target", "y", **options)
    flaky.faults = ["lost"]
    refusal(flaky.cli("fit", "m", "-", "--target", "y", check=False, **options))
    assert len(flaky.requests) == 2


def test_an_export_goes_on_with_the_same_version_where_it_stopped(flaky):
    flaky.faults = ["lost", "lost"]
    assert flaky.cli("export", "m@prod", "-", text=False).stdout == FILE
    assert [request.model for [request] in flaky.requests] == ["m@prod", "m@7", "m@7"]


@pytest.mark.parametrize("limit", ["--retry-seconds=0", "--retry-seconds=0.2", "--timeout=1"])
def test_retries_end(flaky, limit):
    flaky.faults = ["overloaded"] * 15
    refusal(flaky.cli("predict", *ROW, limit, check=False))
    assert flaky.faults
    assert limit != "--retry-seconds=0" or len(flaky.requests) == 1


def test_calls_are_shared_among_replicas(recorder, flaky):
    both = f"ipv4:{recorder.address},{flaky.address}"
    run_cli("predict", "m", "-", "--server", both, input=piped_table(40_000))
    assert recorder.predictions and flaky.predictions


def test_a_command_waits_for_a_server_that_is_starting(server):
    server.stop()
    with start_cli(server.address, "list", "--retry-seconds", 60) as child:
        server.start()
        assert child.communicate(timeout=60)[1] == "" and child.returncode == 0


def test_a_prediction_outlives_the_replacement_of_every_replica(start_server):
    old = start_server()
    fit(old.api)
    port = old.address.rpartition(":")[2]
    rows = "0.5\n" * 400_000
    with NameServer("127.0.0.1") as names, ThreadPoolExecutor() as pool:
        child = start_cli(names.target(port), "predict", "m", "-")
        answers = pool.submit(child.stdout.read)
        child.stdin.write("x\n" + rows)  # This is more than a pipe and a read hold.
        wait_until(lambda: names.questions)
        old.kill()
        old.address = f"127.0.0.2:{port}"
        old.start()
        names.addresses = ["127.0.0.2"]
        child.stdin.write(rows)
        child.stdin.close()
        assert child.wait(timeout=120) == 0, child.stderr.read()
        assert answers.result().count("\nplus,") == 800_000


def slow_fit(server, tmp_path, *flags):
    columns = {column.name: column.numbers or column.text for column in long_fit().table.columns}
    file = write_csv(
        tmp_path / "rows.csv", **{name: cells[:5000] for name, cells in columns.items()}
    )
    child = start_cli(server.address, "fit", "m", file, "--target", "y", "--anchors", 3000, *flags)
    server.await_metric("gpserve_fits_running", 1)
    return child


def test_a_fit_outlives_a_crash_and_makes_one_version(start_server, tmp_path):
    server = start_server(*METRICS)
    with slow_fit(server, tmp_path, "--time-budget", 2) as child:
        server.restart()
        assert "trying again" in child.communicate(timeout=300)[1] and child.returncode == 0
    assert inventory(server.api) == {"m": ([1], {})}


def test_keepalive_ends_the_wait_for_a_frozen_server(start_server, tmp_path):
    server = start_server(*METRICS)
    child = slow_fit(server, tmp_path, "--keepalive", 1, "--retry-seconds", 0)
    server.process.send_signal(signal.SIGSTOP)
    try:
        assert "no server answers" in child.communicate(timeout=60)[1] and child.returncode == 1
    finally:
        child.kill()


@pytest.mark.parametrize(("text", "seed"), [("010", 10), ("09", 9), (2**64 - 1, 2**64 - 1)])
def test_a_count_is_decimal(recorder, text, seed):
    recorder.cli("fit", "m", "-", "--target", "y", "--seed", text, input=piped_table(3))
    assert recorder.fits[0][0].fit.options.seed == seed


@pytest.mark.parametrize("flag", ["--seed=0x10", "--seed=-1", f"--seed={2**64}", "--anchors=5e9"])
def test_anything_else_is_no_count(recorder, flag):
    result = recorder.cli("fit", "m", "-", "--target", "y", flag, input="", check=False)
    assert "not a whole number" in refusal(result)
