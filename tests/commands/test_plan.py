"""`gpufleet plan`, held against what the controller then does."""

import json

import pytest
import yaml

import emulators
from support.kube import manifest
from support.wait import eventually
from support.world import QUICK

LOOPBACK = "--allow-endpoint=127.0.0.1"
H100 = {"gpu": "H100:1"}


def account(cloud, name="do", own=None, **spec):
    settings = {**cloud.backend_spec(own), "secretRef": {"name": name}, **QUICK, **spec}
    return [manifest("Secret", name, stringData=cloud.secret_data(own)),
            manifest("Backend", name, spec=settings)]


def fleet(name="train", **spec):
    return manifest("Fleet", name, spec={"resources": H100, **spec})


@pytest.fixture
def plan(gpufleet):
    def run(*objects, flags=(), **options):
        return gpufleet("plan", "-f", "-", LOOPBACK, *flags, stdin=yaml.safe_dump_all(objects),
                        **options)
    return run


@pytest.fixture
def foresee(plan):
    def run(*objects, flags=()):
        return json.loads(plan(*objects, flags=["-o", "json", *flags]).stdout)
    return run


@pytest.fixture
def prove(foresee, kube, cloud, controller):
    """Plans, applies, and requires the controller to do just that. Returns the plan by Fleet."""
    def where(spec):
        return spec["backend"], spec["region"], spec["instanceType"], spec["price"]

    def standing():
        return {each["metadata"]["name"]: each for each in kube.list("Instance")}

    def run(*objects):
        before, made = standing(), cloud.machines_made
        whole = foresee(*objects, flags=["--owner", controller.owner])
        fleets = {each["name"]: each for each in whole["fleets"]}
        start, end, back = ([machine for each in fleets.values() for machine in each[action]]
                            for action in ("start", "end", "takeBack"))
        ended = {machine["machineName"] for machine in end}
        expected = {name: where(each["spec"]) for name, each in before.items()
                    if each["spec"]["machineName"] not in ended}
        expected.update({machine["name"]: where(machine) for machine in back + start})
        for each in objects:
            kube.apply(each)

        def has_come_true():
            now = standing()
            assert {name: where(each["spec"]) for name, each in now.items()} == expected
            assert all(each["status"]["phase"] == "Ready" for each in now.values())
            assert not ended & {each["spec"]["machineName"] for each in now.values()}
            for name, each in fleets.items():
                found = kube.get("Fleet", name)
                assert found["status"]["observedGeneration"] == found["metadata"]["generation"]
                assert kube.condition("Fleet", name)["reason"] == (each["reason"] or "Ready")
                assert found["status"]["hourlyCost"] == each["hourlyCost"]["after"]

        eventually(has_come_true)
        assert cloud.machines_made - made == len(start)
        return fleets
    return run


def names(machines):
    return [machine["name"] for machine in machines]


def test_it_changes_nothing(plan, kube, cloud):
    text = plan(*account(cloud), fleet(nodes=2)).stdout
    assert [" ".join(line.split()) for line in text.splitlines()] == [
        f"Fleet {kube.namespace}/train: 0 -> 2 machines, $0.00 -> $6.78 an hour (+$6.78)",
        "+ start train-0 do nyc2 gpu-h100x1-80gb 1 x H100 80GB $3.39",
        "+ start train-1 do nyc2 gpu-h100x1-80gb 1 x H100 80GB $3.39",
        "",
        "Plan: 2 to start, 0 to destroy; $0.00 -> $6.78 an hour (+$6.78)."]
    assert [kube.list(kind) for kind in ("Fleet", "Backend", "Secret")] == [[], [], []]
    assert {call.method for call in cloud.calls} == {"GET"}


def test_budgets_scaling_pause_and_expiry(prove, world, cloud):
    cheap = account(cloud, "cheap", cloud.add_account(), prices={"gpu-h100x1-80gb": 1},
                    limits={"maxInstances": 2})
    first = prove(*cheap, *account(cloud), fleet(nodes=5, maxHourlyCost=9))["train"]
    assert [each["backend"] for each in first["start"]] == ["cheap", "cheap", "do", "do"]
    assert (first["reason"], first["nodes"]["missing"]) == ("BudgetExceeded", 1)

    world.annotate("Instance", "train-3", "protect")
    world.annotate("Instance", "train-0", "delete-first")
    paused = prove(fleet(nodes=2, paused=True))["train"]
    assert (paused["reason"], paused["end"]) == ("Paused", [])
    lowered = prove(fleet(nodes=2))["train"]
    assert names(lowered["end"]) == ["train-0", "train-2"]
    assert lowered["hourlyCost"] == {"before": 8.78, "after": 4.39, "change": -4.39}
    expired = prove(fleet(nodes=2, expiresAt="2020-01-01T00:00:00Z"))["train"]
    assert [each["reason"] for each in expired["end"]] == ["expired", "expired"]


def test_updates(prove, cloud):
    prove(*account(cloud), fleet(nodes=2))
    waiting = prove(fleet(nodes=2, setup="true"))["train"]
    assert waiting["end"] == [] and "OnDelete" in waiting["notes"][0]
    rolled = prove(fleet(nodes=2, resources={"gpu": "L40S"}, update={"strategy": "Rolling"}))
    for action in "end", "start":
        assert names(rolled["train"][action]) == ["train-1", "train-0"]
    surge = {"strategy": "Rolling", "maxSurge": 1, "maxUnavailable": 0}
    assert names(prove(fleet(nodes=2, update=surge))["train"]["start"]) == ["train-2", "train-1"]


