"""Sharing: a rate limit between Fleets, and the workers between clouds."""

import time

from bench.report import row
from bench.rig import Rig, control_plane, wait
from support.controlplane import ControlPlane

RATE_LIMIT_SECONDS = 130  # more than two of the cloud's windows


def time_to_ready(rig: Rig, name: str, nodes: int) -> float:
    began = time.perf_counter()
    rig.create_fleet(name, nodes, backends=["do"])
    rig.wait_ready(name)
    return time.perf_counter() - began


def under_the_rate_limit(plane: ControlPlane) -> None:
    with Rig(plane, requestsPerMinute=None) as rig:
        rig.cloud.rate_limits = True
        began = time.monotonic()
        rig.create_fleet("large", 1000)
        wait(lambda: rig.cloud.machines_made >= 150)
        time.sleep(5)
        row("At 250 calls a minute: 2 machines to Ready, behind 1,000",
            time_to_ready(rig, "small", 2), "s")
        time.sleep(max(0, began + RATE_LIMIT_SECONDS - time.monotonic()))
        row(f"Machines launched in {RATE_LIMIT_SECONDS} s", rig.cloud.machines_made)
        row("Calls that the cloud throttled", rig.cloud.status_counts[429], "", 0)


def beside_a_hang(plane: ControlPlane, rounds: int) -> None:
    with Rig(plane) as rig:
        alone = [time_to_ready(rig, f"alone{n}", 50) for n in range(rounds)]
        hung = rig.new_cloud()
        rig.add_backend("hung", hung)
        hang = hung.hang()
        rig.create_fleet("stuck", 500, backends=["hung"])
        hang.wait()
        time.sleep(2)
        beside = [time_to_ready(rig, f"beside{n}", 50) for n in range(rounds)]
        hung.clear_faults()
    row("50 machines to Ready", alone, "s")
    row("The same, while another cloud hangs on a Fleet of 500", beside, "s")


def limits(rounds: int) -> None:
    with control_plane() as plane:
        beside_a_hang(plane, rounds)
        under_the_rate_limit(plane)
