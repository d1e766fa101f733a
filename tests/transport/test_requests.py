"""What goes on the wire, and what a failure says about whether it got there."""

import gzip
import socket

import pytest

from support.wait import eventually

LIMIT = 64 << 20


@pytest.fixture
def refusing_url():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


def test_sends_what_it_is_given_and_returns_any_status(serve, send):
    server = serve(lambda h: h.reply(418, b"teapot", {"X-Id": "7"}))
    body = "a\0b" * (1 << 20)
    [result] = send({"method": "PATCH", "url": server.url + "/a/../b%2F?q=1", "body": body,
                     "headers": ["Content-Type: text/x"]})
    assert (result["status"], result["body"]) == (418, "teapot")
    assert result["headers"] == ["Content-Length: 6", "X-Id: 7"]
    [seen] = server.seen
    assert (seen["method"], seen["path"]) == ("PATCH", "/a/../b%2F?q=1")
    assert seen["body"] == body.encode()
    assert seen["headers"].get_all("Content-Type") == ["text/x"]
    assert seen["headers"]["User-Agent"].startswith("gpufleet/")
    assert "Expect" not in seen["headers"]


def test_reuses_the_connection_and_nothing_else(serve, send):
    server = serve(lambda h: h.reply(body=b"x"))
    results = send({"method": "POST", "url": server.url, "body": "1", "headers": ["X-Key: k"]},
                   *({"method": m, "url": server.url} for m in ("HEAD", "GET", "DELETE", "POST")))
    assert [result["body"] for result in results] == ["x", "", "x", "x", "x"]
    assert len({seen["connection"] for seen in server.seen}) == 1
    assert [s["headers"]["Content-Length"] for s in server.seen] == ["1", None, None, None, "0"]
    assert [s["headers"]["X-Key"] for s in server.seen] == ["k", None, None, None, None]


def test_keeps_only_a_few_connections(serve, send):
    servers = [serve() for _ in range(6)]
    send(*({"url": server.url} for server in [*servers, servers[0]]))
    assert len({seen["connection"] for seen in servers[0].seen}) == 2


@pytest.mark.parametrize("once, arrivals", [(False, 2), (True, 1)])
def test_only_once_stops_the_resend_on_a_dying_connection(serve, send, once, arrivals):
    server = serve(lambda h: h.hang_up() if h.command == "POST" else h.reply())
    _, result = send({"url": server.url}, {"method": "POST", "url": server.url, "once": once})
    assert result["kind"] == "unknown"
    assert [seen["method"] for seen in server.seen].count("POST") == arrivals


def test_once_shares_its_connection_with_nothing(serve, send):
    server = serve()
    send({"url": server.url, "once": True}, {"url": server.url}, {"url": server.url, "once": True})
    assert len({seen["connection"] for seen in server.seen}) == 3


def test_a_resend_that_cannot_connect_is_still_unknown(serve, send):
    def die_on_post(handler):
        if handler.command != "POST":
            return handler.reply()
        handler.server.shutdown()
        handler.server.socket.close()
        handler.hang_up()

    server = serve(die_on_post)
    _, result = send({"url": server.url}, {"method": "POST", "url": server.url})
    assert result["kind"] == "unknown"
    assert "refused" in result["error"]


def test_a_refused_connection_was_not_sent_and_shows_no_secret(send, refusing_url):
    [result] = send({"method": "POST", "url": refusing_url + "/vms?key=hush", "body": "hush",
                     "headers": ["Authorization: hush"]})
    assert result == {"kind": "retry",
                      "error": f"POST {refusing_url}/vms: cannot connect: Connection refused"}


@pytest.mark.parametrize("fault", [
    {"headers": ["X-Name: hush\r\nX-Other: b"]},
    {"method": "GET / HTTP/1.1\r\n"},
    {"url": "http://user:hush@127.0.0.1:{port}/"},
    {"url": "ftp://127.0.0.1:{port}/hush"},
    {"proxy": "gopher://user:hush@127.0.0.1:{port}"},
])
def test_a_request_that_can_never_be_sent_is_invalid(serve, send, fault):
    server = serve()
    request = {"url": server.url, **fault}
    for field in request.keys() & {"url", "proxy"}:
        request[field] = request[field].format(port=server.server_port)
    [result] = send(request)
    assert result["kind"] == "invalid"
    assert "hush" not in result["error"]
    assert not server.seen


