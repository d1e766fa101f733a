"""The Vultr driver against its emulator: offers, launches, removals, and each trap of that API."""

import pytest

from drivers.drive import fails
from emulators.vultr import BRAZIL, EAST, H100, L40S, WEST
from support.userdata import program_of

CLOUD = "vultr"
CPU = "vc2-4c-8gb"
KEPT = [{"name": "data", "keep": True}]

pytestmark = pytest.mark.usefixtures("checked_against_spec")


def test_only_whole_gpus_and_plans_that_can_be_rented_are_offered(drive):
    assert {each["instance_type"]: tuple(map(each["hardware"].get,
                                             ("gpuName", "gpuCount", "gpuMemoryGB", "arch")))
            for each in drive.offers()} == {
        CPU: (None, None, None, "x86"),
        "vbm-4c-32gb": (None, None, None, "x86"),
        L40S: ("L40S", 1, 48, "x86"),
        "vcg-a100-24c-240g-160vram": ("A100", 2, 80, "x86"),
        "vcg-a40-24c-120g-48vram": ("A40", 1, 48, "x86"),
        H100: ("H100", 8, 80, "x86"),
        "vbm-64c-2048gb-8-l40-gpu": ("L40S", 8, 48, "x86"),
        "vbm-72c-480gb-gh200-gpu": ("GH200", 1, 96, "arm")}
    assert drive.offer(H100)["hardware"]["cpus"] == 224


def test_a_region_may_have_its_own_price_and_every_machine_costs_an_hour(drive):
    assert [drive.offer(CPU, region)["price"] for region in (EAST, BRAZIL)] == [0.055, 0.082]
    assert {(each["minimum_minutes"], each["increment_minutes"])
            for each in drive.offers()} == {(60, 60)}
    assert [drive.offer(plan)["monthly_cap_hours"] for plan in (CPU, H100)] == [672, 730]


def test_stock_is_known_for_vms_in_the_regions_that_answer(drive, cloud):
    cloud.set_stock(0, L40S, WEST)
    cloud.refuse(f"GET */{BRAZIL}/availability")
    assert [drive.offer(*each)["stock"] for each in [(L40S, EAST), (L40S, WEST), (H100, EAST),
                                                     (CPU, BRAZIL)]] == [
        "available", "none", "unknown", "unknown"]
    assert len(drive.warnings) == 1 and f"the stock in {BRAZIL} is unknown" in drive.warnings[0]
    assert {each["region"] for each in drive.open(regions=[WEST]).offers()} == {WEST}


def test_both_collections_are_listed_to_their_last_page(drive, cloud):
    cloud.max_per_page = 2
    made = [cloud.add_stranger(type=type).id for type in [L40S, H100] * 3]
    assert sorted(each["id"] for each in drive.list()) == made
    cloud.fail_before("GET /v2/bare-metals")
    with fails("retry"):
        drive.list()


def test_a_machine_keeps_its_marks_when_its_label_is_edited(drive, cloud):
    machine = drive.launch(drive.plan(L40S))
    cloud.machine(machine["id"]).extra["label"] = "my box"
    assert [each["name"] for each in drive.list()] == [machine["name"]]


@pytest.mark.parametrize("type", [L40S, H100])
def test_a_new_machine_is_not_stopped_has_no_address_and_cannot_be_deleted(drive, cloud, type):
    cloud.boot_time = 100
    machine = drive.get(drive.launch(drive.plan(type)))
    assert (machine["state"], machine["public_address"]) == ("starting", None)
    with fails("retry", "locked"):
        drive.destroy(machine)
    cloud.advance(100)
    assert drive.get(machine)["state"] == "running" and machine["public_address"]
    drive.remove(machine)
    assert cloud.inventory() == {}


