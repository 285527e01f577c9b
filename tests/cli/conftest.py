import pytest
from recorder import Recorder
from support import Server
from support.user import EXAMPLES


@pytest.fixture
def recorder():
    recorder = Recorder()
    yield recorder
    recorder.close()


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    """A real server with models of the example data. Tests must not change those."""
    with Server(tmp_path_factory.mktemp("examples") / "store") as server:
        server.cli("fit", "crash", EXAMPLES / "mcycle.csv", "--target", "accel")
        server.cli("fit", "galaxies", EXAMPLES / "galaxies.csv", "--target", "velocity")
        server.cli("fit", "penguins", EXAMPLES / "penguins.csv", "--target", "species")
        yield server
