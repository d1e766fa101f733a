"""Stateful stand-ins for the clouds' APIs. `core/emulator.py` says how to use and write one.

Every module or package here, but `core` and those that start with `_` or `test_`, is one cloud. It
is named after the Backend type, and exports an Emulator whose `name` is the same.
"""

import importlib
import pkgutil

from .core.account import Account, Machine, NoQuota, NoStock
from .core.emulator import Emulator
from .core.faults import DROP
from .core.messages import Refusal, Reply, Request
from .core.routes import route
from .core.spec import SpecMissing

__all__ = ["DROP", "Account", "Emulator", "Machine", "NoQuota", "NoStock", "Refusal", "Reply",
           "Request", "SpecMissing", "load", "names", "route"]


def names():
    """The clouds that have an emulator."""
    return sorted(module.name for module in pkgutil.iter_modules(__path__)
                  if module.name not in ("core", "conftest")
                  and not module.name.startswith(("_", "test_")))


def load(name):
    """The Emulator class of a cloud."""
    if name not in names():
        raise LookupError(f"no emulator for {name!r}; there are: {', '.join(names())}")
    for value in vars(importlib.import_module(f".{name}", __name__)).values():
        if isinstance(value, type) and issubclass(value, Emulator) and value.name == name:
            return value
    raise LookupError(f"{__name__}.{name} has no Emulator whose name is {name!r}")
