"""Requests that wait in GCP's queue, through the controller."""

import math

import pytest
import yaml

from conformance.stage import Life
from emulators.gcp import Gcp
from support.paths import REPO

MINUTE, HOUR = 60, 3600
PRICE = 64


@pytest.fixture
def life(stage):
    stage.begin(trace=True)
    with Gcp(clock=stage.clock, boot_time=2, delete_time=1, queue_time=8 * MINUTE) as cloud:
        life = Life(stage, cloud, "flex", nodes=1)
        life.spec["regions"] = ["us-central1"]
        life.spec["health"]["bootTimeout"] = "3m"
        yield life


def status_of(life):
    [instance] = life.stage.list("instances")
    return instance["status"]


def queue(life):
    life.apply()
    life.stage.send("pass", seconds=MINUTE)
    assert status_of(life)["queued"], life.stage.report()
    assert "queued for capacity" in life.stage.report()


def test_the_boot_timeout_starts_when_the_request_leaves_the_queue(life):
    life.cloud.boot_time = 2 * MINUTE
    queue(life)
    first = life.recorded_ids()
    life.become_ready()
    assert life.recorded_ids() == first and "queued" not in status_of(life)
    life.end()


def test_the_wait_costs_nothing(life):
    queue(life)
    life.stage.apply("budgets", "all", spec={"monthlyLimit": 100000})
    life.become_ready()
    life.stage.send("pass", seconds=15 * MINUTE)
    life.end()
    assert life.stage.list("budgets")[0]["status"]["spent"] == pytest.approx(64 / 4, abs=2)


def test_a_boot_that_fails_after_the_queue_still_times_out(life):
    life.cloud.queue_time, life.cloud.boot_time = 2 * MINUTE, math.inf
    queue(life)
    life.stage.send("pass", seconds=6 * MINUTE)
    assert "not ready within health.bootTimeout" in life.stage.log


@pytest.mark.parametrize("ends_waits", [True, False])
def test_a_wait_that_is_over_moves_on_to_another_zone(life, ends_waits):
    life.cloud.queue_time, life.cloud.ends_waits = math.inf, ends_waits
    life.spec["flexStart"] = {"maxWait": "2m"}
    queue(life)
    [first] = life.machines()
    life.cloud.queue_time = 0
    life.become_ready()
    assert life.machines()[0].zone != first.zone
    assert "NoCapacity" in life.stage.log and "LaunchFailing" not in life.stage.log
    life.end()


@pytest.mark.parametrize("edit", [{"nodes": 0}, {"maxPrice": 1}, {"setup": "true"},
                                  {"flexStart": None, "maxPrice": 70}], ids=str)
def test_a_request_that_is_no_longer_wanted_never_starts(life, edit):
    life.cloud.lost_withdrawals = 1
    queue(life)
    [first] = life.machines()
    spec = {key: value for key, value in {**life.spec, **edit}.items() if value is not None}
    life.stage.apply("fleets", "train", spec=spec)
    life.stage.send("pass", seconds=2 * MINUTE)
    assert first not in life.cloud.machines()
    life.end()
    assert not life.cloud.granted


def edit_fleet(life, **fields):
    life.stage.apply("fleets", "train", spec={**life.spec, **fields})


def pause_fleet(life):
    edit_fleet(life, paused=True)


def pause_backend(life):
    [backend] = life.stage.list("backends")
    life.stage.apply("backends", "main", spec=backend["spec"], metadata={
        "name": "main", "namespace": "default", "annotations": {"gpufleet.dev/paused": "true"}})


def scale_down_and_pause(life):
    life.cloud.refuse("DELETE */instances/*", status=503)
    edit_fleet(life, nodes=0)
    life.stage.send("pass", seconds=5)
    edit_fleet(life, nodes=0, paused=True)
    life.cloud.clear_faults()


def retain(life):
    edit_fleet(life, deletionPolicy="Retain")
    life.stage.send("delete", kind="fleets", key="default/train")


def delete_the_crd(life):
    life.stage.send("delete", kind="customresourcedefinitions", key="fleets.gpufleet.dev")


