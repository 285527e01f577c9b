"""What RFC 9110 and RFC 9112 ask of a server."""

from email.utils import parsedate_to_datetime

import pytest
from support.programs import HTTP
from support.web import Web, head, receive

LIST = head("/v1/ListModels", "Content-Length: 2") + b"{}"


@pytest.mark.parametrize(("host", "status"), [("localhost:80", 200), ("other.example", 403)])
def test_a_target_may_be_a_whole_url_whose_host_counts(site, host, status):
    with site.web.socket() as connection:
        connection.sendall(head(f"http://{host}/v2/health/live?a=b", method="GET"))
        assert receive(connection).status == status


@pytest.mark.parametrize(("after", "before"), [(b"\r\n", b""), (b"", b"\r\n")])
def test_an_empty_line_between_requests_is_passed_over(site, after, before):
    with site.web.socket() as connection:
        for request in [LIST + after, before + LIST]:
            connection.sendall(request)
            assert receive(connection).status == 200


def test_an_http_10_client_is_never_told_to_continue(site):
    request = head("/v1/ListModels", "Content-Length: 2", "Expect: 100-continue")
    with site.web.socket() as connection:
        connection.sendall(request.replace(b"HTTP/1.1", b"HTTP/1.0") + b"{}")
        assert connection.makefile("rb").readline().startswith(b"HTTP/1.0 200")


def test_a_response_has_a_date(site):
    assert parsedate_to_datetime(site.web.send("GET", "/v2").headers["Date"]).tzname() == "UTC"


def test_an_origin_may_be_listed_with_its_usual_port(start_server):
    web = Web(start_server(*HTTP, "--http-origins", "https://a.example:443,http://b.example:443"))
    for origin, status in [("https://a.example", 200), ("http://b.example", 403)]:
        assert web.send("GET", "/v2", headers={"Origin": origin}).status == status


def test_an_idle_connection_is_closed_when_the_flag_says(start_server):
    with Web(start_server(*HTTP, "--http-idle-timeout", 1)).socket() as connection:
        assert connection.recv(1) == b""
