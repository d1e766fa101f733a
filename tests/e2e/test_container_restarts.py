"""A container that restarts on a blank disk gets its keys again, and never a revoked one.

Each start runs the launch's real boot script in a new throwaway machine, behind a real sshd.
"""

import pytest

import emulators
from support.sshd import Sshd, make_key
from support.wait import eventually

START = """
GPUFLEET_BOOT=$1 setsid sh -c 'eval "$(echo $GPUFLEET_BOOT | base64 -d)"' &>/boot.log </dev/null &
echo HostKey /var/lib/gpufleet/container/host_key >/etc/ssh/test_config
"""
SETUP = "while [ -e /setup-is-slow ]; do sleep 0.1; done"


class Container:
    def __init__(self, cloud, folder):
        self.cloud, self.folder, self.sshd = cloud, folder, None

    def start(self, setup_is_slow=False):
        """At another port each time."""
        [machine] = eventually(self.cloud.machines)
        self.stop()
        self.sshd = Sshd(self.folder, "")
        if setup_is_slow:
            self.sshd.box.write("/setup-is-slow", "")
        self.boot(machine)

    def boot(self, machine):
        box = self.sshd.box
        box.run(START, machine.extra["request"]["env"]["GPUFLEET_BOOT"])
        eventually(lambda: "gpufleet-boot: ready" in box.read("/boot.log"), "the boot script")
        machine.extra["ssh_port"] = self.sshd.port
        machine.public_address = self.sshd.address
        machine.extra["started_at"] = machine.extra.get("started_at", machine.created_at) + 1

    def reboot(self):
        """The boot script runs again on the same disk."""
        [machine] = self.cloud.machines()
        self.sshd.box.run("rm /boot.log")
        self.boot(machine)

    def stop(self):
        if self.sshd:
            self.sshd.close()

    def authorized_keys(self):
        return self.sshd.box.read("/root/.ssh/authorized_keys")

    def admits(self, *keys):
        authorized = self.authorized_keys()
        return [key for key in keys if key.public.split()[1] in authorized]


@pytest.fixture
def container(request, world, controller, tmp_path):
    with emulators.load(request.param)(boot_time=0) as cloud:
        world.cloud = cloud
        container = Container(cloud, tmp_path)
        yield container
        container.stop()
        assert cloud.machines_made == 1


def use_key(world, key):
    world.secret("login", {"ssh-privatekey": key.private})


def launch(world, container, key, **spec):
    use_key(world, key)
    world.backend(sshKeySecretRef={"name": "login"})
    world.fleet(**spec)
    container.start()
    world.ready()


@pytest.mark.parametrize("container", ["runpod", "vastai"], indirect=True)
def test_a_restart_neither_drops_a_key_nor_brings_one_back(world, container, tmp_path):
    keys = old, new, leaver, joiner = [make_key(tmp_path) for _ in range(4)]
    launch(world, container, old, sshKeys=[leaver.public])
    assert container.admits(*keys) == [old, leaver]
    use_key(world, new)
    world.edit(sshKeys=[joiner.public])
    eventually(lambda: container.admits(*keys) == [new, joiner])
    world.ready()

    # The pause shows the time before the controller has logged in.
    world.edit(paused=True)
    generation = world.kube.get("Fleet", "train")["metadata"]["generation"]
    eventually(lambda: world.status()["observedGeneration"] == generation)
    container.start()
    assert container.admits(*keys) == []
    world.edit(paused=False)
    eventually(lambda: container.admits(*keys) == [new, joiner])
    eventually(lambda: container.authorized_keys().count("ssh-ed25519") == 2, "the first key to go")
    world.ready()


@pytest.mark.parametrize("container", ["runpod"], indirect=True)
def test_a_restarted_container_is_ready_only_when_it_is_usable(
        world, controller, container, tmp_path):
    keys = old, new = make_key(tmp_path), make_key(tmp_path)
    launch(world, container, old, setup=SETUP, health={"checks": ["Setup"]})
    container.start(setup_is_slow=True)
    world.reason("MachinesNotReady", says="at step setup")
    container.sshd.box.run("rm /setup-is-slow")
    world.ready()

    # The next controller has never had the key of the launch.
    use_key(world, new)
    eventually(lambda: container.admits(*keys) == [new])
    world.ready()
    controller.restart()
    container.start()
    world.reason("AccessNotRevoked", says="needs the SSH key that its Backend had before")
    assert container.admits(*keys) == []
    use_key(world, old)
    eventually(lambda: container.admits(*keys) == [old])
    world.ready()


@pytest.mark.parametrize("container", ["vastai"], indirect=True)
def test_a_reboot_that_keeps_the_disk_runs_setup_again(world, container, tmp_path):
    launch(world, container, make_key(tmp_path), setup=f"echo x >>/runs; {SETUP}",
           health={"checks": ["Setup"]})
    box = container.sshd.box
    box.write("/setup-is-slow", "")
    container.reboot()
    world.reason("MachinesNotReady", says="at step setup")
    box.run("rm /setup-is-slow")
    world.ready()
    assert box.read("/runs") == "x\nx\n"
