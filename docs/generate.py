#!/usr/bin/python3
"""Writes flags.md from the programs' help, and rpcs.md from the proto. Run it after a build."""

import argparse
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROTO = "proto/gpserve/v1/gpserve.proto"
NOTICE = "<!-- Written by docs/generate.py. Do not edit. -->"
SHARED = "Reading the file"


@dataclass(frozen=True)
class Entry:
    """A flag, an argument or a command, as the help lists it."""

    usage: str
    meaning: str
    default: str
    variable: str

    @property
    def name(self) -> str:
        return self.usage.split()[0]

    def line(self, with_variable: bool = True) -> str:
        variable = f" (`{self.variable}`)" if self.variable and with_variable else ""
        default = f" Default: `{self.default}`." if self.default else ""
        meaning = self.meaning.replace("*", r"\*").removesuffix(".")
        return f"- `{self.usage}`{variable}: {meaning}.{default}"


def help_of(*command: str | Path) -> str:
    # The default store is under the home folder, which must not be that of whoever runs this.
    env = {k: v for k, v in os.environ.items() if not k.startswith(("GPSERVE_", "XDG_"))}
    return subprocess.check_output([*command, "--help"], env=env | {"HOME": "~"}, text=True)


def entry_of(text: str, column: int) -> Entry:
    """The meaning starts at `column`, or on a line of its own if the usage is too long."""
    usage, _, meaning = text.partition("\n")
    if not meaning:
        usage, meaning = text[:column], text[column:]
    variable = re.search(r"\(Env:(\w+)\)", usage)
    usage = re.split(r" (?:\(Env:|Excludes:|Needs:|REQUIRED|\.\.\.)", usage)[0].strip()
    default = ""
    if stated := re.fullmatch(r"(.* [A-Z:]+)=([\d/~][^ ]*|[a-z]+)", usage):
        usage, default = stated.groups()
    return Entry(usage, meaning.strip(), default, variable[1] if variable else "")


def sections_of(text: str) -> dict[str, list[Entry]]:
    """The entries under each heading of a help text, without its arguments and its examples."""
    (lead,) = re.findall(r"^  -h,--help +", text, re.MULTILINE)
    sections = {}
    for heading, body in re.findall(r"^(\S.*):\n((?:  .*\n)+)", text, re.MULTILINE):
        if heading not in {"Positionals", "Examples"}:
            listed = re.findall(r"^  \S.*(?:\n {3,}.*)?", body, re.MULTILINE)
            entries = [entry_of(each, len(lead)) for each in listed]
            sections[heading.split(" (")[0]] = [
                entry for entry in entries if entry.name not in {"-h,--help", "--version"}
            ]
    return sections


def command_part(command: Entry, text: str, seen: dict[Entry, str]) -> list[str]:
    """A flag that an earlier command has, with the same meaning, is only named."""
    (usage,) = re.findall(r"^Usage: gpserve (.*)", text, re.MULTILINE)
    arguments = usage.replace(" [OPTIONS]", "")
    part = [f"### `{arguments}`", f"{command.meaning}."]
    repeated = []
    for heading, entries in sections_of(text).items():
        if heading == SHARED:
            continue
        new = [entry for entry in entries if entry not in seen]
        if new:
            part += [f"{heading}:"] * (heading != "Options")
            part.append("\n".join(entry.line() for entry in new))
        if entries and not new and heading != "Options":
            repeated.append(f'"{heading}" of `{seen[entries[0]]}`')
        else:
            repeated += [f"`{entry.name}`" for entry in entries if entry in seen]
        seen |= dict.fromkeys(new, command.name)
    return part + [f"As above: {', '.join(repeated)}."] * bool(repeated)


def flags_page(programs: Path) -> list[str]:
    client = programs / "gpserve"
    top = sections_of(help_of(client))
    page = [
        "# Commands and flags",
        NOTICE,
        "`gpserve COMMAND --help` also has examples, and says which flags exclude each other.",
        "## gpserve",
        "\n".join(entry.line() for entry in top["Options"]),
        f"### {SHARED}",
        "Every command that reads rows takes these.",
        "\n".join(entry.line() for entry in sections_of(help_of(client, "fit"))[SHARED]),
    ]
    seen: dict[Entry, str] = {}
    for command in top["Commands"]:
        page += command_part(command, help_of(client, command.name), seen)
    page += [
        "## gpserve-server",
        "Each flag but `--copy-store` has a variable, which the flag overrides. "
        "For example, `--max-calls` is `GPSERVE_MAX_CALLS`.",
    ]
    for heading, entries in sections_of(help_of(programs / "gpserve-server")).items():
        if entries:
            page += [f"### {heading}", "\n".join(entry.line(False) for entry in entries)]
    return page


def rpcs_page() -> list[str]:
    lines = []
    for comment, name, asked, answered in re.findall(
        r"((?:  //.*\n)+)  rpc (\w+)\((stream )?\w+\) returns \((stream )?",
        (ROOT / PROTO).read_text(),
    ):
        sentence = re.split(r"(?<=\.) ", " ".join(comment.replace("//", "").split()))[0]
        streams = ["client"] * bool(asked) + ["server"] * bool(answered)
        kind = {0: "", 1: f" ({''.join(streams)} stream)", 2: " (bidirectional)"}[len(streams)]
        lines.append(f"- `{name}`{kind}: {sentence}")
    return [
        "# RPCs",
        NOTICE,
        f"These are the methods of `gpserve.v1.GpService`. [The proto](../{PROTO}) explains "
        "every field, and [the API page](api.md) has the errors and limits.",
        "\n".join(lines),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    programs = os.environ.get("GPSERVE_BIN", ROOT / "build/bin")
    parser.add_argument("--bin", type=Path, default=programs, help="the folder of the programs")
    parser.add_argument("--out", type=Path, default=ROOT / "docs", help="where to write the pages")
    arguments = parser.parse_args()
    for name, page in ("flags.md", flags_page(arguments.bin)), ("rpcs.md", rpcs_page()):
        (arguments.out / name).write_text("\n\n".join(page) + "\n")


if __name__ == "__main__":
    main()
