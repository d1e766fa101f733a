"""The local driver makes no calls, but the controller may still die after any of its changes."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

from conformance.stage import NAMESPACE
from support.wait import eventually


def processes_of(fleet):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if f"GPUFLEET_FLEET={fleet}".encode() in path.read_bytes().split(b"\0"):
                found.append(int(path.parent.name))
    return found


def live(stage, root, **options):
    """Returns the number of changes. Other tests' machines may be on the host at the time."""
    fleet = f"conform-{secrets.token_hex(4)}"
    stage.begin(**options)
    stage.apply("namespaces", NAMESPACE)
    stage.apply("backends", "main", spec={"type": "local"})
    stage.apply("fleets", fleet, spec={"nodes": 2, "setup": "exec sleep 120"})
    stage.wait("fleets", fleet, "Ready")
    assert len(list(root.glob("conform-*"))) == 2

    stage.remove("fleets", fleet)
    stage.remove("backends", "main")
    assert list(root.glob("conform-*")) == []
    eventually(lambda: not processes_of(fleet))
    return stage.send("calls")["changes"]


def test_killed_after_any_change(stage, tmp_path):
    root = tmp_path / f"gpufleet-local-{os.geteuid()}"
    changes = live(stage, root)
    assert changes >= 4
    # How many steps a removal takes depends on how soon real processes end.
    for change in range(1, min(changes, 6) + 1):
        live(stage, root, kill_after_change=change)
