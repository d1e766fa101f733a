"""The last writes to a volume, on a booted machine with a disk of its own."""

from support.runs import Runs


def is_on_disk(guest, path):
    """A container cannot lose power. But ext4 gives a file no blocks while it is only in memory."""
    extents = guest.run(f"filefrag -e {path}").stdout
    return "1 extent found" in extents and "delalloc" not in extents


def test_what_was_written_to_a_volume_is_on_its_disk_before_the_machine_goes(world, cloud, guests):
    world.fleet("pool", volumes=[{"name": "data", "size": "10GB", "mountPath": "/data"}])
    runs = Runs(world.kube, world.timeout)
    runs.apply(fleet="pool", command="echo weights >/data/model")
    runs.reach("Succeeded")
    [guest] = guests.running()
    found = {"model": is_on_disk(guest, "/data/model")}

    runs.apply("box", fleet="pool")
    runs.reach("Running", "box")
    guest.run("echo edited >/data/notes")
    runs.edit("box", suspend=True)
    runs.reach("Suspended", "box")
    found["notes"] = is_on_disk(guest, "/data/notes")

    guest.run("echo by no Run >/data/state")
    with cloud.hold("DELETE /v2/droplets/*") as delete:
        world.edit("pool", nodes=0)
        delete.wait(world.timeout)
        found["state"] = is_on_disk(guest, "/data/state")
    assert found == {"model": True, "notes": True, "state": True}
