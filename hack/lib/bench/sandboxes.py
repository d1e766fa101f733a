"""A Fleet too large for booted guests: each machine is a real sshd in a throwaway machine."""

import subprocess
from contextlib import ExitStack
from itertools import islice
from typing import Any

import emulators
from bench.rig import wait
from bench.run_rig import LOOPBACK, Site
from support import sshd
from support.kube import manifest
from support.paths import tool
from support.world import World

# What start-up leaves, and enough of systemd to start a Run.
BOOT = """
mkdir -p /var/lib/gpufleet/startup && cd /var/lib/gpufleet/startup
echo "$1" >machine
echo done >status
"""
SYSTEMCTL = 'case $1 in --version) echo systemd 252 ;; is-active) exit 3 ;; esac'
SYSTEMD_RUN = 'setsid -f "${@: -5}" </dev/null >/dev/null 2>&1 8>&-'


class SandboxFleet(ExitStack):
    """With a Backend of the same name, and the default polls and checks."""

    def __init__(self, world: World, site: Site, name: str, nodes: int):
        super().__init__()
        untyped: Any = sshd  # neither it nor the emulators carry annotations
        make: Any = emulators.load
        key = untyped.make_key(site.folder)
        hosts = [self.enter_context(untyped.Sshd(site.folder, key.public, address=address, port=22))
                 for address in islice(site.loopback_addresses, nodes)]
        for host in hosts:
            host.box.stand_in("systemctl", SYSTEMCTL)
            host.box.stand_in("systemd-run", SYSTEMD_RUN)

        unused = (host.address for host in hosts)
        cloud = self.enter_context(make("digitalocean")(boot_time=0, keep_calls=False,
                                                        new_address=lambda: next(unused)))
        world.secret(name, cloud.secret_data())
        world.secret(f"{name}-key", {"ssh-privatekey": key.private})
        world.kube.create(manifest("Backend", name, spec={
            **cloud.backend_spec(), "secretRef": {"name": name}, "requestsPerMinute": 0,
            "sshKeySecretRef": {"name": f"{name}-key"}}))
        world.kube.create(manifest("Fleet", name, spec={
            "nodes": nodes, "backends": [name], "resources": {"gpu": 0, "cpu": 2}}))
        wait(lambda: len(cloud.machines()) == nodes)
        by_address = {host.address: host for host in hosts}
        for machine in cloud.machines():
            by_address[machine.public_address].box.run(BOOT, machine.name)
        world.ready(name)

    def connections(self) -> int:
        return len(subprocess.check_output(
            [tool("ss"), "-Htn", "state", "established", "dst", str(LOOPBACK)]).splitlines())
