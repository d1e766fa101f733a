"""Waiting for what another process does.

A check is a function of no arguments. It does not hold when it returns something false, fails an
assertion, or looks up what is not there yet (a key, an index or an API object).
"""

import inspect
import time
from typing import Any, Callable, Optional, Tuple

Check = Callable[[], Any]


def _attempt(check: Check) -> Tuple[Any, Optional[str]]:
    """Returns the check's result and, unless it holds, what was seen instead."""
    try:
        result = check()
    except (AssertionError, LookupError) as error:
        return None, f"{type(error).__name__}: {error}"
    # A function made of assertions returns None when they all pass.
    if result or (result is None and _only_asserts(check)):
        return result, None
    return result, f"it returned {result!r}"


def _source(check: Check) -> str:
    try:
        return inspect.getsource(check).strip()
    except (OSError, TypeError):
        return repr(check)


def _only_asserts(check: Check) -> bool:
    if getattr(check, "__name__", "<lambda>") == "<lambda>":
        return False
    words = {line.split()[0] for line in _source(check).splitlines() if line.strip()}
    return "assert" in words and "return" not in words


def eventually(check: Check, what: str = "", timeout: float = 60) -> Any:
    """Polls until the check holds, and returns its result."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    pause = 0.02
    while True:
        result, seen = _attempt(check)
        if seen is None:
            return result
        if time.monotonic() >= deadline:
            raise AssertionError(f"waited {timeout:g} s for {what or _source(check)}\nlast, {seen}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.25)


def consistently(check: Check, what: str = "", duration: float = 2) -> None:
    """Polls for `duration` seconds, and fails as soon as the check does not hold."""
    __tracebackhide__ = True
    start = time.monotonic()
    while True:
        elapsed = time.monotonic() - start
        _, seen = _attempt(check)
        if seen is not None:
            raise AssertionError(f"after {elapsed:.1f} s, not so: {what or _source(check)}\n{seen}")
        if elapsed >= duration:
            return
        time.sleep(0.1)
