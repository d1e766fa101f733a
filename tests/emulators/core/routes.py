"""Finds the handler of a request."""

import re
from functools import cache
from urllib.parse import unquote


def route(method, template, public=False):
    """Marks a method as `handler(self, request, **parameters)`. It may be given several routes.

    `{name}` in the template takes one segment of the path, and `{name*}` any number of them. The
    template is matched against Emulator.route_key. A public route needs no credentials.
    """
    def mark(handler):
        handler.routes = [*getattr(handler, "routes", []), (method, template, public)]
        return handler
    return mark


def compile_template(template, flags=0):
    pattern = ""
    for position, piece in enumerate(re.split(r"\{([^}]+)\}", template)):
        if position % 2 == 0:
            pattern += re.escape(piece)
        else:
            pattern += "(.+)" if piece.endswith("*") else "([^/]+)"
    return re.compile(pattern, flags)


def specificity(template):
    """Sorts /projects/default ahead of /projects/{id}."""
    return -len(re.sub(r"\{[^}]+\}", "", template))


@cache
def routes_of(cls):
    found = [(template, method, public, name) for name in dir(cls)
             for method, template, public in getattr(getattr(cls, name), "routes", [])]
    table = {}
    for template, method, public, name in sorted(found, key=lambda row: specificity(row[0])):
        parameters = re.findall(r"\{(\w+)\*?\}", template)
        table.setdefault(method, []).append((compile_template(template), parameters, public, name))
    return table


def find_route(emulator, method, key):
    """(handler, parameters, public); the handler is None if there is none."""
    for pattern, parameters, public, name in routes_of(type(emulator)).get(method, []):
        if match := pattern.fullmatch(key):
            values = map(unquote, match.groups())
            return getattr(emulator, name), dict(zip(parameters, values)), public
    return None, {}, False
