"""What the last release made on each cloud is taken over by this build untouched."""

import copy
import itertools
import os
from contextlib import ExitStack

import pytest

import emulators
from support.gpustack import GPUStack
from support.kube import manifest
from support.paths import REPO, built
from support.target import config_of, join_script_of
from support.wait import eventually
from support.world import World

# Were a machine taken for outdated, it would be replaced. `health` is left to its defaults.
USUAL = {"update": {"strategy": "Rolling"}, "health": {"checks": None}}
NEW_CLOUDS = "kubernetes", "runpod", "vastai", "vultr"
# The last release sends a script that Crusoe refuses, has no placements on Lambda, and finds no
# image by itself on Verda.
CLOUDS = [name for name in emulators.names() if name not in ("crusoe", *NEW_CLOUDS)]
NO_PLACEMENT = ["lambda"]
NEEDED = {"verda": {"image": "24.04.cuda13.4.docker"}}
VOLUMES = [
    {"name": "kept", "size": "100GB", "mountPath": "/mnt/kept", "reclaimPolicy": "Retain"},
    {"name": "data", "size": "120GB", "mountPath": "/mnt/data"},
]


@pytest.fixture
def previous():
    folder = os.environ.get("GPUFLEET_PREVIOUS_RELEASE")
    if not folder or not (REPO / folder / "build" / "gpufleet").is_file():
        pytest.skip("the last release is not built: `hack/test previous` needs the git history")
    return REPO / folder


@pytest.fixture
def plane(start_plane, previous):
    plane = start_plane(crds=False)
    plane.kubectl("apply", "--server-side", "--kustomize", previous / "crds")
    plane.kubectl("wait", "--for=condition=Established", "--timeout=120s", "crd", "--all")
    return plane


@pytest.fixture
def worlds(kube):
    serial = itertools.count(1)
    with ExitStack() as stack:
        def start(name):
            cloud = emulators.load(name)(boot_time=0, new_address=lambda: f"127.9.0.{next(serial)}")
            return World(kube, stack.enter_context(cloud), timeout=120)

        yield {name: start(name) for name in CLOUDS}


def declare(world, name):
    """Returns the names of the Fleets."""
    world.backend(name, pollInterval="2s")
    variants = world.cloud.fleet_variants
    specs = {f"{name}-plain": world.cloud.fleet_spec(
        volumes=VOLUMES if "volumes" in variants else [], **USUAL)}
    if "placement" in variants and name not in NO_PLACEMENT:
        specs[f"{name}-placed"] = world.cloud.fleet_spec("placement", nodes=2, **USUAL)
    for fleet, spec in specs.items():
        world.kube.apply(manifest("Fleet", fleet, spec={
            **spec, **NEEDED.get(name, {}), "backends": [name]}))
    return list(specs)


def declare_join(world, server):
    world.secret("gpustack", {"apiKey": server.api_key})
    world.kube.apply(manifest("Cluster", "inference", spec={"join": {"gpustack": {
        "serverURL": server.url, "clusterName": "default",
        "apiKeySecretRef": {"name": "gpustack", "key": "apiKey"}}}}))
    world.fleet("joined", cluster="inference", backends=["digitalocean"], **USUAL)
    [machine] = eventually(
        lambda: [each for each in world.cloud.machines() if each.name.startswith("joined")],
        timeout=world.timeout)
    server.register(config_of(join_script_of(machine)), gpus=1)
    return machine.name


def snapshot(world):
    """Every field of everything in the account."""
    with world.cloud.lock:
        account = world.cloud.account
        kinds = {"machines": account.machines, **account.resources}
        return {f"{kind} {key}": repr(each) for kind in kinds for key, each in kinds[kind].items()}


def instances(kube):
    return {each["metadata"]["uid"]: (each["spec"], each["status"]["providerID"],
                                      each["status"]["phase"]) for each in kube.list("Instance")}


@pytest.mark.slow
def test_an_upgrade_touches_no_machine_or_disk(plane, kube, previous, worlds, start_controller):
    controller = start_controller(program=previous / "build" / "gpufleet")
    world = worlds["digitalocean"]
    with GPUStack() as server:
        fleets = ["joined"] + [fleet for name in worlds for fleet in declare(worlds[name], name)]
        worker = declare_join(world, server)
        for fleet in fleets:
            world.ready(fleet)
        controller.stop()
        snapshots, known = {name: snapshot(worlds[name]) for name in worlds}, instances(kube)
        registered = copy.deepcopy(server.worker(worker))

        plane.install_crds()
        controller.program = built("gpufleet")
        controller.start()
        with_volumes = [name for name in worlds if "volumes" in worlds[name].cloud.fleet_variants]
        expected = {f"{name}-plain-0-{volume['name']}": volume.get("reclaimPolicy", "Delete")
                    for name in with_volumes for volume in VOLUMES}

        def have_volumes():
            assert {each["metadata"]["name"]: each["spec"]["reclaimPolicy"]
                    for each in kube.list("Volume")
                    if each["status"]["phase"] == "Attached"} == expected

        eventually(have_volumes, timeout=world.timeout)
        # A new generation makes sure that each status is this build's own.
        for fleet in fleets:
            world.edit(fleet, maxHourlyCost=1000)
        for fleet in fleets:
            world.ready(fleet)
            assert not world.status(fleet).get("outdatedNodes")
        world.polls()
        assert instances(kube) == known
        assert server.worker(worker) == registered
        for name in worlds:
            assert snapshot(worlds[name]) == snapshots[name], name

        # And it can give all of it back, but for the disks that are to be retained.
        for fleet in fleets:
            world.edit(fleet, health={"checks": []})  # or it waits 40 s for a flush of those
            kube.delete("Fleet", fleet)
        for fleet in fleets:
            world.gone(fleet)
        assert {each["metadata"]["name"] for each in kube.list("Volume")} == {
            name for name, policy in expected.items() if policy == "Retain"}
        assert not [machine for name in worlds for machine in worlds[name].cloud.machines()]
        controller.stop()
