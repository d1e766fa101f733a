"""A new key, on a cloud whose API cannot say which account a key belongs to."""

import pytest

import emulators
from conformance.stage import Life


@pytest.fixture
def life(stage):
    stage.begin(trace=True)
    with emulators.load("lambda")(clock=stage.clock, boot_time=2) as cloud:
        life = Life(stage, cloud, nodes=1)
        life.apply()
        life.become_ready()
        yield life


def account_of(life):
    return life.stage.list("backends")[0]["status"]["account"]


@pytest.mark.parametrize("failed_lists", [0, 2])
def test_one_that_sees_our_machines_takes_the_place_of_the_old(life, failed_lists):
    old, machines = account_of(life), life.machines()
    life.cloud.rotate()
    life.cloud.fail_before("GET */instances", times=failed_lists)
    life.apply_backend()
    life.stage.send("pass", seconds=120)
    life.become_ready()
    assert account_of(life) != old and life.machines() == machines
    assert "AccountChanged" not in life.stage.log
    life.end()


def test_a_machine_of_the_same_name_elsewhere_proves_nothing(life):
    old, other = account_of(life), life.cloud.add_account()
    life.cloud.add_stranger(life.machines()[0].name, account=other)
    life.stage.apply_secret("credentials", life.cloud.secret_data(other))
    life.stage.wait("backends", "main", "AccountChanged")
    assert account_of(life) == old
