"""Runs on booted guests with real Docker, beside bare ssh and docker run."""

import subprocess
import time
from typing import Any, List, Sequence

from bench.report import row
from bench.rig import api_writes, cpu_seconds, memory_mb, wait
from bench.run_rig import GuestRig, Site
from bench.sandboxes import SandboxFleet
from support.guests import image as images
from support.guests.mirror import BUSYBOX

RANKS, CROWD, CROWD_STARTS, LOG_BYTES = 4, 200, 21, 100_000_000
# Guests share this clock with us, and busybox's date has only whole seconds.
CLOCK = "cat /proc/uptime"
WRITE_LOG = f"yes 'step 1234, loss 0.12345, 1234 tokens a second' | head -c {LOG_BYTES}"


def now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def start_delays(rig: GuestRig, nodes: int, **spec: Any) -> List[float]:
    began = now()
    name = rig.start(nodes=nodes, command=CLOCK, **spec)
    return [reading - began for reading in rig.clock_readings(name, nodes)]


def start_floor(rig: GuestRig) -> float:
    began = now()
    output = subprocess.check_output(rig.ssh(f"docker run --rm --network=host {BUSYBOX} {CLOCK}"))
    return float(output.split()[0]) - began


def release_delay(rig: GuestRig) -> float:
    [ended] = rig.clock_readings(rig.start(machines=rig.machines, command=CLOCK))
    deleted: float = rig.cloud.calls_to("DELETE /v2/droplets/*")[-1].time
    return deleted + now() - float(rig.cloud.now()) - ended


def reading_rate(argv: Sequence[object]) -> float:
    """Megabytes a second, from the program's start to the log's last byte."""
    began = now()
    with subprocess.Popen(list(map(str, argv)), bufsize=0, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as reader:
        assert reader.stdout
        left = LOG_BYTES
        while left > 0:
            chunk = reader.stdout.read(1 << 20)
            assert chunk, f"{argv[0]} ended {left} bytes early"
            left -= len(chunk)
        took = now() - began
        reader.terminate()
    return LOG_BYTES / 1e6 / took


def follow_log(rig: GuestRig, rounds: int) -> None:
    name = rig.start(fleet="pool", command=f"{WRITE_LOG} || true; sleep 3600")
    rig.guest.run(f"{WRITE_LOG} >/var/tmp/log")
    follow = [rig.controller.program, "logs", "-f", name, "--kubeconfig", rig.kubeconfig]
    reading_rate(follow)  # waits until it is all written
    pairs = [(reading_rate(follow), reading_rate(rig.ssh("cat /var/tmp/log")))
             for _ in range(rounds)]
    ours = row("Following a 100 MB log", [pair[0] for pair in pairs], "MB/s")
    floor = row("Floor: ssh and cat", [pair[1] for pair in pairs], "MB/s")
    row("Following a log, time over the floor", floor / ours, "times", 2)
    rig.runs.delete(name)


def compare_starts(busy: GuestRig, idle: GuestRig, where: str, **spec: Any) -> None:
    """In turns, so that both bear the load of the crowd's machines, which share these cores."""
    pairs = [(start_delays(busy, 1, **spec)[0], start_delays(idle, 1, **spec)[0])
             for _ in range(CROWD_STARTS)]
    beside = row(f"Apply to start {where}, beside {CROWD} Runs", [pair[0] for pair in pairs], "s")
    alone = row(f"Apply to start {where}, with none", [pair[1] for pair in pairs], "s")
    # A third is how much times vary on one machine.
    row(f"The first over the second, {where}", beside / alone, "times", 1.33)


def crowd(site: Site, rig: GuestRig) -> None:
    idle = site.enter_context(GuestRig(site, 1))
    site.enter_context(SandboxFleet(idle.world, site, "crowd", 1))
    hosts = site.enter_context(SandboxFleet(rig.world, site, "crowd", CROWD + 1))
    for _ in range(CROWD):
        rig.start(fleet="crowd", image=None, command="sleep 3600")
    wait(lambda: sum(run.get("status", {}).get("phase") == "Running"
                     for run in rig.kube.list("Run")) == CROWD, every=2)
    time.sleep(5)  # for the last Events
    pid = rig.controller.process.pid
    writes, cpu = api_writes(site.plane), cpu_seconds(pid)
    time.sleep(60)
    row(f"{CROWD} Runs, controller CPU in a minute at rest", cpu_seconds(pid) - cpu, "s")
    row(f"{CROWD} Runs, API writes in that minute", api_writes(site.plane) - writes, "", 0)
    row(f"{CROWD} Runs, open SSH connections", hosts.connections())
    compare_starts(rig, idle, "on a guest", fleet="pool")
    compare_starts(rig, idle, "in a sandbox", fleet="crowd", image=None)
    row(f"{CROWD} Runs, peak memory", memory_mb(pid, "VmHWM"), "MB", 40)


def runs(rounds: int) -> None:
    if obstacle := images.obstacle("container"):
        print(f"| Runs | not measured: {obstacle} | |")
        return
    with Site() as site:
        rig = site.enter_context(GuestRig(site, RANKS))
        floor = row("Floor: ssh and docker run", [start_floor(rig) for _ in range(rounds)], "s")
        row("Apply to the command's start",
            [start_delays(rig, 1, fleet="pool")[0] for _ in range(rounds)], "s", floor + 1)
        starts = [start_delays(rig, RANKS, fleet="pool") for _ in range(rounds)]
        row(f"{RANKS} ranks, first start to last", [max(each) - min(each) for each in starts],
            "s", 0.5)
        # Each of these boots a machine.
        row("The command's end to the cloud's delete",
            [release_delay(rig) for _ in range(min(rounds, 2))], "s", 3)
        follow_log(rig, rounds)
        crowd(site, rig)
