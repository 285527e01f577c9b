"""Versions, aliases, retries, export and import. This is part of every store's contract."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support import wait_until
from support.cases import (
    export,
    fit,
    import_file,
    inventory,
    line,
    load,
    predict,
    refused,
    resealed,
    signs,
)

pytestmark = pytest.mark.parametrize("store_kind", ["folder", "bucket"])


def test_a_reference_names_the_latest_a_number_or_an_alias(server):
    api = server.api
    assert [fit(api).version for _ in range(3)] == [1, 2, 3]
    assert api.SetAlias(model="m@2", alias="prod").previous_version == 0
    assert [predict(api, name).model.version for name in ["m", "m@1", "m@prod"]] == [3, 1, 2]

    promoted = api.SetAlias(model="m", alias="prod")
    assert (promoted.model.version, promoted.previous_version) == (3, 2)
    api.SetAlias(model=f"m@{promoted.previous_version}", alias="prod")
    assert predict(api, "m@prod").model.version == 2
    assert list(api.GetModel(model="m@2").model.aliases) == ["prod"]
    assert inventory(server.restart().api) == {"m": ([1, 2, 3], {"prod": 2})}


def test_a_new_version_may_have_another_task(server):
    fit(server.api)
    fit(server.api, rows=line())
    assert server.api.ListModels().models[0].rows == 60
    assert predict(server.api, "m@1").label


def test_an_aliased_version_cannot_be_deleted(server):
    api = server.api
    fit(api), fit(api)
    api.SetAlias(model="m@2", alias="prod")
    for reference in ["m", "m@2", "m@prod"]:
        with refused("FAILED_PRECONDITION", "VERSION_HAS_ALIAS", "prod"):
            api.DeleteModel(model=reference)
    assert inventory(api) == {"m": ([1, 2], {"prod": 2})}
    assert api.SetAlias(model="m", alias="prod", remove=True).previous_version == 2
    assert api.DeleteModel(model="m").versions == [1, 2]
    assert inventory(api) == {}
    with refused("NOT_FOUND", "MODEL_NOT_FOUND", "fit it first"):
        predict(api)


def test_a_number_is_never_reused(server):
    fit(server.api), fit(server.api)
    server.api.DeleteModel(model="m@2")
    assert predict(server.api).model.version == 1
    assert fit(server.api).version == 3
    server.api.DeleteModel(model="m")
    assert fit(server.restart().api).version == 4


def test_a_swap_under_load_fails_no_request_and_mixes_no_versions(start_server):
    api = start_server("--max-loaded-models", 1).api
    files, answers = [], []
    for labels in [("a", "b"), ("c", "d")]:
        fit(api, "source", signs(20 + 10 * len(files), labels))
        files.append(export(api, "source"))
        answers.append(predict(api, "source").classes)
    import_file(api, "m", files[1])
    api.SetAlias(model="m", alias="prod")

    with load(lambda: predict(api)) as latest, load(lambda: predict(api, "m@prod")) as aliased:
        for version in range(2, 40):
            import_file(api, "m", files[version % 2])
            api.SetAlias(model="m", alias="prod")
            api.DeleteModel(model=f"m@{version - 1}")
        wait_until(lambda: latest and latest[-1].model.version == version)
    replies = latest + aliased
    assert len({reply.model.version for reply in replies}) > 2
    assert all(reply.classes == answers[reply.model.version % 2] for reply in replies)


def test_a_retried_fit_makes_one_version(start_server):
    server = start_server("--max-running-fits", 4)
    with ThreadPoolExecutor(8) as pool:
        attempts = list(pool.map(lambda _: fit(server.api, request_id="once"), range(8)))
    assert all(attempt == attempts[0] for attempt in attempts)
    assert fit(server.api, request_id="another").version == 2
    assert fit(server.restart().api, request_id="once") == attempts[0]
    assert server.events("fit_started") == []
    assert fit(server.api, "other", request_id="once").name == "other"
    assert inventory(server.api) == {"m": ([1, 2], {}), "other": ([1], {})}


def test_listing_is_paged(server):
    fit(server.api, "a")
    for name in "edcb":
        import_file(server.api, name, export(server.api, "a"))
    server.api.DeleteModel(model="e")
    first = server.api.ListModels(page_size=2)
    second = server.api.ListModels(page_size=2, page_token=first.next_page_token)
    assert [model.name for model in [*first.models, *second.models]] == list("abcd")
    assert second.next_page_token == ""


def test_a_model_moves_between_servers(start_server, tmp_path):
    here, there = start_server().api, start_server(store=tmp_path / "other").api
    long_labels = ("a" * 600_000, "b" * 600_000)
    fit(here, rows=signs(6, long_labels), request_id="id")
    assert len(list(here.ExportModel(model="m"))) > 1
    fit(there, "copy")
    info = import_file(there, "copy", export(here), chunk=100_001)
    assert (info.name, info.version, info.rows) == ("copy", 2, 6)
    assert predict(there, "copy").classes == predict(here).classes
    assert fit(there, "copy", request_id="id").version == 3


def test_an_import_is_not_trusted(server):
    api = server.api
    fit(api)
    good = export(api)
    assert resealed(good) == good
    flipped = [good[:at] + bytes([good[at] ^ 0x40]) + good[at + 1 :] for at in range(len(good))]
    format_field = range(12, 16)
    for at in [*range(60), *range(60, len(good), 97), -1]:
        if at not in format_field:
            with refused("INVALID_ARGUMENT", "INVALID_MODEL_FILE"):
                import_file(api, "bad", flipped[at])
    hollow = resealed(good, lambda file: file.parameters.Clear())
    for bad in [b"", b"x,y\n1,2\n", good[:-1], good + b"\0", hollow]:
        with refused("INVALID_ARGUMENT", "INVALID_MODEL_FILE"):
            import_file(api, "bad", bad)
    with refused("FAILED_PRECONDITION", "NEWER_FORMAT"):
        import_file(api, "bad", flipped[format_field[0]])
    assert list(inventory(api)) == ["m"]
