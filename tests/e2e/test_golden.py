"""Models that an earlier release stored still open, and give the answers that they gave then."""

import json
import shutil

import pytest
from support.cases import import_file

from golden.questions import FOLDER, ROWS, ask

NAMES = sorted(path.stem for path in FOLDER.glob("*.model"))


def leaves(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    children = value.items() if isinstance(value, dict) else enumerate(value)
    return {
        at: leaf for key, child in children for at, leaf in leaves(child, f"{path}/{key}").items()
    }


def test_there_is_a_file_of_every_kind():
    assert len(NAMES) >= 10


@pytest.mark.parametrize("name", NAMES)
def test_a_golden_model_opens_from_the_store_and_by_import(server, tmp_path, name):
    folder = server.store / "models" / name
    folder.mkdir()
    # The server may be checking its store just now, so the file must appear whole.
    shutil.copy(FOLDER / f"{name}.model", tmp_path / "copy").rename(folder / "1.model")
    import_file(server.api, "imported", (FOLDER / f"{name}.model").read_bytes())
    expected = leaves(json.loads((FOLDER / f"{name}.json").read_text()))
    for model in [name, "imported"]:
        # Vector units differ between machines, and so do the last digits of single precision.
        assert leaves(ask(server.api, model)) == pytest.approx(expected, rel=2e-3, abs=2e-4)


@pytest.mark.parametrize("name", NAMES)
def test_a_golden_model_explains_its_own_answers(server, name):
    import_file(server.api, name, (FOLDER / f"{name}.model").read_bytes())
    reply, answers = server.api.Explain(model=name, table=ROWS), ask(server.api, name)
    chances = [each["probability"] for each in answers.get("classes", [])]
    expected = answers.get("mean") or [max(row) for row in zip(*chances, strict=True)]
    parts = zip(reply.base, *(each.value for each in reply.effects), strict=True)
    assert [sum(row) for row in parts] == pytest.approx(expected, rel=1e-3, abs=1e-4)
