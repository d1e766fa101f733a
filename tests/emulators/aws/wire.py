"""EC2's query protocol: nested forms in, XML out, and its filters and pages."""

import time
from fnmatch import fnmatchcase
from xml.sax.saxutils import escape

from .. import Refusal, Reply, route


def action(name, public=False):
    return route("POST", name, public)


def refusal(code, message=None, status=400):
    return Refusal(status, message or code, code)


def nested(form):
    """{"Tag.1.Key": "a"} as {"Tag": [{"Key": "a"}]}. Lists must count from 1."""
    tree = {}
    for path, value in form.items():
        *parents, leaf = path.split(".")
        node = tree
        for parent in parents:
            node = node.setdefault(parent, {})
        node[leaf] = value
    return with_lists(tree)


def with_lists(node):
    if not isinstance(node, dict):
        return node
    if "1" in node:
        return [with_lists(node[str(number + 1)]) for number in range(len(node))]
    return {key: with_lists(value) for key, value in node.items()}


def markup(value):
    if isinstance(value, dict):
        return "".join(f"<{key}>{markup(each)}</{key}>" for key, each in value.items()
                       if each is not None and key != "region")
    if isinstance(value, list):
        return "".join(f"<item>{markup(each)}</item>" for each in value)
    return str(value).lower() if isinstance(value, bool) else escape(str(value))


def document(root, body, status=200):
    """A record's `region` is the emulator's own, and is left out."""
    return Reply(status, '<?xml version="1.0" encoding="UTF-8"?>\n'
                 f'<{root} xmlns="http://ec2.amazonaws.com/doc/2016-11-15/">'
                 f"{markup(body)}</{root}>", content_type="text/xml;charset=UTF-8")


def answer(request, **body):
    return document(request.form["Action"] + "Response", body)


def iso(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%S.000Z", time.gmtime(seconds))


def tag_set(tags):
    return [{"key": key, "value": value} for key, value in tags.items()]


def tags_for(request, resource_type):
    tags = {tag["Key"]: tag["Value"] for each in request.fields.get("TagSpecification", [])
            if each["ResourceType"] == resource_type for tag in each["Tag"]}
    if len(tags) > 50 or any(key.startswith("aws:") or len(key) > 128 or len(value) > 256
                             for key, value in tags.items()):
        raise refusal("InvalidParameterValue", "a tag is reserved, too long or one too many")
    return tags


def filtered(request, records, known=None):
    """Those of the caller's region that pass its filters. `known` maps a filter to a field."""
    records = [each for each in records if each.get("region", request.region) == request.region]
    for wanted in request.fields.get("Filter", []):
        name = wanted["Name"]
        if not name.startswith("tag:") and name not in (known or {}):
            raise refusal("InvalidParameterValue", f"The filter '{name}' is invalid")

        def values(record):
            if name.startswith("tag:"):
                return [tag["value"] for tag in record.get("tagSet", []) if tag["key"] == name[4:]]
            return [markup(record[known[name]])]

        records = [each for each in records if any(
            fnmatchcase(value, pattern) for value in values(each) for pattern in wanted["Value"])]
    return records


def page(request, name, records, most):
    start = int(request.fields.get("NextToken", "at+0=")[3:-1])
    end = start + min(int(request.fields.get("MaxResults", most)), most)
    return answer(request, **{name: records[start:end]},
                  nextToken=f"at+{end}=" if end < len(records) else "")
