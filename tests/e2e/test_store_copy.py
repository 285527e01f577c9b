"""gpserve-server --copy-store."""

import shutil
import subprocess

import pytest
from support import BIN, failed_start
from support.cases import fit, inventory, predict, signs
from support.programs import environment
from support.s3_proxy import error

from golden.make_store import STORES, account


def copy(source, target, env):
    command = [BIN / "gpserve-server", "--copy-store", str(source), str(target)]
    return subprocess.check_output(command, env=environment(env), text=True, timeout=300)


def contents(store):
    """The bytes of each version, and the name of each marker."""
    paths = [*store.glob("models/*/*.model"), *store.glob("models/*/*@*")]
    return {str(p.relative_to(store)): p.suffix == ".model" and p.read_bytes() for p in paths}


@pytest.fixture
def golden(tmp_path):
    return shutil.copytree(STORES / "170a035", tmp_path / "store")


def test_a_store_of_the_first_release_goes_to_a_bucket_and_back(
    start_server, bucket, golden, tmp_path
):
    assert "classes versions=2 copied=2 aliases=2\n" in copy(golden, bucket, bucket.env)
    copy(bucket, tmp_path / "back", bucket.env)
    assert contents(tmp_path / "back") == contents(golden) == contents(STORES / "170a035")

    api = start_server(store=bucket).api
    assert account(api) == account(start_server(store=golden).api)
    assert fit(api, "classes", request_id="fit-3").version == 3
    assert (fit(api, "classes").version, fit(api, "retired").version) == (5, 2)


def test_a_broken_copy_is_finished_by_the_next(bucket, proxy, golden, tmp_path):
    (golden / "models/imported/1.model").write_bytes(b"damaged, and copied as it is")
    proxy.rule = lambda request: error(403, "AccessDenied") if "/3-" in request.target else None
    said = failed_start("--copy-store", golden, bucket, env=bucket.through(proxy).env)
    assert "cannot copy classes" in said and "AccessDenied" in said
    assert "classes versions=2 copied=1 aliases=2\n" in copy(golden, bucket, bucket.env)
    copy(bucket, tmp_path / "back", bucket.env)
    assert contents(tmp_path / "back") == contents(golden)


def test_a_copy_replaces_no_version(start_server, bucket, tmp_path):
    here, there = start_server().api, start_server(store=bucket).api
    fit(here), fit(here), fit(there, rows=signs(30, ("a", "b")))
    for stores in [(tmp_path / "store", bucket), (bucket, tmp_path / "store")]:
        assert "is not a copy of" in failed_start("--copy-store", *stores, env=bucket.env)
    assert (inventory(here), inventory(there)) == ({"m": ([1, 2], {})}, {"m": ([1], {})})
    assert predict(start_server(store=bucket).api).label[0] == "a"


def test_a_damaged_name_holds_back_no_other(start_server, bucket, tmp_path):
    api = start_server(store=bucket).api
    for name in "abc":
        fit(api, name)
    bucket.ask("PUT", "manifests/a.json", b"damaged")
    bucket.ask("DELETE", *bucket.objects("models/b/"))
    with pytest.raises(subprocess.CalledProcessError) as failure:
        copy(bucket, tmp_path / "back", bucket.env)
    a, b, c = failure.value.output.splitlines()
    assert a.startswith("a failed: ") and b.startswith("b failed: ")
    assert c == "c versions=1 copied=1 aliases=0"
    assert (tmp_path / "back/models/c/1.model").exists()


def test_a_second_copy_tells_what_has_since_been_deleted(bucket, golden):
    assert "only_in_copy" not in copy(golden, bucket, bucket.env)
    (golden / "models/classes/3.model").unlink()
    (golden / "models/classes/canary@3").unlink()
    report = copy(golden, bucket, bucket.env)
    assert "classes versions=1 copied=0 aliases=1 only_in_copy=3,canary\n" in report


def test_a_mistaken_copy_makes_nothing(tmp_path):
    assert "absent" in failed_start("--copy-store", tmp_path / "absent", tmp_path / "new")
    assert "--copy-store" in failed_start("--copy-store", tmp_path)
    assert list(tmp_path.iterdir()) == []
