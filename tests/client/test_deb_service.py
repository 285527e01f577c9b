"""What the .deb's scripts ask of systemd, for which stand-ins answer."""

import os
import subprocess

import pytest
from support import BIN

SYSTEMCTL = {
    "running": "exit 0",
    "stopped": 'case "$*" in *is-active*) exit 3 ;; esac',
    "without systemd": "exit 1",
}
# What dpkg runs, in order.
STEPS = {
    "install": ["postinst configure"],
    "upgrade": ["prerm upgrade 2", "postrm upgrade 2", "postinst configure 1"],
    "remove": ["prerm remove", "postrm remove"],
}


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    cpack = ["cpack", "--config", BIN.parent / "CPackConfig.cmake", "-B", folder]
    subprocess.run(cpack, cwd=folder, check=True)
    [deb] = folder.glob("gpserve_*.deb")
    subprocess.run(["dpkg-deb", "--control", deb, folder / "control"], check=True)
    return folder / "control"


@pytest.mark.parametrize(
    ("change", "state", "action"),
    [
        ("install", "stopped", None),
        ("upgrade", "running", "restart"),
        ("upgrade", "stopped", None),
        ("remove", "running", "stop"),
        *((change, "without systemd", None) for change in STEPS),
    ],
)
def test_the_service_follows_its_package(scripts, tmp_path, change, state, action):
    for name, body in {"systemctl": SYSTEMCTL[state], "deb-systemd-invoke": 'echo "$@"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": os.pathsep.join([str(scripts), str(tmp_path)])}
    asked = [subprocess.check_output(step.split(), env=env, text=True) for step in STEPS[change]]
    assert "".join(asked) == (f"{action} gpserve.service\n" if action else "")


def test_a_purge_forgets_the_service_and_keeps_the_models(scripts, tmp_path):
    link = tmp_path / "etc/systemd/system/multi-user.target.wants/gpserve.service"
    model = tmp_path / "var/lib/gpserve/models/m/1.model"
    for file in (link, model):
        file.parent.mkdir(parents=True)
        file.touch()
    subprocess.run([scripts / "postrm", "purge"], env={"DPKG_ROOT": tmp_path}, check=True)
    assert model.exists() and not link.exists()
