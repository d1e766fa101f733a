"""Checks requests and replies against AWS's own API models, which are not OpenAPI."""

import json
from functools import cache
from xml.etree import ElementTree

from ..core import spec
from .wire import nested


@cache
def load(names):
    return Models([spec.read(name) for name in names])


def request_name(protocol, name, member):
    if protocol != "ec2":
        return name
    location = member.get("locationName", name)
    return member.get("queryName") or location[0].upper() + location[1:]


def reply_name(protocol, name, member):
    return member.get("locationName", name)


def from_xml(element):
    children = [(child.tag.rpartition("}")[2], from_xml(child)) for child in element]
    if children and children[0][0] == "item":
        return [value for _, value in children]
    return dict(children) if children else element.text


def departures(model, naming, shape_name, value, path):
    shape = model["shapes"][shape_name]
    kind = {"structure": dict, "list": list}.get(shape["type"])
    if value is None:
        return
    if kind is not (type(value) if isinstance(value, (dict, list)) else None):
        yield f"{path} is no {shape['type']}"
    elif kind is list:
        for item in value:
            yield from departures(model, naming, shape["member"]["shape"], item, path + "[]")
    elif kind is dict:
        wire = {naming(model["metadata"]["protocol"], name, member): (name, member)
                for name, member in shape["members"].items()}
        yield from (f"{path}.{key} is missing" for key, (name, _) in wire.items()
                    if name in shape.get("required", []) and key not in value)
        for key, each in value.items():
            if key in wire:
                yield from departures(model, naming, wire[key][1]["shape"], each, f"{path}.{key}")
            else:
                yield f"unknown field {path}.{key}"
    elif (value not in shape.get("enum", [value])
          or shape["type"] == "boolean" and value not in ("true", "false")
          or shape["type"] == "integer" and not str(value).lstrip("-").isdigit()):
        yield f"{path} cannot be {value}"


class Models:
    def __init__(self, models):
        self.models = models

    def violations(self, call):
        name = call.operation.removeprefix("POST ")
        model = next((each for each in self.models if name in each["operations"]), None)
        if not model:
            return [f"{call.operation}: unknown action"]
        found = [*self._of_request(model, name, call.request)]
        if call.status == 200 and not call.faulted:
            found += self._of_reply(model, model["operations"][name].get("output"), call.reply)
        return [f"{call.operation}: {text}" for text in found]

    @staticmethod
    def _of_request(model, name, request):
        metadata = model["metadata"]
        if metadata["protocol"] == "json":
            fields = request.json
            if request.headers["x-amz-target"] != f"{metadata['targetPrefix']}.{name}":
                yield "wrong X-Amz-Target"
        else:
            fields = nested(request.form)
            del fields["Action"]
            if fields.pop("Version") != metadata["apiVersion"]:
                yield "wrong Version"
        yield from departures(model, request_name, model["operations"][name]["input"]["shape"],
                              fields, "request")

    @staticmethod
    def _of_reply(model, output, reply):
        if not output:
            return []
        is_json = model["metadata"]["protocol"] == "json"
        body = json.loads(reply.body) if is_json else from_xml(ElementTree.fromstring(reply.body))
        if "resultWrapper" in output:
            body = body[output["resultWrapper"]]
        return departures(model, reply_name, output["shape"], body, "reply")
