"""The private engine: who can reach it, and what it leaves behind."""

import contextlib
import os
import signal
import stat
import tempfile
from pathlib import Path

import pytest
from pythons import start
from support import wait_until

FIT = """
    import os, sys, numpy as np, gpserve
    from gpserve.sklearn import Classifier
    X = np.linspace(-2, 2, 40)[:, None]
    y = X[:, 0] > 0
    model = Classifier().fit(X, y)
"""


@pytest.fixture
def scratch():
    """Stands for the system's folder. pytest's own has too long a path for a socket."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


def processes(scratch):
    """{id: program} for the engines and keepers that use this folder."""
    found = {}
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if f"unix:{scratch}/" in (command := file.read_text(errors="replace")):
                found[int(file.parent.name)] = Path(command.partition("\0")[0]).name
    return found


def engines(scratch):
    return [number for number, name in processes(scratch).items() if name == "gpserve-server"]


def await_nothing_left(scratch):
    wait_until(lambda: not processes(scratch) and not list(scratch.glob("gpserve-*")))


def finish(python):
    printed = python.communicate("\n", timeout=200)[0]
    assert python.returncode == 0
    return printed


def test_only_the_user_can_reach_it_and_it_is_gone_when_python_is(scratch):
    ports = dict.fromkeys(["GPSERVE_METRICS_LISTEN", "GPSERVE_HEALTH_LISTEN"], "127.0.0.1:0")
    with start(FIT, "print(model.score(X, y)); input()", TMPDIR=scratch, **ports) as python:
        assert python.stdout.readline() == "1.0\n"
        [folder], [engine] = scratch.iterdir(), engines(scratch)
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        held = {os.readlink(each) for each in Path(f"/proc/{engine}/fd").iterdir()}
        tables = (table.read_text() for table in Path("/proc/net").glob("tcp*"))
        on_tcp = {f"socket:[{row.split()[9]}]" for text in tables for row in text.splitlines()}
        assert not held & on_tcp
        finish(python)
    assert not engines(scratch) and not list(scratch.iterdir())


def test_sigkill_during_a_fit_leaves_nothing_even_beside_a_forked_child(scratch):
    script = """
        if not os.fork():
            input()
            os._exit(0)
        x = np.random.default_rng(0).normal(size=(100_000, 5))
        kill = lambda *_: os.kill(os.getpid(), 9)
        Classifier(anchors=3000, progress=kill).fit(x, np.sin(3 * x).sum(axis=1) > 0)
    """
    with start(FIT, script, TMPDIR=scratch) as python:
        assert python.wait(200) == -signal.SIGKILL
        await_nothing_left(scratch)
        python.communicate("\n")


def test_it_outlives_ctrl_c_and_is_replaced_if_it_dies(scratch):
    script = """
        import signal
        signal.signal(signal.SIGINT, lambda *_: None)
        os.killpg(0, signal.SIGINT)
        print(len(gpserve.local().models()))
        input()
        print(model.score(X, y), Classifier().fit(X, ~y).score(X, y))
    """
    with start(FIT, script, TMPDIR=scratch) as python:
        assert python.stdout.readline() == "1\n"
        [engine] = engines(scratch)
        os.kill(engine, signal.SIGKILL)
        wait_until(lambda: not Path(f"/proc/{engine}/task").exists() or is_zombie(engine))
        assert finish(python) == "1.0 0.0\n"
    await_nothing_left(scratch)


def is_zombie(process):
    with contextlib.suppress(OSError):
        status = Path(f"/proc/{process}/status").read_text()
        return "zombie" in status and "Threads:\t1\n" in status
    return True


def test_threads_forks_and_joblibs_workers_give_the_same_answers(scratch):
    script = """
        import multiprocessing, warnings, joblib
        warnings.simplefilter("ignore", DeprecationWarning)

        def work(_):
            return model.predict_proba(X).tolist(), Classifier().fit(X, y).predict_proba(X).tolist()

        expected, kept = [work(0)] * 4, []  # A notebook keeps tracebacks, and all that they hold.
        for call in gpserve.local().describe, gpserve.local().export:
            try:
                call("absent")
            except gpserve.NotFound as error:
                kept.append(error)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map_async(work, range(4)).get(100) == expected)
        for backend in "threading", "loky":
            print(joblib.Parallel(2, backend)(map(joblib.delayed(work), range(4))) == expected)
        print(work(0) == expected[0], [len(each.versions) for each in gpserve.local().models()])
    """
    with start(FIT, script, TMPDIR=scratch) as python:
        assert finish(python) == "True\nTrue\nTrue\nTrue [1]\n"
    await_nothing_left(scratch)


def test_a_child_forked_beside_anothers_channel_works_or_says_why_not(scratch):
    script = """
        import grpc, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        another_librarys = grpc.insecure_channel(gpserve.engine.running().address)
        another_librarys.unary_unary("/grpc.health.v1.Health/Check")(b"")
        if not os.fork():
            try:
                print(model.score(X, y))
            except RuntimeError as error:
                print(error)
            os._exit(0)
        os.wait()
    """
    with start(FIT, script, TMPDIR=scratch) as python:
        printed = finish(python)
    assert printed == "1.0\n" or "'spawn'" in printed
    await_nothing_left(scratch)


def test_an_engine_that_cannot_start_says_why(scratch):
    script = """
        import gpserve, os
        for change in {"GPSERVE_THREADS": "-1"}, {"PATH": "/absent"}:
            os.environ.update(change)
            try:
                gpserve.local()
            except (RuntimeError, FileNotFoundError) as error:
                print(error)
    """
    with start(script, TMPDIR=scratch) as python:
        refused, absent = finish(python).splitlines()
    assert "--threads must be" in refused and "the wheel that has the engine" in absent
    await_nothing_left(scratch)
