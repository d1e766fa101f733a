"""Runs on booted guests with real Docker, beside bare ssh and docker run."""

import base64
import subprocess
import time
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, List, Sequence

from bench.report import row
from bench.rig import (IMAGE_ENV, api_writes, control_plane, cpu_seconds, memory_mb, new_namespace,
                       wait)
from bench.sandboxes import SandboxFleet
from support.controller import Controller
from support.guests import image as images
from support.guests.cloud import Guests
from support.guests.login import ssh_command
from support.guests.mirror import BUSYBOX, Mirror
from support.guests.network import SUBNET, Network
from support.kube import manifest
from support.runs import Runs
from support.world import World

RANKS, CROWD, CROWD_STARTS, LOG_BYTES = 4, 200, 21, 100_000_000
# Guests share this clock with us, and busybox's date has only whole seconds.
CLOCK = "cat /proc/uptime"
WRITE_LOG = f"yes 'step 1234, loss 0.12345, 1234 tokens a second' | head -c {LOG_BYTES}"


def now() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


class GuestRig(ExitStack):
    """A controller, and the Fleet `pool`, whose guests have the image."""

    def __init__(self) -> None:
        super().__init__()
        image, docker = images.image("container"), images.layer("docker")
        folder = Path(self.enter_context(TemporaryDirectory(prefix="gpufleet-guests-")))
        self.folder = folder
        network = self.enter_context(Network())
        self.plane = self.enter_context(control_plane())
        self.enter_context(Mirror(image))
        guests = self.enter_context(Guests(folder, image, network))
        guests.layers.append(docker)
        self.cloud = guests.start_cloud("digitalocean")
        self.kube = new_namespace(self.plane)
        self.runs, self.world = Runs(self.kube, 600), World(self.kube, self.cloud, 600)
        self.kubeconfig = self.plane.write_kubeconfig(folder / "kubeconfig", self.kube.namespace)
        self.controller = Controller(self.plane, folder / "controller", self.kube.namespace,
                                     env=IMAGE_ENV, allow_endpoint=["127.0.0.1", str(SUBNET)])
        self.callback(self.controller.close)
        self.controller.start()

        self.world.backend(pollInterval="5s")
        self.machines = {"backends": ["do"], "resources": {"gpu": 0, "cpu": 2}}
        self.kube.create(manifest("Fleet", "pool", spec={"nodes": RANKS, **self.machines}))
        self.world.ready("pool")
        for guest in guests.running():
            guest.run(f"docker run --rm {BUSYBOX} true")
        self.guest, self.key = guests.running()[0], folder / "key"
        self.key.touch(0o600)
        self.key.write_bytes(
            base64.b64decode(self.kube.get("Secret", "do-ssh")["data"]["ssh-privatekey"]))
        self._names = (f"job{number}" for number in count())

    def ssh(self, script: str) -> List[str]:
        return ssh_command(self.guest.address, "root", self.key, script)

    def start(self, **spec: Any) -> str:
        name = next(self._names)
        self.kube.create(manifest("Run", name, spec={"image": BUSYBOX, **spec}))
        return name

    def clock_readings(self, name: str, nodes: int = 1) -> List[float]:
        """What each rank printed, once the Run has released its machines."""
        time.sleep(1)  # so that asking does not slow it down
        self.runs.reach("Succeeded", name)
        self.runs.released(name)
        return [float(self.runs.log(name, rank).split()[0]) for rank in range(nodes)]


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


def start_times(rig: GuestRig, beside: str) -> List[float]:
    """The medians on a guest, and on the Fleet `crowd`. Each series outlasts a heartbeat."""
    def measure(where: str, **spec: Any) -> float:
        return row(f"Apply to start {where}, {beside}",
                   [start_delays(rig, 1, **spec)[0] for _ in range(CROWD_STARTS)], "s")

    return [measure("on a guest", fleet="pool"),
            measure("in their Fleet", fleet="crowd", image=None)]


def crowd(rig: GuestRig) -> None:
    hosts = rig.enter_context(SandboxFleet(rig.world, rig.folder, "crowd", CROWD + 1))
    alone = start_times(rig, "with no other Run")
    for _ in range(CROWD):
        rig.start(fleet="crowd", image=None, command="sleep 3600")
    wait(lambda: sum(run.get("status", {}).get("phase") == "Running"
                     for run in rig.kube.list("Run")) == CROWD, every=2)
    time.sleep(5)  # for the last Events
    pid = rig.controller.process.pid
    writes, cpu = api_writes(rig.plane), cpu_seconds(pid)
    time.sleep(60)
    row(f"{CROWD} Runs, controller CPU in a minute at rest", cpu_seconds(pid) - cpu, "s")
    row(f"{CROWD} Runs, API writes in that minute", api_writes(rig.plane) - writes, "", 0)
    row(f"{CROWD} Runs, open SSH connections", hosts.connections())
    beside = start_times(rig, f"beside {CROWD} Runs")
    row(f"{CROWD} Runs, peak memory", memory_mb(pid, "VmHWM"), "MB", 40)
    # A third is how much times vary on one machine.
    row("On a guest, over the time with none", beside[0] / alone[0], "times", 1.33)
    row("In their Fleet, over the time with none", beside[1] / alone[1], "times", 1.33)


def runs(rounds: int) -> None:
    if obstacle := images.obstacle("container"):
        print(f"| Runs | not measured: {obstacle} | |")
        return
    with GuestRig() as rig:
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
        crowd(rig)
