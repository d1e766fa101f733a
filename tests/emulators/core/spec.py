"""Checks calls against a cloud's own OpenAPI 3 or Swagger 2 document.

We write both driver and emulator, so their agreeing proves nothing. A violation reads
"POST /v2/droplets: request: unknown field $.project_id", with the path as the spec writes it.
"""

import json
import os
import re
import unittest
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from .routes import compile_template, specificity
from .schema import Schemas

METHODS = ("get", "put", "post", "delete", "patch", "head")


class SpecMissing(unittest.SkipTest):
    """Left uncaught, it skips the test."""


def read(name):
    """The JSON of a file under shared/clouds/specs."""
    shared = os.environ.get("GPUFLEET_SHARED") or Path(__file__).resolve().parents[4] / "shared"
    path = Path(shared, "clouds", "specs", name)
    if not path.is_file():
        raise SpecMissing(f"{path} is absent; set GPUFLEET_SHARED to check against the spec")
    return json.loads(path.read_bytes())


@cache
def load(names):
    if not names:
        raise SpecMissing("this cloud has no spec to check against")
    return Spec([read(name) for name in names])


def base_path(document):
    servers = document.get("servers") or [{"url": document.get("basePath", "")}]
    return urlsplit(servers[0]["url"]).path.rstrip("/")


def typed(text, schema):
    """A query parameter as the JSON value that it stands for."""
    if schema.get("type") in ("integer", "number", "boolean"):
        try:
            return json.loads(text)
        except ValueError:
            return text
    return text


class Operation:
    def __init__(self, schemas, method, template, item):
        self.schemas, self.definition = schemas, item[method]
        self.method, self.template = method.upper(), template
        self.pattern = compile_template(template, re.IGNORECASE)
        self.parameters = [schemas.resolve(parameter) for source in (item, self.definition)
                           for parameter in source.get("parameters", [])]

    def check_query(self, query):
        known = {p["name"]: p for p in self.parameters if p.get("in") == "query"}
        for name in query.keys() - known.keys():
            yield f"unknown query parameter {name}"
        for name, parameter in known.items():
            inline = {key: value for key, value in parameter.items() if key != "required"}
            schema = self.schemas.resolve(parameter.get("schema", inline))
            if name not in query:
                if parameter.get("required"):
                    yield f"missing query parameter {name}"
            elif schema.get("type") != "array":
                for error in self.schemas.errors(typed(query[name], schema), schema):
                    yield f"query parameter {name}: {error}"

    def check_request(self, request):
        body = self.schemas.resolve(self.definition.get("requestBody", {})) or next(
            (p for p in self.parameters if p.get("in") == "body"), {})
        if not request.body:
            if body.get("required"):
                yield "missing body"
        elif "x-www-form-urlencoded" in request.headers.get("content-type", ""):
            if not (any("form" in kind for kind in body.get("content", {}))
                    or any(p.get("in") == "formData" for p in self.parameters)):
                yield "unexpected form"
        elif not body:
            yield "unexpected body"
        else:
            yield from self._check_body(request.body, body, is_request=True)

    def check_reply(self, reply):
        responses = self.definition.get("responses", {})
        keys = [str(reply.status), f"{reply.status // 100}XX"]
        if reply.status >= 400 or not any(key.startswith("2") for key in responses):
            keys.append("default")
        response = next((responses[key] for key in keys if key in responses), None)
        if response is None:
            if reply.status < 400:  # no spec lists all of its errors
                yield f"unknown status {reply.status}"
        elif reply.body:
            yield from self._check_body(reply.body, self.schemas.resolve(response))

    def _check_body(self, body, holder, is_request=False):
        media = next((m for kind, m in holder.get("content", {}).items() if "json" in kind), holder)
        if "schema" not in media:
            return
        try:
            value = json.loads(body)
        except ValueError:
            yield "the body is not JSON"
            return
        yield from self.schemas.errors(value, media["schema"], is_request)
        if is_request:
            for path in self.schemas.unknown_fields(value, [media["schema"]]):
                yield f"unknown field {path}"


class Spec:
    def __init__(self, documents):
        self._operations = []
        self._verdicts = {}
        for document in documents:
            schemas = Schemas(document)
            self._operations += (Operation(schemas, method, base_path(document) + path, item)
                                 for path, item in document["paths"].items()
                                 for method in METHODS if method in item)
        self._operations.sort(key=lambda operation: specificity(operation.template))

    def violations(self, call):
        request, reply = call.request, None if call.faulted else call.reply
        operation = next((o for o in self._operations if o.method == request.method
                          and o.pattern.fullmatch(request.raw_path)), None)
        if operation is None:
            return [f"{request.method} {request.path}: unknown route"]
        found = self._once(operation, "request", request.raw_query,
                           operation.check_query(request.query))
        found += self._once(operation, "request",
                            (request.headers.get("content-type"), request.body),
                            operation.check_request(request))
        if reply:
            found += self._once(operation, f"reply {reply.status}", reply.body,
                                operation.check_reply(reply))
        return found

    def _once(self, operation, part, content, check):
        """Polls and sweeps repeat themselves, so the generator `check` is seldom run."""
        key = (operation, part, content)
        if key not in self._verdicts:
            self._verdicts[key] = [f"{operation.method} {operation.template}: {part}: {text}"
                                   for text in check]
        return list(self._verdicts[key])
