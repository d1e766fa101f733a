"""Google's discovery documents, recast as Swagger so that calls can be checked against them."""

from functools import cache

from ..core import spec

QUOTED_NUMBERS = {"int64": r"^-?\d+$", "uint64": r"^\d+$"}


def schema_of(node):
    if "$ref" in node:
        return {"$ref": f"#/definitions/{node['$ref']}"}
    schema = {key: node[key] for key in ("type", "enum") if node.get(key, "any") != "any"}
    if node.get("format") in QUOTED_NUMBERS:
        schema["pattern"] = QUOTED_NUMBERS[node["format"]]
    for key in ("items", "additionalProperties"):
        if key in node:
            schema[key] = schema_of(node[key])
    if "properties" in node:
        schema["properties"] = {key: schema_of(value) for key, value in node["properties"].items()}
    return schema


def methods_of(resource):
    yield from resource.get("methods", {}).values()
    for child in resource.get("resources", {}).values():
        yield from methods_of(child)


def swagger_of(document):
    paths = {}
    for method in methods_of(document):
        parameters = [{"name": name, "in": "query", "schema": schema_of(parameter)}
                      for name, parameter in (document["parameters"] | method["parameters"]).items()
                      if parameter["location"] == "query"]
        if "request" in method:
            parameters.append({"name": "body", "in": "body", "required": True,
                               "schema": schema_of(method["request"])})
        path = "/" + document["servicePath"] + method["path"].replace("{+parent}", "{parent*}")
        paths.setdefault(path, {})[method["httpMethod"].lower()] = {
            "parameters": parameters,
            "responses": {"200": {"schema": schema_of(method["response"])}}}
    return {"paths": paths,
            "definitions": {name: schema_of(node) for name, node in document["schemas"].items()}}


@cache
def load():
    return spec.Spec([swagger_of(spec.read(f"gcp/{name}.v1.json"))
                      for name in ("compute", "cloudbilling")])
