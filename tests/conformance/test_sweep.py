"""For each call of a Fleet's whole life: it fails, or its reply is lost, or the controller dies."""

import re
from collections import Counter
from dataclasses import dataclass

import pytest

from emulators import DROP

# A poll that only repeats the last ones, with nothing changed in between, shows nothing new.
MOST_REPEATS = 1
CHANGE_FAULTS = ("fails before", "fails after", "dropped after", "killed after")
READ_FAULTS = ("fails before",)


@dataclass(frozen=True)
class Step:
    number: int
    operation: str
    is_change: bool
    follows: str  # the last change before it

    @property
    def shape(self):
        return without_ids(self.operation), without_ids(self.follows)


def without_ids(operation):
    return re.sub(r"(?<=/)(?!v\d\w*(/|$))[^/]*\d[^/]*", "*", operation)


def record(new_life, variant):
    """The steps of a life in which nothing goes wrong."""
    with new_life(variant, nodes=1) as life:
        life.live()
        kinds = life.stage.send("calls")["requests"]
        assert len(kinds) == len(life.cloud.calls), "a request went elsewhere than to the emulator"
    steps, follows = [], ""
    for call, kind in zip(life.cloud.calls, kinds):
        steps.append(Step(call.number, call.operation, kind == "c", follows))
        follows = call.operation if kind == "c" else follows
    return steps


def cases(steps, plain_steps):
    """A variant leaves to the plain life the reads that they have in common."""
    seen = Counter(step.shape for step in plain_steps)
    plain_operations = {step.shape[0] for step in plain_steps}
    is_novel = {step.shape[0] for step in steps} != plain_operations
    for step in steps:
        seen[step.shape] += 1
        if step.is_change and is_novel:
            yield from ((step, fault) for fault in CHANGE_FAULTS)
        elif step.is_change:
            yield step, "killed after"
        elif seen[step.shape] <= MOST_REPEATS:
            yield from ((step, fault) for fault in READ_FAULTS)


def live_through(new_life, variant, step, fault):
    kill = step.number if fault == "killed after" else 0
    with new_life(variant, nodes=1, kill_after_call=kill) as life:
        if fault == "fails before":
            life.cloud.fail_before(call=step.number)
        elif not kill:
            life.cloud.fail_after(call=step.number, status=DROP if "dropped" in fault else 500)
        life.live()
        struck = life.cloud.calls[step.number - 1]
        assert without_ids(struck.operation) == step.shape[0], "lives differ before their fault"


def test_any_call_may_go_wrong(new_life, excuse, variant):
    plain_steps = record(new_life, None) if variant else []
    for step, fault in cases(record(new_life, variant), plain_steps):
        case = f"{variant or 'plain'}: {fault} {step.operation}"
        try:
            if not excuse(case):
                live_through(new_life, variant, step, fault)
        except AssertionError as error:
            pytest.fail(f"{case} (call {step.number}): {error}")
