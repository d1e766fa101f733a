"""Vultr through the controller. Every hour that a machine begins is billed in full."""

import pytest

from conformance.stage import Life
from emulators.vultr import EAST, WEST, Vultr


@pytest.mark.parametrize("kind, is_kept", [("metal", True), (None, False)])
def test_only_bare_metal_may_outlast_the_boot_timeout(stage, kind, is_kept):
    stage.begin(trace=True)
    with Vultr(clock=stage.clock, boot_time=5 * 60) as cloud:
        life = Life(stage, cloud, kind, nodes=1)
        life.spec["health"]["bootTimeout"] = "2m"
        life.apply()
        assert stage.reaches("fleets", "train", "Ready", seconds=6 * 60) == is_kept
        assert ("not ready within health.bootTimeout" in stage.log) != is_kept
        life.end()


@pytest.fixture
def life(stage):
    stage.begin()
    stage.send("pass", seconds=600)  # the fake clock starts just before a month ends
    with Vultr(clock=stage.clock, boot_time=2) as cloud:
        life = Life(stage, cloud, nodes=1)
        life.apply()
        life.become_ready()
        yield life


def price_of(life):
    return life.stage.list("instances")[0]["spec"]["price"]


def test_the_record_counts_whole_hours(life):
    price = price_of(life)
    life.stage.send("stop", seconds=125 * 60)
    life.stage.send("pass", seconds=60)
    life.end()
    assert life.stage.recorded() == (pytest.approx(3 * price), 0)


def test_the_record_stops_at_the_monthly_cap(life):
    price = price_of(life)
    life.stage.send("stop", seconds=735 * 3600)
    life.stage.send("pass", seconds=60)
    life.end()
    assert life.stage.recorded() == (pytest.approx(730 * price), 0)


def test_a_release_ends_the_machine_before_an_hour_that_the_budget_cannot_pay(life):
    life.stage.apply("budgets", "all",
                     spec={"monthlyLimit": 1.9 * price_of(life), "whenSpent": "Release"})
    life.stage.send("pass", seconds=25 * 60)
    assert life.machines()
    life.stage.send("pass", seconds=34 * 60)
    assert not life.machines()


def test_a_release_takes_a_retained_machine_only_once_it_is_adopted_again(life):
    life.spec["deletionPolicy"] = "Retain"
    life.apply()
    life.stage.remove("fleets", "train")
    life.stage.apply("budgets", "all", spec={"monthlyLimit": 1, "whenSpent": "Release"})
    life.stage.send("pass", seconds=120)
    assert life.machines()
    life.apply()
    life.stage.send("pass", seconds=120)
    assert not life.machines()


def test_a_group_that_is_half_in_stock_is_not_paid_for_again_each_round(stage):
    stage.begin(trace=True)
    with Vultr(clock=stage.clock) as cloud:
        cloud.set_stock(1, region=EAST)
        cloud.set_stock(0, region=WEST)
        life = Life(stage, cloud, "placement", nodes=2)
        strangers = cloud.machines_made
        life.apply()
        assert not stage.reaches("fleets", "train", "Ready", seconds=20 * 60)
        assert cloud.machines_made == strangers + 1
        stage.send("stop", seconds=1)
        assert not stage.reaches("fleets", "train", "Ready", seconds=5 * 60)
        assert cloud.machines_made == strangers + 1
        cloud.set_stock(2, region=WEST)
        assert stage.reaches("fleets", "train", "Ready", seconds=15 * 60)
        life.end()
