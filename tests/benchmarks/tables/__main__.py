"""Scores gpserve beside its peers. Without a folder or ids, it uses data sets from Debian."""

import argparse
import itertools
import json
import sys
import time
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from gpserve.options import fit_options
from gpserve.tables import take_notation

from . import datasets, openml, ours, peers
from .report import Result, report
from .scores import score


def option(text: str) -> tuple[str, Any]:
    name, value = text.split("=", 1)
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def parse(words: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python3 -m benchmarks.tables", description=__doc__)
    add = parser.add_argument
    add("folders", nargs="*", type=Path, metavar="FOLDER", help="of CSV files")
    add("--target", metavar="COLUMN", help="of the CSV files; by default the last column")
    add("--openml", nargs="+", type=int, default=[], metavar="ID", help="data sets to download")
    add("--openml-url", default=openml.URL, metavar="URL", help="by default %(default)s")
    add("--only", nargs="+", metavar="TABLE", help="the names of the tables to score")
    add("--split", choices=["random", "forward"], default="random")
    add("--seed", type=int, default=0, help="of the random splits")
    add(
        "--option",
        type=option,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="for gpserve's fits, such as effort=high",
    )
    arguments = parser.parse_args(words)
    try:
        take_notation(stated := dict(arguments.option))
        fit_options(stated)
    except (TypeError, ValueError) as error:
        parser.error(f"--option: {error}")
    if arguments.seed < 0:
        parser.error("--seed must not be negative")
    return arguments


def chosen(arguments: argparse.Namespace) -> list[datasets.Dataset]:
    """All are read first, so that a bad one shows before hours of fitting."""
    found: Iterable[datasets.Dataset] = itertools.chain(
        *(datasets.in_folder(folder, arguments.target) for folder in arguments.folders),
        (openml.load(number, arguments.openml_url.rstrip("/")) for number in arguments.openml),
    )
    if not (arguments.folders or arguments.openml):
        found = datasets.from_debian(in_time_order=arguments.split == "forward")
    tables = [each for each in found if not arguments.only or each.name in arguments.only]
    if absent := set(arguments.only or ()) - {each.name for each in tables}:
        raise datasets.BadTable(f"there is no table named {min(absent)!r}")
    return tables


def compare(gpserve: ours.Gpserve, splits: list[datasets.Split]) -> Result:
    train = splits[0][0]
    result = Result(train.name, bool(train.classes))
    methods = {ours.NAME: gpserve.fit} | peers.installed(result.is_classified)
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, method in methods.items():
            print(f"{train.name}: {name}", file=sys.stderr)
            clock = gpserve.cpu_seconds if name == ours.NAME else time.process_time
            try:
                result.scores[name] = score(method, splits, clock)
            except Exception as error:  # The report lists it, and the rest go on.
                result.failures[name] = " ".join(str(error).split()) or repr(error)
    return result


def main(words: Sequence[str] | None = None) -> int:
    arguments = parse(words)
    try:
        tables = chosen(arguments)
    except datasets.BadTable as error:
        sys.exit(str(error))
    results = []
    with ours.start(dict(arguments.option)) as gpserve:
        for table in tables:
            if arguments.split == "forward":
                splits = datasets.forward_splits(table)
            else:
                splits = datasets.random_splits(table, arguments.seed)
            results.append(compare(gpserve, splits))
    print(report(results))
    return int(any(each.failures for each in results))


if __name__ == "__main__":
    sys.exit(main())
