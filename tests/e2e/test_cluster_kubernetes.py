"""deploy/examples/kubernetes-pool.yaml, joining a second, real control plane."""

import pytest

import emulators
from e2e.clusters import apply_all, is_ready, load_example, names_in
from support.kube import condition, manifest
from support.target import Target, config_of, join_script_of
from support.wait import consistently, eventually

WEB = {"app": "web"}


@pytest.fixture
def cloud():
    with emulators.load("digitalocean")(boot_time=0) as emulator:
        yield emulator


@pytest.fixture
def target():
    with Target() as cluster:
        yield cluster


def test_a_pool_is_rolled_within_a_disruption_budget(kube, cloud, target, controller):
    joined = set()

    def boot_machines():
        for machine in cloud.machines():
            if machine.name not in joined:
                target.register(config_of(join_script_of(machine)))
                joined.add(machine.name)
        assert len(cloud.machines()) <= 3
        return True

    def pods_on_machines():
        return [node for node in target.pods("default").values() if node in names_in(cloud)]

    def held():
        return [condition(each)["message"] for each in kube.list("Instance")
                if each.get("status", {}).get("phase") == "Draining"
                and "budget" in condition(each)["message"]]

    example = load_example("kubernetes-pool.yaml", cloud)
    example["key"] = manifest("Secret", "target", stringData={"kubeconfig": target.kubeconfig})
    apply_all(kube, example)
    eventually(lambda: boot_machines() and is_ready(kube, "Fleet", "pool"))
    old, spec = sorted(joined), example["pool"]["spec"]
    for name in old:
        node = target.kube.get("Node", name)
        assert node["metadata"]["labels"] == spec["labels"]
        assert spec["taints"][0] in node["spec"]["taints"]
        assert target.tokens_of(name) == []
        target.run_pod("default", f"web-{name}", name, labels=WEB)
    target.add_budget("default", "web", {"matchLabels": WEB}, 2)

    kube.patch("Fleet", "pool", {"spec": {"image": "ubuntu-24-04-x64"}})
    for _ in old:
        [message] = eventually(lambda: boot_machines() and held())
        [leaving] = [name for name in old if name in message]
        assert message == f"the drain is held by pod default/web-{leaving}, " \
                          "under disruption budget web"
        assert target.kube.get("Node", leaving)["spec"]["unschedulable"]
        consistently(lambda: len(pods_on_machines()) == 2, duration=0.5)

        [empty] = names_in(cloud) - set(target.pods("default").values())
        target.run_pod("default", f"web-{empty}", empty, labels=WEB)
        eventually(lambda: target.kube.find("Node", leaving) is None)
        assert leaving not in names_in(cloud) and len(pods_on_machines()) == 2

    eventually(lambda: boot_machines() and is_ready(kube, "Fleet", "pool"))
    assert [machine.image for machine in cloud.machines()] == ["ubuntu-24-04-x64"] * 2
    assert {node["metadata"]["name"] for node in target.kube.list("Node")} == names_in(cloud)

    # Labels and taints change in place.
    kube.patch("Fleet", "pool", {"spec": {"labels": {"pool": None}, "taints": None}})
    for name in names_in(cloud):
        eventually(lambda: "pool" not in target.kube.get("Node", name)["metadata"]["labels"])
        assert spec["taints"][0] not in target.kube.get("Node", name)["spec"].get("taints", [])
    assert cloud.machines_made == 4