def test_a_stopped_vm_is_said_to_be_billed_and_a_failed_one_is_a_shortage(drive, cloud):
    machine = drive.launch(drive.plan(L40S))
    cloud.power_off(machine["id"])
    assert drive.get(machine)["state"] == "stopped" and "bills it in full" in machine["message"]
    cloud.fail_launches()
    with fails("no_capacity", "failed to deploy"):
        drive.launch(drive.plan(L40S, index=1, volumes=KEPT))


def test_new_metal_that_is_not_found_by_its_id_is_not_gone(drive, cloud):
    cloud.metal_get_lag = 60
    machine = drive.launch(drive.plan(H100))
    assert drive.get(machine)["state"] == "running"
    with fails("retry"):
        drive.destroy(machine)
    drive.remove(machine)
    assert cloud.inventory() == {}


@pytest.mark.parametrize("type", [L40S, H100])
def test_a_record_without_a_plan_is_looked_for_in_both_collections(drive, cloud, type):
    machine = {**drive.launch(drive.plan(type)), "instance_type": None}
    assert drive.get(dict(machine))["instance_type"] == type
    drive.remove(machine)
    assert cloud.inventory() == {}


def test_rejections_are_told_apart_and_a_create_is_not_repeated(drive, cloud):
    launch = drive.plan(L40S)
    cloud.set_stock(0)
    with fails("no_capacity"):
        drive.create(launch)
    cloud.set_quota(0)
    with fails("quota"):
        drive.create(launch)
    cloud.fail_before("POST /v2/instances")
    with fails("unknown"):
        drive.create(launch)
    assert len(cloud.calls_to("POST /v2/instances")) == 3
    cloud.allows_address = False
    with fails("denied", "access control list"):
        drive.identify()


def test_an_image_is_a_system_a_snapshot_or_an_application(drive, cloud):
    snapshot = "11111111-2222-4333-8444-555555555555"
    for type, image, field in [(L40S, None, {"os_id": 1743}), (H100, None, {"image_id": "docker"}),
                               (CPU, "2284", {"os_id": 2284}),
                               (CPU, snapshot, {"snapshot_id": snapshot})]:
        drive.launch(drive.plan(type, image=image))
        assert cloud.calls[-1].request.json.items() >= field.items()


def test_volumes_that_cannot_be_had_cost_no_machine(drive, cloud):
    with fails("invalid", "only to virtual machines"):
        drive.launch(drive.plan(H100, volumes=KEPT))
    with fails("no_capacity", f"no block storage in {BRAZIL}"):
        drive.launch(drive.plan(CPU, BRAZIL, volumes=KEPT))
    drive.remove(drive.launch(drive.plan(L40S, WEST, volumes=KEPT)))
    with fails("invalid", "it is kept in"):
        drive.launch(drive.plan(L40S, EAST, volumes=KEPT))
    assert cloud.machines_made == 1


def test_a_volume_is_attached_once_the_vm_is_up_and_not_deleted_while_it_is(drive, cloud):
    cloud.boot_time = 30
    machine = drive.launch(drive.plan(L40S, volumes=KEPT))
    assert [call.status for call in cloud.calls_to("POST */attach")] == [204]
    [disk] = drive.all_resources()
    with fails("retry", f"attached to {machine['id']}"):
        drive.destroy_resource(disk)


@pytest.mark.parametrize("type", [L40S, H100])
def test_a_group_shares_a_vpc_that_its_firewalls_admit(drive, cloud, type):
    launch = drive.plan(type)
    launch["group"] = drive.group_create(drive.group_for(launch))
    assert drive.group_create(drive.group_for(launch)) == launch["group"]
    machine = drive.launch(launch)
    made = cloud.machine(machine["id"])
    assert [(each["state"], each["private_address"]) for each in drive.list()] == [
        ("running", made.private_address)]
    assert "10.1.96.0/20" in program_of(made.user_data)
    with fails("retry", "attached"):
        drive.destroy_resource(drive.all_resources()[0])
    drive.remove(machine)
    drive.remove_all_resources()
    assert cloud.inventory() == {}
