"""The layers of docs/architecture.md, checked from the include lines."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# The table of layers in the manual is the rule: each may include only itself and those above it.
LAYERS = re.findall(r"^\| `(core/\S+/)` \|", (ROOT / "docs/architecture.md").read_text(), re.M)
FRONT_DOOR = re.compile(
    r"core/(api/\w+|data/(errors|record|table)|fit/(fit|backtest)|model/model)\.h"
)
TRANSPORT = re.compile(r"google/protobuf|grpc|\.pb\.h|fstream|filesystem")


def includes(folder):
    return [
        (str(path.relative_to(ROOT)), header)
        for path in sorted((ROOT / folder).rglob("*"))
        if path.suffix in {".h", ".cc"} and "node_modules" not in path.parts
        for header in re.findall(r'^#include ["<](.+)[">]', path.read_text(), re.M)
    ]


def depth(path):
    (layer,) = [layer for layer in LAYERS if path.startswith(layer)]
    return LAYERS.index(layer)


def test_each_layer_of_core_includes_only_those_above_it():
    within = [(file, header) for file, header in includes("core") if header.startswith("core/")]
    assert len(within) > 100
    assert [(file, header) for file, header in within if depth(header) > depth(file)] == []


def test_core_knows_nothing_of_the_service_or_of_files():
    outside = re.compile(f"^(files|server|client|tests)/|{TRANSPORT.pattern}")
    assert [pair for pair in includes("core") if outside.search(pair[1])] == []


def test_the_front_door_needs_only_itself_and_abseil():
    door = [header for file, header in includes("core") if FRONT_DOOR.fullmatch(file)]
    deeper = [header for header in door if "/" in header and not header.startswith("absl/")]
    assert deeper and all(map(FRONT_DOOR.fullmatch, deeper))


def test_the_server_uses_core_only_by_its_front_door():
    used = [
        pair for pair in includes("server") if pair[1].startswith(("core/", "client/", "Eigen"))
    ]
    assert used and [pair for pair in used if not FRONT_DOOR.fullmatch(pair[1])] == []


@pytest.mark.parametrize(
    ("folder", "others"), [("client", "server/"), ("files", "server/|client/|grpc")]
)
def test_the_client_and_the_reader_of_files_take_only_text_from_core(folder, others):
    barred = re.compile(f"core/(?!text/)|{others}")
    assert [pair for pair in includes(folder) if barred.match(pair[1])] == []


def test_nothing_in_core_looks_behind_an_interface():
    sources = [path for path in (ROOT / "core").rglob("*") if path.suffix in {".h", ".cc"}]
    assert [path.name for path in sources if "dynamic_cast" in path.read_text()] == []
