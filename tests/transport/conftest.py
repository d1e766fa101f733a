"""A loopback server whose replies each test scripts, and the C client that talks to it."""

import json
import os
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def reply(self, status=200, body=b"", headers=()):
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def hang_up(self):
        self.close_connection = True

    def stall(self):
        self.server.finished.wait()
        self.hang_up()

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append({
            "method": self.command, "path": self.path, "headers": self.headers, "body": body,
            "connection": self.connection,
        })
        self.server.script(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def handle(self):
        with suppress(OSError):  # the client hangs up on replies that it refuses
            super().handle()


class Server(ThreadingHTTPServer):
    def __init__(self, script, tls):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.script, self.seen, self.finished = script, [], threading.Event()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.finished.set()
        self.shutdown()
        self.server_close()


@pytest.fixture
def serve():
    """serve(script) calls script(handler) for each request, and lists them in .seen."""
    servers = []

    def start(script=Handler.reply, tls=None):
        servers.append(Server(script, tls))
        return servers[-1]

    yield start
    for server in servers:
        server.close()


@pytest.fixture
def send(program):
    """send(*requests) gives their results; meanwhile(process) runs while they are under way."""
    inherited = {
        name: value for name, value in os.environ.items()
        if not name.lower().endswith("_proxy") and not name.startswith("SSL_CERT_")
    }

    def run(*requests, env=(), meanwhile=None):
        with subprocess.Popen([program("http_client")], env={**inherited, **dict(env)},
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as client:
            client.stdin.write(json.dumps(requests).encode())
            client.stdin.close()
            if meanwhile:
                meanwhile(client)
            output = client.stdout.read()
        assert client.returncode == 0
        return json.loads(output)

    return run
