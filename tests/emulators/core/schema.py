"""JSON Schema as OpenAPI and Swagger documents use it."""

from functools import cached_property
from urllib.parse import unquote

COMBINERS = ("allOf", "anyOf", "oneOf")


def or_null(check):
    def checked(validator, value, instance, schema):
        if instance is not None or not (schema.get("nullable") or schema.get("x-nullable")):
            yield from check(validator, value, instance, schema) or ()
    return checked


class Schemas:
    """The schemas of one document."""

    def __init__(self, document):
        self._document = document

    def resolve(self, node):
        """Follows references. One that leads out of the document allows anything."""
        while isinstance(node, dict) and "$ref" in node:
            reference, node = node["$ref"], self._document
            if not reference.startswith("#/"):
                return {}
            for key in reference[2:].split("/"):
                key = unquote(key).replace("~1", "/").replace("~0", "~")
                node = node[int(key)] if isinstance(node, list) else node.get(key, {})
        return node if isinstance(node, dict) else {}

    def errors(self, value, schema, is_request=False):
        from jsonschema.exceptions import best_match

        validator = self._request_validator if is_request else self._reply_validator
        for error in validator(schema).iter_errors(value):
            error = best_match([error])
            path = "".join("[]" if isinstance(key, int) else f".{key}"
                           for key in error.absolute_path)
            yield f"${path}: {error.message[:300]}"

    def unknown_fields(self, value, schemas, path="$"):
        """Paths that no branch of the schemas names. JSON Schema itself lets them pass."""
        branches = [branch for schema in schemas for branch in self._branches(schema)]
        if isinstance(value, list):
            items = [branch["items"] for branch in branches if "items" in branch]
            for item in value:
                yield from self.unknown_fields(item, items, path + "[]")
        elif isinstance(value, dict):
            named = [branch["properties"] for branch in branches if branch.get("properties")]
            others = [branch["additionalProperties"] for branch in branches
                      if branch.get("additionalProperties", False) is not False]
            for key, item in value.items():
                if known := [fields[key] for fields in named if key in fields] or others:
                    yield from self.unknown_fields(item, known, f"{path}.{key}")
                elif named:
                    yield f"{path}.{key}"

    def _branches(self, schema):
        schema = self.resolve(schema)
        yield schema
        for combiner in COMBINERS:
            for branch in schema.get(combiner, []):
                yield from self._branches(branch)

    @cached_property
    def _request_validator(self):
        return self._validator(exempt="readOnly")

    @cached_property
    def _reply_validator(self):
        return self._validator(exempt="writeOnly")

    def _validator(self, exempt):
        import jsonschema

        modern = self._document.get("openapi", "").startswith("3.1")
        base = jsonschema.Draft202012Validator if modern else jsonschema.Draft4Validator

        def reference(validator, target, instance, schema):
            return validator.descend(instance, self.resolve({"$ref": target}))

        def required(validator, names, instance, schema):
            fields = schema.get("properties", {})
            names = [name for name in names if not self.resolve(fields.get(name)).get(exempt)]
            return base.VALIDATORS["required"](validator, names, instance, schema)

        # Real specs write oneOf for branches that overlap, and tell them apart by other means.
        keywords = {**base.VALIDATORS, "$ref": reference, "required": required,
                    "oneOf": base.VALIDATORS["anyOf"]}
        return jsonschema.validators.extend(
            base, {name: or_null(check) for name, check in keywords.items()})