def test_a_timeout_is_unknown_only_after_sending(serve, send):
    server = serve(lambda h: h.stall())
    with socket.create_server(("127.0.0.1", 0)) as mute:
        sent, unsent = send(
            {"url": server.url, "timeout_ms": 1000},
            {"url": f"https://127.0.0.1:{mute.getsockname()[1]}", "timeout_ms": 100})
    assert (sent["kind"], unsent["kind"]) == ("unknown", "retry")
    assert "timed out" in sent["error"]


def test_a_reply_cut_short_is_no_reply(serve, send):
    def cut(handler):
        handler.reply(body=b"half", headers={"Content-Length": 8})
        handler.hang_up()

    assert send({"url": serve(cut).url})[0]["kind"] == "unknown"


def test_shutdown_ends_a_request_and_refuses_the_next(serve, send):
    def terminate(client):
        eventually(lambda: server.seen)
        client.terminate()

    server = serve(lambda h: h.stall())
    results = send({"url": server.url}, {"url": server.url}, meanwhile=terminate)
    assert [result["kind"] for result in results] == ["unknown", "retry"]
    assert all("shutting down" in result["error"] for result in results)
    assert len(server.seen) == 1


def test_the_size_limit_counts_bytes_after_decompression(serve, send):
    def packed(handler):
        body = gzip.compress(bytes(int(handler.path[1:])), compresslevel=1)
        handler.reply(body=body, headers={"Content-Encoding": "gzip"})

    url = serve(packed).url
    announced = serve(lambda h: h.reply(headers={"Content-Length": LIMIT + 1})).url
    fits, *refused = send({"url": f"{url}/{LIMIT}"}, {"url": f"{url}/{LIMIT + 1}"},
                          {"url": announced})
    assert fits["length"] == LIMIT
    for result in refused:
        assert result["kind"] == "unknown"
        assert "larger than the limit of 64 MiB" in result["error"]


def test_headers_have_a_limit_too(serve, send):
    server = serve(lambda h: h.reply(headers={f"X-{i}": "x" * 1000 for i in range(280)}))
    assert "headers are larger than the limit" in send({"url": server.url})[0]["error"]


def test_reads_retry_after_in_both_forms(serve, send):
    noon = "Fri, 02 Jan 2026 12:00:00 GMT"
    cases = [
        ({"retry-after": "7"}, 7000),
        ({"Retry-After": "Fri, 02 Jan 2026 12:01:30 GMT", "Date": noon}, 90000),
        ({"Retry-After": "Thu, 01 Jan 2015 00:00:00 GMT"}, 0),
        ({"Retry-After": str(2**63 - 1)}, 86400000),
        ({"Retry-After": "-1"}, 0),
        ({"Retry-After": "soon"}, 0),
        ({"Retry-After-Not": "7"}, 0),
    ]
    server = serve(lambda h: h.reply(429, headers=cases[int(h.path[1:])][0]))
    results = send(*({"url": f"{server.url}/{i}"} for i in range(len(cases))))
    assert [result["retry_after_ms"] for result in results] == [want for _, want in cases]


def test_follows_a_redirect_only_when_asked_and_bare(serve, send):
    target = serve(lambda h: h.reply(body=b"there"))
    url = serve(lambda h: h.reply(302, b"moved", {"Location": target.url + "/new"})).url
    *stopped, followed = send(
        {"url": url},
        {"url": url, "follow": "https://"},
        {"url": url, "follow": "http://", "headers": ["Authorization: k"]},
        {"url": url, "follow": "http://", "method": "POST"},
        {"url": url, "follow": "http://"})
    assert [result["status"] for result in stopped] == [302] * 4
    assert (followed["status"], followed["body"]) == (200, "there")
    assert [seen["path"] for seen in target.seen] == ["/new"]


def test_a_redirect_loop_ends(serve, send):
    server = serve(lambda h: h.reply(307, headers={"Location": "/again"}))
    assert "more than 5 redirects" in send({"url": server.url, "follow": "http://"})[0]["error"]
    assert len(server.seen) == 6


def test_loopback_takes_only_a_proxy_that_is_named(serve, send):
    server, proxy = serve(), serve()
    send({"url": server.url + "/direct"}, env={"http_proxy": proxy.url})
    send({"url": server.url + "/named", "proxy": proxy.url}, env={"no_proxy": "*"})
    assert [seen["path"] for seen in server.seen] == ["/direct"]
    assert [seen["path"] for seen in proxy.seen] == [server.url + "/named"]