def test_placements_and_clusters(prove, cloud):
    fleets = prove(*account(cloud), manifest("Cluster", "pair", spec={}),
                   fleet("h100", cluster="pair", placement="Cluster", nodes=2),
                   fleet("l40s", cluster="pair", resources={"gpu": "L40S"}),
                   fleet("dear", placement="Cluster", nodes=3, maxHourlyCost=7),
                   fleet("odd", resources={"gpu": "H100:3"}))
    # Alone, the H100s would go to nyc2.
    assert [each["region"] for each in fleets["h100"]["start"]] == ["tor1", "tor1"]
    assert (fleets["dear"]["start"], fleets["dear"]["reason"]) == ([], "BudgetExceeded")
    assert fleets["odd"]["reason"] == "NoMatchingOffer"


def test_machines_are_taken_back(prove, foresee, world, cloud, controller):
    prove(*account(cloud), fleet(nodes=2, deletionPolicy="Retain"))
    world.kube.delete("Fleet", "train")
    world.gone()
    eventually(lambda: not world.instances())

    [unsure] = foresee(fleet(nodes=3))["fleets"]
    assert unsure["reason"] == "OwnerConflict" and controller.owner in unsure["message"]
    again = prove(fleet(nodes=3))["train"]
    assert sorted(names(again["takeBack"])) == ["train-0", "train-1"]
    assert names(again["start"]) == ["train-2"] and again["hourlyCost"]["change"] == 3.39


@pytest.mark.parametrize("side", ["--server-side=false", "--server-side"])
@pytest.mark.parametrize("who", ["admin", "viewer"])
def test_fields_stay_or_go_as_under_apply(request, foresee, kubectl, world, cloud, side, who):
    flags = ["--kubeconfig", request.getfixturevalue("viewer")] if who == "viewer" else []
    kubectl("apply", side, "-f", "-", stdin=json.dumps(fleet(maxPrice=1)))
    world.edit(nodes=3)
    [planned] = foresee(*account(cloud), fleet(), flags=flags)["fleets"]
    assert len(planned["start"]) == 3


def test_files_folders_and_lists(gpufleet, world, cloud, tmp_path):
    world.backend(prices={"gpu-h100x1-80gb": 9})
    world.secret("do", {"token": "stale"})
    folder = tmp_path / "manifests"
    (folder / "deeper").mkdir(parents=True)
    text = yaml.safe_dump_all([*account(cloud), manifest("ConfigMap", "other")])
    (folder / "do.yml").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    (folder / "README.md").write_text("Not: [a manifest")
    (folder / "deeper" / "a.yaml").write_text(yaml.safe_dump(fleet("a")))
    (tmp_path / "b.json").write_text(json.dumps({"kind": "List", "items": [fleet("b")]}))

    for flags, expected in ([], ["b"]), (["-R"], ["a", "b"]):
        whole = gpufleet.json("plan", "-f", folder, "-f", tmp_path / "b.json", LOOPBACK, *flags)
        assert names(whole["fleets"]) == expected
        assert whole["hourlyCost"]["after"] == 3.39 * len(expected)


def test_minimum_terms_are_shown(plan, foresee, gpufleet, world):
    with emulators.load("hotaisle")() as aisle:
        world.backend("aisle", cloud=aisle)
        offer = next(each for each in gpufleet.json("offers", LOOPBACK) if each["minimumMinutes"])
        wanted = fleet(nodes=2, resources={}, instanceTypes=[offer["instanceType"]])
        assert foresee(wanted)["minimumCharge"] == pytest.approx(
            2 * offer["price"] * offer["minimumMinutes"] / 60, abs=1e-5)
        assert "Minimum terms: $" in plan(wanted).stdout
        assert "minimum " in gpufleet("offers", LOOPBACK).stdout


def test_a_backend_that_fails_is_left_out(plan, cloud):
    broken = account(cloud, "broken")
    broken[0]["stringData"] = {"token": "wrong"}
    done = plan(*broken, *account(cloud), fleet())
    assert "/broken is left out" in done.stderr and "1 to start" in done.stdout
    assert "nothing starts until the controller has reached Backend broken" in done.stdout


def test_every_invalid_manifest_is_named(plan, gpufleet, viewer):
    done = plan(fleet("typo", node=2), fleet("fine"), fleet("many", nodes=6000),
                fleet("gpu", resources={"gpu": "H100:8x"}), status=1)
    typo, many, gpu, total = done.stderr.splitlines()
    assert typo == 'standard input: Fleet typo: unknown field "spec.node"'
    assert many.startswith("standard input: Fleet many: spec.nodes: Invalid value: 6000")
    assert gpu.startswith("standard input: Fleet gpu: ") and "8x" in gpu
    assert (total, done.stdout) == ("error: 3 manifests are invalid", "")

    unchecked = plan(fleet(nodes=-1), flags=["--kubeconfig", viewer], status=1).stderr
    assert "not checked against the schema" in unchecked and "nodes: must be" in unchecked
    assert "gpufleet convert" in plan({"type": "fleet", "nodes": 1}, status=1).stderr
    assert "needs apiVersion" in plan({"spec": {}}, status=1).stderr
    assert "cannot be planned" in plan({**fleet(), "kind": "Fleets"}, status=1).stderr
    elsewhere = manifest("Fleet", "train", metadata={"namespace": "there"})
    assert "leave out -n" in plan(elsewhere, flags=["-n", "here"], status=1).stderr
    assert "does not exist yet" in plan(elsewhere).stderr
    assert "-f" in gpufleet("plan", status=2).stderr