def delete_backend(life):
    life.stage.send("delete", kind="backends", key="default/main")


def spend_the_budget(life):
    life.stage.apply("budgets", "all", spec={"monthlyLimit": 0})


def leave_too_little_for_a_release(life):
    life.stage.apply("budgets", "all", spec={"monthlyLimit": 5, "whenSpent": "Release"})


def lower_the_ceiling(life):
    edit_fleet(life, maxHourlyCost=PRICE - 1)


def expire(life):
    edit_fleet(life, ttl="1m")


@pytest.mark.parametrize("stop", [
    pause_fleet, pause_backend, scale_down_and_pause, retain, delete_the_crd, delete_backend,
    spend_the_budget, leave_too_little_for_a_release, lower_the_ceiling, expire])
def test_what_stops_launches_withdraws_a_request(life, stop):
    life.cloud.queue_time, life.cloud.lost_withdrawals = 3 * MINUTE, 1
    queue(life)
    stop(life)
    life.stage.send("pass", seconds=3 * MINUTE)
    assert not life.machines() and not life.cloud.granted, life.stage.report()
    assert not life.stage.list("instances") and life.stage.recorded() == (0, 0)
    assert not any(each["status"].get("retained") for each in life.stage.list("backends"))


def test_a_pause_withdraws_even_a_new_request_and_its_end_makes_another(life):
    life.cloud.queue_time = 20
    life.spec.update(life.cloud.fleet_variants["volumes"])
    life.apply()
    while not life.machines():
        life.stage.send("pass", seconds=1)
    pause_fleet(life)
    life.stage.send("pass", seconds=2 * MINUTE)
    assert not life.machines() and not life.cloud.granted
    edit_fleet(life, paused=False)
    life.become_ready()
    life.end()


@pytest.mark.parametrize("stop", [pause_fleet, retain, spend_the_budget])
def test_a_machine_that_has_started_unseen_is_not_taken_for_a_request(life, stop):
    queue(life)
    [machine] = life.machines()
    life.stage.send("stop", seconds=HOUR)
    stop(life)
    life.stage.send("pass", seconds=2 * MINUTE)
    assert life.machines() == [machine]


@pytest.mark.parametrize("operations_kept, paused", [
    (9 * HOUR, False), (9 * HOUR, True), (2 * HOUR, False)])
def test_a_machine_that_comes_and_goes_while_the_controller_is_down_is_recorded(
        life, operations_kept, paused):
    """If Google remembers only its end, it counts from the request."""
    life.cloud.operations_kept = operations_kept
    life.spec["flexStart"] = {"maxRunDuration": "2h"}
    queue(life)
    life.cloud.queue_time = math.inf
    life.stage.send("stop", seconds=3 * HOUR)
    edit_fleet(life, paused=paused)
    life.stage.send("pass", seconds=2 * MINUTE)
    life.end()
    minutes = 120 if operations_kept > 3 * HOUR else 128
    assert life.stage.recorded() == (pytest.approx(PRICE * minutes / 60, abs=0.5), 0)


@pytest.mark.parametrize("operations_kept, unpriced_hours", [(9 * HOUR, 0), (HOUR, 3)])
def test_a_request_that_google_has_forgotten_is_recorded_as_unknown(
        life, operations_kept, unpriced_hours):
    life.cloud.queue_time, life.cloud.operations_kept = math.inf, operations_kept
    life.spec["flexStart"] = {"maxRunDuration": "2h", "maxWait": "1h"}
    queue(life)
    life.stage.send("stop", seconds=5 * HOUR)
    life.stage.send("pass", seconds=2 * MINUTE)
    life.end()
    assert life.stage.recorded() == (0, pytest.approx(unpriced_hours, abs=0.01))


def test_a_machine_that_starts_and_powers_off_unseen_is_recorded(life):
    queue(life)
    [machine] = life.machines()
    life.stage.send("stop", seconds=HOUR + 7 * MINUTE)
    life.cloud.power_off(machine.id)
    life.stage.send("pass", seconds=10)
    assert "queued" not in status_of(life)
    life.end()
    assert life.stage.recorded() == (pytest.approx(PRICE, abs=1), 0)


