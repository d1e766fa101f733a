"""Finding machines again with nothing but the manifests and the owner."""

import shutil

import pytest

from support.kube import manifest
from support.wait import consistently, eventually
from support.world import World

KINDS = "Instance", "PlacementGroup", "Fleet", "Backend", "Secret", "ConfigMap"


def lose_everything(world, controller):
    """As far as the controller can tell, the cluster is a new one."""
    controller.kill()
    shutil.rmtree(controller.state_dir)
    for kind in KINDS:
        for each in world.kube.list(kind):
            name = each["metadata"]["name"]
            if world.kube.find(kind, name):
                world.force_finalizers(kind, name)
                world.kube.request("DELETE", world.kube.path(kind),
                                   fieldSelector=f"metadata.name={name}")


def changes(cloud):
    return [call.operation for call in cloud.calls if call.method != "GET"]


def test_a_new_cluster_takes_every_machine_back(world, namespace, start_plane, start_controller):
    cloud, second = world.cloud, world.cloud.add_account()
    first = start_controller()
    spec = {"nodes": 4, "backends": ["do", "two"], "health": {"bootTimeout": "30s"}}
    world.backend(limits={"maxInstances": 2})
    world.backend("two", account=second)
    world.fleet(**spec)
    world.ready()
    ids, made = world.ids_by_index(), changes(cloud)
    first.kill()

    plane = start_plane()
    plane.client().create(manifest("Namespace", namespace))
    anew = World(plane.client(namespace), cloud)
    start_controller(plane=plane)
    anew.fleet(**spec, update={"strategy": "Rolling"})
    anew.reason("BackendNotReady")
    anew.backend(orphanPolicy="Delete", orphanGracePeriod="1ms")
    anew.reason("BackendNotReady", says="Backend two does not exist")
    anew.backend("two", account=second)
    anew.ready()
    assert anew.ids_by_index() == ids and changes(cloud) == made
    assert anew.status()["outdatedNodes"] == 0


def test_machines_that_were_there_first_are_orphans_but_never_deleted(world, cloud, controller):
    world.running(placement="Cluster")
    ids = world.ids_by_index()
    lose_everything(world, controller)
    controller.start()
    world.backend(orphanPolicy="Delete", orphanGracePeriod="1ms")
    eventually(lambda: len(world.status("do", "Backend")["orphans"]) == 2)
    controller.restart()
    world.polls(4)
    assert controller.metric("gpufleet_backend_orphan_hourly_cost_dollars") > 0

    world.fleet(nodes=2, placement="Cluster")
    world.ready()
    assert world.ids_by_index() == ids and cloud.machines_made == 2
    assert world.kube.get("PlacementGroup", "train")["spec"]["takenBack"]
    eventually(lambda: "orphans" not in world.status("do", "Backend"))


def test_an_orphan_is_reported_and_deleted_only_if_asked(world, cloud, controller):
    stranger = cloud.add_stranger()
    world.running(1)
    world.fleet("kept", deletionPolicy="Retain")
    world.ready("kept")
    [orphan], [kept] = world.ids_by_index().values(), world.ids_by_index("kept").values()
    world.kube.delete("Fleet", "kept")
    world.gone("kept")

    controller.stop()
    for kind, name in ("Instance", "train-0"), ("Fleet", "train"):
        world.force_finalizers(kind, name)
        world.kube.delete(kind, name)
    controller.start()
    [listed] = eventually(lambda: world.status("do", "Backend")["orphans"])
    assert listed["id"] == orphan and listed["hourlyCost"] > 0
    world.edit("do", "Backend", orphanGracePeriod="1s")
    world.polls(4)
    assert orphan in world.ids()
    world.edit("do", "Backend", orphanPolicy="Delete")
    eventually(lambda: world.ids() == [stranger.id, kept])


def test_a_stray_disk_is_swept(world, cloud, controller):
    [first] = world.running(1, **cloud.fleet_variants["volumes"])
    [stray] = cloud.inventory()["volumes"]
    controller.stop()
    world.force_finalizers("Instance", "train-0")
    world.kube.delete("Instance", "train-0")
    cloud.remove(first)
    controller.start()
    world.replaced(0, first)
    eventually(lambda: stray not in cloud.inventory()["volumes"])
    assert len(cloud.inventory()["volumes"]) == 1


def test_a_machine_whose_finalizer_is_forced_off_is_taken_back(world, cloud, controller):
    world.running()
    ids = world.ids_by_index()
    with controller.frozen():
        world.force_finalizers("Instance", "train-1")
        world.kube.delete("Instance", "train-1")
    eventually(lambda: world.ids_by_index() == ids)
    world.ready()
    assert cloud.machines_made == 2


def test_a_forgotten_owner_is_named_and_nothing_is_rented(world, cloud, start_controller):
    controller = start_controller(owner="old")
    ids = world.running()
    lose_everything(world, controller)
    controller.flags["owner"] = None
    controller.start()
    world.backend()
    world.fleet(nodes=2)
    world.reason("OwnerConflict", says="--owner old")
    assert world.status("do", "Backend")["otherOwners"] == ["old"]
    consistently(lambda: cloud.machines_made == 2, duration=1)

    controller.flags["owner"] = "old"
    controller.restart()
    world.ready()
    assert world.ids() == ids


def test_another_owners_machines_are_never_touched(world, cloud, start_controller):
    controller = start_controller(owner="old")
    ids = world.running(1)
    lose_everything(world, controller)
    controller.flags["owner"] = "new"
    controller.start()
    world.running(1)
    world.kube.delete("Fleet", "train")
    world.gone()
    assert world.ids() == ids


@pytest.mark.parametrize("restart", [False, True])
def test_a_restore_of_etcd_rents_and_destroys_nothing(private_plane, world, controller, restart):
    lost, _ = world.running()
    index = next(n for n, id in world.ids_by_index().items() if id == lost)
    backup = private_plane.snapshot()
    world.cloud.remove(lost)
    world.replaced(index, lost)
    ids = world.ids_by_index()
    private_plane.restore(backup)
    if restart:
        controller.restart()
    eventually(lambda: world.ids_by_index() == ids)
    world.ready()
    assert world.cloud.machines_made == 3 and len(world.ids()) == 2


def test_an_instance_cannot_lay_claim_to_a_machine_without_its_marks(world, cloud, controller):
    stranger = cloud.add_stranger()
    world.running(1)
    spec = world.instances()[0]["spec"]
    stem, _, attempt = spec["machineName"].rsplit("-", 2)
    spec.update(machineName=f"{stem}-1-{attempt}", takenBack=stranger.id)
    world.kube.create(manifest("Instance", "train-1", spec=spec))
    world.gone("train-1", "Instance")
    assert stranger.id in world.ids()


def test_a_deletion_is_followed_by_listings_however_rare_polls_are(world, cloud, controller):
    """Otherwise the last listing would go on showing the machine, and it would be taken back."""
    world.backend(pollInterval="1h")
    world.fleet()
    world.ready()

    def is_quiet():
        before = len(cloud.calls)
        consistently(lambda: len(cloud.calls) == before, duration=1.5)
        return True

    eventually(is_quiet)
    listings = len(cloud.calls_to("GET /v2/droplets"))
    world.edit(nodes=0)
    eventually(lambda: len(cloud.calls_to("GET /v2/droplets")) > listings)
