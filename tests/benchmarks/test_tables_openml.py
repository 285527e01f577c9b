"""The loader of OpenML's data sets, against a stand-in on loopback."""

import hashlib
import http.server
import json
import socket
import threading

import pytest

from benchmarks.tables import openml
from benchmarks.tables.__main__ import main
from benchmarks.tables.datasets import BadTable

HEADER = """% A comment
@RELATION shop
@attribute id integer
@attribute leak real
@Attribute 'unit price' NUMERIC
@attribute zone{1,2}
@attribute note string
@attribute sold {0, 1}

@DATA
"""
ROWS = "1,0, 2.5 ,1,'it\\'s, so',0\r\n% Another\n2,1,?,?,\"?\",1\n3,1,4,2,?,?\n" * 15
DESCRIPTION, FILE = "/api/v1/json/data/7", "/data/v1/download/70"


class StandIn(http.server.HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.pages, self.lost_bytes = f"http://127.0.0.1:{self.server_port}", {}, 0

    def offer(self, arff=HEADER + ROWS, **changes):
        about = {
            "name": "shop",
            "file_id": "70",
            "default_target_attribute": "sold",
            "row_id_attribute": "id",
            "ignore_attribute": ["leak"],
            "md5_checksum": hashlib.md5(arff.encode()).hexdigest(),
        }
        self.pages = {
            DESCRIPTION: json.dumps({"data_set_description": about | changes}),
            FILE: arff,
        }


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        unknown = '{"error": {"code": "111", "message": "Unknown dataset"}}'
        body = self.server.pages.get(self.path, unknown).encode()
        self.send_response(200 if self.path in self.server.pages else 412)
        self.send_header("Content-Length", len(body) + self.server.lost_bytes)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    with StandIn() as site:
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        yield site
        site.shutdown()


@pytest.mark.parametrize("ignored", [["leak"], "leak", '"leak","absent"'])
def test_a_data_set_is_loaded_as_it_is_described(site, ignored):
    site.offer(ignore_attribute=ignored)
    data = openml.load(7, site.url)
    assert (data.name, data.classes, list(data.y)) == ("shop (7)", 2, [0, 1] * 15)
    assert list(data.x) == ["unit price", "zone", "note"]
    assert list(data.x.iloc[0]) == [2.5, "1", "it's, so"]
    assert list(data.x.iloc[1].isna()) == [True, True, False]
    assert data.x.zone.dtype == "category"


def test_a_numeric_target_is_not_classified(site):
    site.offer(HEADER.replace("{0, 1}", "real") + ROWS)
    assert openml.load(7, site.url).classes == 0


def test_the_benchmark_takes_ids(site, capsys):
    site.offer()
    assert main(["--openml", "7", "--openml-url", site.url + "/", "--split", "forward"]) == 0
    assert "| shop (7) | 0." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"file_id": "71"}, "answered 412.*Unknown dataset"),
        ({"md5_checksum": "0"}, "checksum"),
        ({"default_target_attribute": None}, "one default target"),
        ({"default_target_attribute": "sold,zone"}, "one default target"),
        ({"default_target_attribute": "bought"}, "no column 'bought'"),
        ({"arff": "<html>"}, "not ARFF"),
        ({"arff": HEADER + "{0 1, 5 1}"}, "sparse"),
        ({"arff": HEADER + "1,2"}, "row 1 has 2 cells"),
        ({"arff": HEADER + "1,0,dear,1,a,0"}, "dear"),
    ],
)
def test_a_bad_data_set_is_an_error(site, changes, message):
    site.offer(**changes)
    with pytest.raises(BadTable, match=message):
        openml.load(7, site.url)


@pytest.mark.parametrize(
    ("pages", "lost_bytes", "message"),
    [
        ({}, 0, "Unknown dataset"),
        ({DESCRIPTION: "<html>"}, 0, "Expecting value"),
        ({DESCRIPTION: "{}"}, 0, "lacks 'data_set_description'"),
        ({DESCRIPTION: "{"}, 9, "IncompleteRead"),
    ],
)
def test_a_bad_reply_is_an_error(site, pages, lost_bytes, message):
    site.pages, site.lost_bytes = pages, lost_bytes
    with pytest.raises(BadTable, match=f"data set 7: .*{message}"):
        openml.load(7, site.url)


def test_a_server_that_is_down_or_silent_is_an_error(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(openml, "SECONDS_OF_SILENCE", 0.05)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{port.getsockname()[1]}"
        with pytest.raises(BadTable, match="refused"):
            openml.load(7, url)
        port.listen()
        with pytest.raises(BadTable, match="timed out"):
            openml.load(7, url)
