"""The clouds' minimum terms and monthly caps, in the record of cost."""

import pytest

import emulators
from conformance.stage import Life


@pytest.mark.parametrize("driver, fields, minutes", [
    ("digitalocean", {}, 1),
    ("oci", {"instanceTypes": ["VM.GPU.A10.1"], "resources": {}}, 1),
    ("oci", {"resources": {"gpu": "H100:8"}}, 60)])
def test_a_minimum_term_is_recorded(stage, driver, fields, minutes):
    stage.begin()
    with emulators.load(driver)(clock=stage.clock, boot_time=0, delete_time=0) as cloud:
        life = Life(stage, cloud, nodes=1)
        life.spec.update(fields)
        life.apply()
        life.become_ready()
        price = stage.list("instances")[0]["spec"]["price"]
        life.end()
        assert stage.recorded() == (pytest.approx(price * minutes / 60, abs=1e-5), 0)


def test_a_machine_that_the_cloud_accepts_and_cannot_supply_has_no_term(stage):
    stage.begin()
    with emulators.load("verda")(clock=stage.clock, boot_time=2, delete_time=0) as cloud:
        cloud.fail_launches(1)
        life = Life(stage, cloud, nodes=1)
        life.apply()
        life.become_ready()
        price = stage.list("instances")[0]["spec"]["price"]
        stage.remove("fleets", "train")
        assert price * 10 / 60 <= stage.recorded()[0] < price * 15 / 60


@pytest.mark.parametrize("gpus, hours", [(0, 672), (1, 700)])
def test_digitalocean_caps_only_the_month_of_a_droplet_without_gpus(stage, gpus, hours):
    stage.begin()
    stage.send("pass", seconds=600)  # the fake clock starts just before a month ends
    with emulators.load("digitalocean")(clock=stage.clock, boot_time=0, delete_time=0) as cloud:
        life = Life(stage, cloud, nodes=1)
        life.spec["resources"] = {"gpu": gpus}
        life.apply()
        life.become_ready()
        price = stage.list("instances")[0]["spec"]["price"]
        stage.send("stop", seconds=700 * 3600)
        stage.remove("fleets", "train")
        assert stage.recorded() == (pytest.approx(price * hours, rel=1e-3), 0)
