"""Verda through the controller."""

import pytest

from conformance.stage import Life
from emulators.verda import Verda


@pytest.mark.parametrize("market", ["spot", None])
def test_a_disk_that_a_preemption_would_delete_is_not_shown_as_retained(stage, market):
    stage.begin(trace=True)
    with Verda(clock=stage.clock, boot_time=2, delete_time=1) as cloud:
        life = Life(stage, cloud, market, nodes=1)
        life.apply()
        life.become_ready()
        [machine] = life.machines()
        # As release 0.1.0 made it under Delete.
        disk = cloud.add_volume(cloud.account, f"{machine.name}-v0", 100, machine.region, machine,
                                on_spot_discontinue="delete_permanently" if market else None)
        stage.send("lose_cluster")
        volume = {"name": "data", "size": "100GB", "mountPath": "/data", "reclaimPolicy": "Delete"}
        life.spec["volumes"] = [volume]
        life.apply()
        life.become_ready()

        volume["reclaimPolicy"] = "Retain"
        life.apply()
        stage.send("pass", seconds=60)
        assert ("if its spot machine is preempted" in stage.report()) == bool(market)
        stage.wait("fleets", "train", "VolumeNotReady" if market else "Ready")

        # What the message advises.
        stage.apply("fleets", "train", spec={**life.spec, "spotPolicy": "OnDemand"})
        stage.send("delete", kind="instances", key="default/train-0")
        stage.send("pass", seconds=60)
        life.become_ready()
        assert disk["instance_id"] == life.machines()[0].id != machine.id
