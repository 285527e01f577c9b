"""Generates the messages from the checkout's proto at build time. It needs protoc on PATH."""

import subprocess
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

PROTO = Path(__file__).resolve().parents[2] / "proto"


class BuildWithMessages(build_py):
    def run(self) -> None:
        super().run()
        outputs = [f"--python_out={self.build_lib}", f"--pyi_out={self.build_lib}"]
        subprocess.run(["protoc", f"-I{PROTO}", *outputs, "gpserve/v1/gpserve.proto"], check=True)


setup(cmdclass={"build_py": BuildWithMessages})
