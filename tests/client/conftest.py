import pytest
from support.programs import install_python_client


@pytest.fixture(scope="session")
def python_client(tmp_path_factory):
    return install_python_client(tmp_path_factory.mktemp("python"))
