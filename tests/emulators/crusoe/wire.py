"""The conventions of Crusoe's requests and replies."""

import base64
import hmac
import re
import time
from urllib.parse import parse_qsl, urlencode

from .. import Refusal

PROJECT = "/v1/projects/{project}"
LOCATIONS = ("us-east1-a", "us-southcentral1-a", "eu-iceland1-a")


def signature(secret, request, timestamp):
    pairs = sorted(parse_qsl(request.raw_query, keep_blank_values=True), key=lambda pair: pair[0])
    message = f"{request.path}\n{urlencode(pairs)}\n{request.method}\n{timestamp}\n"
    digest = hmac.digest(base64.urlsafe_b64decode(secret + "=="), message.encode(), "sha256")
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")


def require(condition, message):
    if not condition:
        raise Refusal(400, message)


def body_of(request, *required):
    require("json" in request.headers.get("content-type", ""), "the body must be JSON")
    for name in required:
        require(request.json.get(name), f"{name} is required")
    if "name" in required:
        require(re.fullmatch(r"[a-z][a-z0-9-]{0,62}", request.json["name"]), "invalid name")
    return request.json


def found(thing):
    """The spec has no 404: what is gone looks like what is forbidden."""
    if thing is None:
        raise Refusal(403, "unauthorized")
    return thing


def timestamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))
