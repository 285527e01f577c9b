"""Models that an earlier release stored still open, and give the answers that they gave then."""

import json
import shutil

import pytest
from support.cases import fit, import_file, refused

from golden.make_store import STORES, account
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


@pytest.mark.parametrize("flags", [[], ["--read-only"]])
def test_a_whole_store_of_the_first_release_says_what_it_said(start_server, tmp_path, flags):
    shutil.copytree(STORES / "170a035", tmp_path / "store")
    then, now = json.loads((STORES / "170a035.json").read_text()), account(start_server(*flags).api)
    assert len(then["answers"]) == 11
    assert now["listing"] == then["listing"]
    assert leaves(now["answers"]) == pytest.approx(leaves(then["answers"]), rel=2e-3, abs=2e-4)
    assert leaves(now["descriptions"]).items() >= leaves(then["descriptions"]).items()


def test_a_store_of_the_first_release_goes_on_from_where_it_was(start_server, tmp_path):
    store = shutil.copytree(STORES / "170a035", tmp_path / "store")
    files = {path: path.read_bytes() for path in store.rglob("*.model")}
    api = start_server().api
    assert fit(api, "classes", request_id="fit-3").version == 3
    assert (fit(api, "classes").version, fit(api, "retired").version) == (5, 2)
    with refused("FAILED_PRECONDITION", "VERSION_HAS_ALIAS", "canary"):
        api.DeleteModel(model="classes@3")
    assert api.SetAlias(model="classes", alias="prod").previous_version == 1
    assert len(files) == 5
    assert {path: path.read_bytes() for path in files} == files
