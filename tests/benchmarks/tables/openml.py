"""OpenML's data sets, by id."""

import hashlib
import http.client
import json
import re
import urllib.error
import urllib.request
from typing import Any

import pandas as pd

from .datasets import BadTable, Dataset

URL = "https://www.openml.org"
SECONDS_OF_SILENCE = 120

QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
CELL = re.compile(rf"\s*({QUOTED}|[^,]*?)\s*,")


def load(number: int, url: str) -> Dataset:
    """With its default target, and without the columns that it says to ignore."""
    try:
        about = json.loads(_get(f"{url}/api/v1/json/data/{number}"))["data_set_description"]
        target = about.get("default_target_attribute")
        if not target or "," in target:
            raise ValueError("it does not have exactly one default target")
        file = _get(f"{url}/data/v1/download/{int(about['file_id'])}")
        if hashlib.md5(file, usedforsecurity=False).hexdigest() != about["md5_checksum"]:
            raise ValueError("its file does not match its checksum")
        frame = read_arff(file.decode("utf-8-sig"))
        unused = {*_names(about.get("row_id_attribute")), *_names(about.get("ignore_attribute"))}
        frame = frame.drop(columns=list(unused - {target}), errors="ignore")
        classify = target in frame and frame[target].dtype.kind != "f"
        return Dataset.of(f"{about['name']} ({number})", frame, target, classify)
    except KeyError as error:
        raise BadTable(f"OpenML's data set {number}: its description lacks {error}") from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise BadTable(f"OpenML's data set {number}: {error}") from None


def read_arff(text: str) -> pd.DataFrame:
    """Nominal columns get the dtype category, even if their values are numbers."""
    stripped = map(str.strip, text.split("\n"))
    lines = (line for line in stripped if line and not line.startswith("%"))
    kinds = {}
    for line in lines:
        if line.lower() == "@data":
            break
        if declared := ATTRIBUTE.fullmatch(line):
            kinds[_unquoted(declared[1])] = declared[2].lower()
    else:
        raise ValueError("its file is not ARFF")
    rows = []
    for number, line in enumerate(lines, 1):
        if line.startswith("{"):
            raise ValueError("sparse ARFF is not supported")
        rows.append([None if cell == "?" else _unquoted(cell) for cell in CELL.findall(line + ",")])
        if len(rows[-1]) != len(kinds):
            raise ValueError(f"row {number} has {len(rows[-1])} cells, and not {len(kinds)}")
    dtypes = {name: _dtype(kind) for name, kind in kinds.items()}
    return pd.DataFrame(rows, columns=list(kinds), dtype=object).astype(dtypes)


def _dtype(kind: str) -> Any:
    if kind.startswith("{"):
        return "category"
    return float if kind.startswith(("numeric", "real", "integer")) else object


def _unquoted(word: str) -> str:
    if not re.fullmatch(QUOTED, word):
        return word
    escapes = {"n": "\n", "r": "\r", "t": "\t"}
    return re.sub(r"\\(.)", lambda found: escapes.get(found[1], found[1]), word[1:-1])


def _names(field: str | list[str] | None) -> list[str]:
    """OpenML gives a list, or one string with commas."""
    listed = field if isinstance(field, list) else (field or "").split(",")
    return [_unquoted(name.strip()) for name in listed]


def _get(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=SECONDS_OF_SILENCE) as reply:
            return reply.read()
    except urllib.error.HTTPError as error:
        with error:  # OpenML gives its own reason, such as an unknown id, in the body.
            reason = error.read(200).decode(errors="replace")
        raise OSError(f"{url} answered {error.code}: {reason}") from None
