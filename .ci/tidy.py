"""Runs clang-tidy on the files named, except those that passed before with the same inputs.

Files that are compiled as one are linted as one, since most of the time goes on their headers.
A key covers the linter, its configuration, the flags, and the contents of every file that is
included. It holds no path of the checkout, so clones share their results.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-19"
ROOT = Path.cwd()
PASSED = Path(os.environ["GPSERVE_CACHE"]) / "clang-tidy"
COMMANDS = {
    Path(entry["file"]): entry["command"]
    for entry in json.loads(Path("build/compile_commands.json").read_text())
}
UNIT_OF = {
    Path(source): unit
    for unit in COMMANDS
    if unit.parent.name == "Unity"
    for source in re.findall(r'#include "(.+)"', unit.read_text())
}
VERSION = subprocess.check_output([TIDY, "--version"], text=True).splitlines()[0]


@functools.cache
def digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes().replace(bytes(ROOT), b"")).hexdigest()


def command_for(unit: Path) -> list[str]:
    """The compiler and its flags. A file outside the default build borrows its nearest one's."""
    nearest = max(sorted(COMMANDS), key=lambda file: len(os.path.commonpath([file, unit])))
    words = shlex.split(COMMANDS[nearest])
    return [word for word in words[: words.index("-o")] if word != "-Werror"]


def key_of(unit: Path, command: list[str]) -> str:
    rule = subprocess.check_output([*command, "-M", unit], text=True)
    included = shlex.split(rule.replace("\\\n", " "))[1:]
    inputs = [VERSION, str(unit), *command[1:], *map(digest, [*included, ".clang-tidy"])]
    return hashlib.sha256("\n".join(inputs).replace(str(ROOT), "").encode()).hexdigest()


def lint(unit: Path) -> bool:
    command = command_for(unit)
    mark = PASSED / key_of(unit, command)
    if mark.exists():
        return True
    run = [TIDY, "--quiet", str(unit), "--", *command[1:]]
    result = subprocess.run(run, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        mark.touch()
    verdict = "ok" if mark.exists() else f"FAILED\n{result.stdout}"
    print(f"{unit.relative_to(ROOT)}: {verdict}", flush=True)
    return result.returncode == 0


if __name__ == "__main__":
    PASSED.mkdir(parents=True, exist_ok=True)
    units = sorted({UNIT_OF.get(ROOT / name, ROOT / name) for name in sys.argv[1:]})
    with ThreadPoolExecutor(int(os.environ.get("LINT_JOBS", "2"))) as pool:
        results = list(pool.map(lint, units))
    print(f"clang-tidy: {sum(results)} of {len(results)} units are clean")
    sys.exit(not all(results))
