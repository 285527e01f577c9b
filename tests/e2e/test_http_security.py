"""HTTP is as closed as gRPC is, and closed to web pages too."""

import functools
import http.server
import threading

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from support import METRICS, failed_start
from support.cases import fit, inventory
from support.programs import HTTP
from support.web import Web, assert_refused

DELETE = ("POST", "/v1/DeleteModel", {"model": "m"})
CHANGES = {"Fit", "FitStream", "Update", "DeleteModel", "SetAlias", "ImportModel"}
CHANGES |= {"Calibrate", "Backtest"}


@pytest.fixture
def tokens(tmp_path):
    (file := tmp_path / "tokens").write_text("write secret-w\npredict secret-p\n")
    return file


def statuses(web):
    """Those of an empty request to each path that is not public."""
    posts = [*web.ok("/openapi.json")["paths"], "/v2/models/m/infer"]
    gets = ["/v2", "/v2/models/m", "/v2/models/m/ready"]
    return {
        path: web.send("POST" if path in posts else "GET", path).status for path in posts + gets
    }


def denied(web):
    return {path.split("/")[-1] for path, status in statuses(web).items() if status in (401, 403)}


def test_it_is_off_unless_asked_for_and_never_open_by_accident(server, start_server, tmp_path):
    assert server.serving["http"] == ""
    assert "refusing" in failed_start("--store", tmp_path, "--http-listen", "0.0.0.0:0")
    assert start_server("--http-listen", "0.0.0.0:0", "--insecure").events("insecure")


def test_tokens_and_roles(start_server, tokens):
    server = start_server(*HTTP, *METRICS, "--token-file", tokens, "--log-level", "debug")
    for token in [None, "secret"]:
        assert set(statuses(Web(server, token)).values()) == {401}
    assert Web(server).send(*DELETE).headers["WWW-Authenticate"] == "Bearer"
    assert Web(server).ok("/v2/health/ready")
    assert denied(Web(start_server(*HTTP, "--read-only"))) == CHANGES
    assert denied(Web(server, "secret-p")) == CHANGES | {"Monitor"}
    assert denied(Web(server, "secret-w")) == set()
    Web(server, "secret-w").send("POST", "/v1/Fit", {"name": "m", "rows": [{"secret": ["secret"]}]})
    Web(server).send("GET", "/v2/models/secret")
    assert "secret" not in server.log() + str(server.metrics())


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://page.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "rebound.example:8080"}, 403),
        ({"Host": "localhost.rebound.example"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Host": "[rebound"}, 403),
        ({"Content-Type": "text/plain; application/json"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
        ({"Content-Type": "multipart/form-data; boundary=a"}, 415),
    ],
)
def test_what_a_page_can_send_is_refused(site, headers, status):
    reply = site.web.send(*DELETE, headers)
    assert reply.status == status
    assert "Access-Control-Allow-Origin" not in reply.headers
    assert "m" in inventory(site.api)


def test_the_names_that_it_answers_to(start_server):
    web = Web(start_server(*HTTP, "--http-hosts", "gpserve, Models.Example"))
    for host in ["LOCALHOST:1", "[::1]:8080", "10.1.2.3", "gpserve:8080", "models.example"]:
        assert web.send("GET", "/v2", headers={"Host": host}).status == 200
    reply = web.send("GET", "/v2", headers={"Host": "a.models.example"})
    assert_refused(reply, 403, "PERMISSION_DENIED", "--http-hosts")


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        ("--http-origins", "*"),
        ("--http-origins", "null"),
        ("--http-origins", "https://app.example/"),
        ("--http-hosts", "gpserve:8080"),
    ],
)
def test_a_bad_list_stops_the_start(tmp_path, flag, value):
    assert flag in failed_start("--store", tmp_path, *HTTP, flag, value)


@pytest.fixture
def pages(tmp_path):
    """The port of a web server with an empty page."""
    (tmp_path / "index.html").write_text("<!doctype html><body></body>")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as site:
        threading.Thread(target=site.serve_forever).start()
        yield site.server_port
        site.shutdown()


@pytest.fixture
def browser():
    """Chromium, for which every name under .example is this machine, and no other name exists."""
    options = webdriver.ChromeOptions()
    rules = "MAP *.example 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    for flag in ["headless", "no-sandbox", "no-proxy-server", f"host-resolver-rules={rules}"]:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(service=Service("/usr/bin/chromedriver"), options=options) as driver:
        driver.set_script_timeout(120)
        yield driver


def test_in_a_browser_only_a_listed_site_can_call(start_server, pages, browser):
    server = start_server(*HTTP, "--http-origins", f"http://app.example:{pages}")
    fit(server.api)
    address = server.serving["http"]

    def fetch(url, options):
        """The status that the page sees, which is 0 if it may not know."""
        script = f"return fetch(arguments[0], {options}).then(reply => reply.status, () => 0)"
        return browser.execute_script(script, url)

    text = """'{"model": "m"}'"""
    usual = f"{{method: 'POST', body: {text}, headers: {{'Content-Type': 'application/json'}}}}"
    blind = "method: 'POST', mode: 'no-cors', referrerPolicy: 'no-referrer'"
    browser.get(f"http://other.example:{pages}/")
    for options in [usual, f"{{{blind}, body: {text}}}", f"{{{blind}, body: new Blob([{text}])}}"]:
        assert fetch(f"http://{address}/v1/DeleteModel", options) == 0
    assert fetch(f"http://{address}/v2/models/m", "{}") == 0

    browser.get(f"http://{address.replace('127.0.0.1', 'rebound.example')}/")
    assert (fetch("/v1/DeleteModel", usual), fetch("/v2/models/m", "{}")) == (403, 403)
    assert "m" in inventory(server.api)

    browser.get(f"http://app.example:{pages}/")
    assert fetch(f"http://{address}/v1/DeleteModel", usual) == 200
    assert inventory(server.api) == {}