def test_a_request_is_adopted_after_the_loss_of_the_cluster(life):
    queue(life)
    first = life.recorded_ids()
    life.stage.send("lose_cluster")
    queue(life)
    assert life.stage.list("instances")[0]["spec"]["price"] == 64
    life.become_ready()
    assert life.recorded_ids() == first
    life.end()


@pytest.mark.parametrize("kind", ["flex", "tpu"])
def test_a_request_that_has_lost_its_fleet_never_starts(life, kind):
    life.spec = {**life.cloud.fleet_spec(kind), "nodes": 1, "regions": ["us-central1"]}
    life.cloud.lost_withdrawals = 1
    queue(life)
    life.stage.send("lose_cluster")
    life.apply_backend()
    life.stage.send("pass", seconds=10)
    [orphan] = life.stage.list("backends")[0]["status"]["orphans"]
    life.stage.send("pass", seconds=8 * MINUTE)
    assert not life.machines() and not life.cloud.granted, life.stage.report()
    assert orphan["queued"] and life.stage.recorded() == (0, 0)
    assert "RequestWithdrawn" in life.stage.log


def test_an_orphan_that_has_started_is_not_taken_for_a_request(life):
    queue(life)
    [machine] = life.machines()
    life.stage.send("lose_cluster")
    life.apply_backend()
    life.stage.send("pass", seconds=10)
    life.stage.send("stop", seconds=HOUR)
    life.stage.send("pass", seconds=10 * MINUTE)
    assert life.machines() == [machine]
    assert "queued" not in life.stage.list("backends")[0]["status"]["orphans"][0]


def test_a_request_that_is_adopted_beyond_nodes_is_not_held(life):
    queue(life)
    life.stage.send("lose_cluster")
    life.spec["nodes"] = 0
    life.apply()
    life.stage.send("pass", seconds=8 * MINUTE)
    assert not life.machines() and not life.cloud.granted, life.stage.report()


def test_a_volume_passes_to_the_next_machine_when_the_time_is_over(life):
    life.cloud.queue_time = MINUTE
    life.spec.update(life.cloud.fleet_variants["volumes"], flexStart={"maxRunDuration": "10m"})
    life.apply()
    life.become_ready()
    first, [volume] = life.recorded_ids(), life.stage.list("volumes")
    life.stage.wait("fleets", "train", "Provisioning")
    life.become_ready()
    assert life.recorded_ids() != first
    assert life.stage.list("volumes")[0]["status"]["providerID"] == volume["status"]["providerID"]
    life.end()


def test_a_tpu_that_stays_queued_is_withdrawn_as_a_lack_of_capacity(life):
    life.spec.update(life.cloud.fleet_variants["tpu"], zones=["us-central1-a"])
    del life.spec["flexStart"]
    queue(life)
    assert life.stage.reaches("fleets", "train", "NoCapacity", seconds=5 * MINUTE)
    life.end()
    assert not life.cloud.granted


@pytest.mark.parametrize("fields, says", [
    ({"flexStart": {"maxWait": "1m"}}, "0, or from 90s to 2h"),
    ({"flexStart": {"maxRunDuration": "8d"}}, "from 10m to 7d"),
    ({"spotPolicy": "Any"}, "cannot be used with"), ({"reservation": "r"}, "cannot be used with")])
def test_terms_that_google_would_reject_are_invalid(life, fields, says):
    life.spec.update(fields)
    life.apply()
    life.stage.wait("fleets", "train", "InvalidSpec")
    assert says in life.stage.report() and not life.machines()


@pytest.mark.parametrize("example", ["gcp-flex-start", "gcp-tpu"])
def test_the_example_becomes_ready(life, example):
    fleet = yaml.safe_load((REPO / f"deploy/examples/{example}.yaml").read_text())
    life.cloud.queue_time = MINUTE
    life.spec = {**fleet["spec"], "backends": ["main"], "health": {"checks": []}}
    life.live()
