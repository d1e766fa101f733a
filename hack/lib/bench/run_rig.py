"""Controllers with booted guests that have Docker, for the measurements of Runs."""

import base64
import time
from contextlib import ExitStack
from ipaddress import IPv4Network
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, List

from bench.rig import IMAGE_ENV, control_plane, new_namespace
from support.controller import Controller
from support.guests import image as images
from support.guests.cloud import Guests
from support.guests.login import ssh_command
from support.guests.mirror import BUSYBOX, Mirror
from support.guests.network import SUBNET, Network
from support.kube import manifest
from support.runs import Runs
from support.world import World

LOOPBACK = IPv4Network("127.1.0.0/16")


class Site(ExitStack):
    """A network of its own, with a control plane and room for guests."""

    def __init__(self) -> None:
        super().__init__()
        image, docker = images.image("container"), images.layer("docker")
        self.folder = Path(self.enter_context(TemporaryDirectory(prefix="gpufleet-guests-")))
        network = self.enter_context(Network())
        self.loopback_addresses = map(str, LOOPBACK.hosts())
        self.plane = self.enter_context(control_plane())
        self.enter_context(Mirror(image))
        self.guests = self.enter_context(Guests(self.folder, image, network))
        self.guests.layers.append(docker)


class GuestRig(ExitStack):
    """A namespace with its own controller, and the Fleet `pool`, whose guests have the image."""

    def __init__(self, site: Site, nodes: int):
        super().__init__()
        self.cloud = site.guests.start_cloud("digitalocean")
        self.kube = new_namespace(site.plane)
        namespace = self.kube.namespace
        folder = site.folder / namespace
        folder.mkdir()
        self.runs, self.world = Runs(self.kube, 600), World(self.kube, self.cloud, 600)
        self.kubeconfig = site.plane.write_kubeconfig(folder / "kubeconfig", namespace)
        self.controller = Controller(site.plane, folder / "controller", namespace, env=IMAGE_ENV,
                                     allow_endpoint=["127.0.0.1", str(SUBNET)])
        self.callback(self.controller.close)
        self.controller.start()

        self.world.backend(pollInterval="5s")
        self.machines = {"backends": ["do"], "resources": {"gpu": 0, "cpu": 2}}
        self.kube.create(manifest("Fleet", "pool", spec={"nodes": nodes, **self.machines}))
        self.world.ready("pool")
        guests = site.guests.running()[-nodes:]
        for guest in guests:
            guest.run(f"docker run --rm {BUSYBOX} true")
        self.guest, self.key = guests[0], folder / "key"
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
