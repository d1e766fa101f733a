"""Requests, replies and the record of a call."""

import json
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import parse_qsl, unquote


class Refusal(Exception):
    """Raised by a handler. Emulator.error_reply puts it in the cloud's words."""

    def __init__(self, status, message, code=None, headers=None):
        super().__init__(message)
        self.status, self.message, self.code, self.headers = status, message, code, headers or {}


class Request:
    """`headers` has lower-case names. `raw_path`, `raw_query` and `body` are as they were sent."""

    def __init__(self, method, target, headers=None, body=b"", connection=0):
        self.method, self.target, self.body = method, target, body
        self.headers = headers or {}
        self.connection = connection  # the same number for requests that shared one
        self.raw_path, _, self.raw_query = target.partition("?")
        self.path = unquote(self.raw_path)
        self.account = None  # set once it is authenticated

    @cached_property
    def query(self):
        return dict(parse_qsl(self.raw_query, keep_blank_values=True))

    @cached_property
    def form(self):
        return dict(parse_qsl(self.body.decode(errors="replace"), keep_blank_values=True))

    @cached_property
    def json(self):
        try:
            return json.loads(self.body)
        except ValueError as error:
            raise Refusal(400, f"the body is not JSON: {error}") from None

    @property
    def bearer(self):
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        return token if scheme.lower() == "bearer" else None


class Reply:
    """`body` is None, bytes or text to send as they are, or a value to send as JSON."""

    def __init__(self, status=200, body=None, headers=None, content_type="application/json"):
        if isinstance(body, str):
            body = body.encode()
        elif body is not None and not isinstance(body, bytes):
            body = json.dumps(body, separators=(",", ":")).encode()
        self.status, self.body, self.headers = status, body or b"", dict(headers or {})
        self.content_type = content_type

    @classmethod
    def of(cls, result):
        """From what a handler returns: a Reply, (status, body), or the body of a 200."""
        if isinstance(result, cls):
            return result
        return cls(*result) if isinstance(result, tuple) else cls(200, result)

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Call:
    number: int  # from 1
    time: float  # by the emulator's clock
    operation: str  # what fault patterns are matched against: "POST /v2/droplets"
    request: Request
    reply: Reply | None = None  # None while it is held, or if the connection was dropped
    faulted: bool = False  # the reply is a fault's and not the cloud's

    @property
    def method(self):
        return self.request.method

    @property
    def path(self):
        return self.request.path

    @property
    def status(self):
        return self.reply.status if self.reply else None

    def __repr__(self):
        return f"<call {self.number}: {self.method} {self.request.target} -> {self.status}>"
