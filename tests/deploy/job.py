"""The main job, on an emulated cloud: rent a Fleet, scale it, and release it."""

from support.kube import condition, manifest
from support.wait import eventually


def manifests(cloud, **fleet):
    backend = {**cloud.backend_spec(), "secretRef": {"name": "cloud"}, "pollInterval": "1s",
               "settleTime": "1s", "requestsPerMinute": 0}
    return [manifest("Secret", "cloud", stringData=cloud.secret_data()),
            manifest("Backend", "cloud", spec=backend),
            manifest("Fleet", "train", spec={**cloud.fleet_spec(), **fleet})]


def await_ready(kube, nodes):
    def is_ready():
        fleet = kube.get("Fleet", "train")
        status = fleet["status"]
        assert status["observedGeneration"] == fleet["metadata"]["generation"]
        assert condition(fleet)["status"] == "True", condition(fleet)
        assert (status["nodes"], status["readyNodes"]) == (nodes, nodes)
    eventually(is_ready)


def rent(kube, cloud, nodes=1, **fleet):
    for obj in manifests(cloud, nodes=nodes, **fleet):
        kube.apply(obj)
    await_ready(kube, nodes)


def scale(kube, nodes):
    kube.patch("Fleet", "train", {"spec": {"nodes": nodes}})
    await_ready(kube, nodes)


def release(kube, cloud):
    kube.delete("Fleet", "train")
    eventually(lambda: not kube.find("Fleet", "train"))
    assert not cloud.machines()
