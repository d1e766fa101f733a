"""Ids, errors and retry tokens as OCI has them."""

from .. import Refusal

CORE = "/20160918"
TOKEN_LIFETIME = 24 * 3600


def tenancy_of(account):
    return f"ocid1.tenancy.oc1..tenancy{account.number}"


def compartment_of(account):
    return f"ocid1.compartment.oc1..compartment{account.number}"


def require(condition, message, code=None, status=400):
    if not condition:
        raise Refusal(status, message, code)


def found(thing):
    require(thing, "Authorization failed or requested resource not found.", status=404)
    return thing


def check_compartment(request, fields):
    found(fields.get("compartmentId") in (compartment_of(request.account),
                                          tenancy_of(request.account)))


def once(request, now, make, exists):
    """What `make` returns, unless the request's retry token has made something already."""
    token, tokens = request.headers.get("opc-retry-token"), request.account.extra["tokens"]
    require(len(token or "") <= 64, "The retry token is too long.")
    if token and token in tokens and now < tokens[token][0] + TOKEN_LIFETIME:
        _, body, made = tokens[token]
        require(body == request.body and exists(made), "The retry token has been invalidated.",
                "InvalidatedRetryToken", 409)
        return made
    made = make()
    tokens[token] = (now, request.body, made)
    return made
