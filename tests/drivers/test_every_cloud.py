"""What must hold for the driver of every cloud that has an emulator."""

from itertools import cycle, islice

import pytest

import emulators
from drivers.drive import STEP_SECONDS, DriverError
from emulators import Reply

# Its launch goes on over SSH, and its own tests have a host for that.
CLOUDS = [name for name in emulators.names() if name != "hotaisle"]
STRAY_404S = [Reply(404, "<h1>Not Found</h1>", content_type="text/html"),
              Reply(404, {"code": "404", "message": "no route to the service"})]
MOST_CALLS_IN_A_STEP = 4


@pytest.fixture(params=CLOUDS)
def cloud(request):
    with emulators.load(request.param)(boot_time=0) as emulator:
        yield emulator


def plan(drive, cloud, **fields):
    offer = next(offer for offer in drive.offers()
                 if offer["instance_type"].startswith(cloud.stranger["type"])
                 and offer["region"] == cloud.stranger["region"] and not offer["spot"])
    return drive.plan(offer, **fields)


def says_gone(cloud, step, machine, reply, call):
    """Whether a step says so when every call of it, from this one on, gets the reply."""
    with cloud.answer("*", reply, call=call, times=None):
        try:
            step(machine)
        except DriverError as error:
            return error.kind == "not_found"
    return False


def test_a_404_from_something_on_the_way_never_means_gone(drive, cloud):
    volumes = [{"name": "data"}] if "volumes" in cloud.fleet_variants else []
    machine = drive.launch(plan(drive, cloud, volumes=volumes))
    faults = [(reply, call) for call in range(1, MOST_CALLS_IN_A_STEP + 1) for reply in STRAY_404S]
    for fault in faults:
        assert not says_gone(cloud, drive.get, machine, *fault)

    for fault in islice(cycle(faults), 3 * len(faults)):
        if says_gone(cloud, drive.destroy, machine, *fault):
            break
        cloud.advance(STEP_SECONDS)
    else:
        drive.remove(machine)
    assert not cloud.machines()
    assert not [part for part in drive.all_parts() if part["name"].startswith(machine["name"])]


def test_a_tag_that_the_cloud_cannot_take_does_not_stop_a_launch(drive, cloud):
    launch = plan(drive, cloud)
    launch["tags"].update({"aws:team": "a", "k" * 600: "b", "long": "v" * 256, "": "c", "empty": "",
                           "example.io/a b?": "<é>&=\n", "1st": "d", "Team": "e", "team": "f"})
    launch["tags"].update({f"tag{number}": "x" for number in range(31)})
    drive.launch(launch)
    listed = [machine for region in drive.regions() for machine in drive.list(region)]
    assert [machine["name"] for machine in listed] == [launch["name"]]
