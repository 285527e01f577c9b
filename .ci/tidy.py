"""Runs clang-tidy on the files named, except those that passed before with the same inputs.

A file's key covers the linter, its configuration, the flags, and the contents of the file and of
every header that it includes. It holds no path of the checkout, so clones share their results.
"""

import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-19"
ROOT = Path.cwd()
PASSED = Path(os.environ["GPSERVE_CACHE"]) / "clang-tidy"
COMMANDS = {
    entry["file"]: entry["command"]
    for entry in json.loads(Path("build/compile_commands.json").read_text())
    if not Path(entry["file"]).is_relative_to(ROOT / "build")
}
VERSION = subprocess.check_output([TIDY, "--version"], text=True).splitlines()[0]


@functools.cache
def digest(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def command_for(source: Path) -> list[str]:
    """The compiler and its flags. A file outside the default build borrows its nearest one's."""
    nearest = max(sorted(COMMANDS), key=lambda file: len(os.path.commonpath([file, source])))
    words = shlex.split(COMMANDS[nearest])
    return [word for word in words[: words.index("-o")] if word != "-Werror"]


def key_of(source: Path, command: list[str]) -> str:
    rule = subprocess.check_output([*command, "-M", source], text=True)
    included = shlex.split(rule.replace("\\\n", " "))[1:]
    configs = [str(folder / ".clang-tidy") for folder in source.parents]
    files = included + [config for config in configs if os.path.exists(config)]
    inputs = [VERSION, str(source), *command[1:], *map(digest, files)]
    return hashlib.sha256("\n".join(inputs).replace(str(ROOT), "").encode()).hexdigest()


def lint(name: str) -> bool:
    source = ROOT / name
    command = command_for(source)
    mark = PASSED / key_of(source, command)
    if mark.exists():
        return True
    run = [TIDY, "--quiet", str(source), "--", *command[1:]]
    result = subprocess.run(run, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        mark.touch()
    print(f"{name}: " + ("ok" if mark.exists() else f"FAILED\n{result.stdout}"), flush=True)
    return result.returncode == 0


if __name__ == "__main__":
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(int(os.environ.get("LINT_JOBS", "2"))) as pool:
        results = list(pool.map(lint, sys.argv[1:]))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    sys.exit(not all(results))
