"""`gpufleet plan`, held against what the controller then does."""

import base64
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
    return manifest("Fleet", name, spec={"resources": H100, "health": {"checks": []}, **spec})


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

    def run(*objects, reason=None):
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
                expected_reason = reason or each["reason"] or "Ready"
                assert kube.condition("Fleet", name)["reason"] == expected_reason
                known = each["hourlyCost"]["after"]
                is_unknown = not known and "unpricedVolumes" in found["status"]
                assert found["status"].get("hourlyCost") == (None if is_unknown else known)

        eventually(has_come_true)
        assert cloud.machines_made - made == len(start)
        return fleets
    return run


def names(machines):
    return [machine["name"] for machine in machines]


def test_it_changes_nothing(plan, kube, cloud):
    text = plan(*account(cloud), fleet(nodes=2)).stdout
    *lines, month = text.splitlines()
    assert month.startswith("This month: +$") and month.endswith("with the $0.00 spent so far.")
    assert [" ".join(line.split()) for line in lines] == [
        f"Fleet {kube.namespace}/train: 0 -> 2 machines, $0.00 -> $6.78 an hour (+$6.78)",
        "+ start train-0 do nyc2 gpu-h100x1-80gb 1 x H100 80GB $3.39 minimum 1m ($0.0565)",
        "+ start train-1 do nyc2 gpu-h100x1-80gb 1 x H100 80GB $3.39 minimum 1m ($0.0565)",
        "",
        "Plan: 2 to start, 0 to destroy; $0.00 -> $6.78 an hour (+$6.78).",
        "Minimum terms: $0.113 is charged however soon the new machines end."]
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


def test_machines_are_adopted(prove, foresee, world, cloud, controller):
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


def test_removing_nodes_ends_no_machine(prove, cloud):
    prove(*account(cloud), fleet(nodes=2))
    assert prove(fleet())["train"]["nodes"]["after"] == 2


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


def test_retained_machines_take_room_under_a_limit(foresee, world, kube, controller):
    world.backend(limits={"maxInstances": 3})
    world.fleet("kept", nodes=2, deletionPolicy="Retain")
    world.ready("kept")
    kube.delete("Fleet", "kept")
    world.gone("kept")
    [planned] = foresee(fleet(nodes=3), flags=["--owner", controller.owner])["fleets"]
    assert len(planned["start"]) == 1


def test_a_resized_machine_is_adopted_at_its_own_price(foresee, world, controller):
    with emulators.load("oci")(boot_time=0) as oci:
        wanted = fleet(deletionPolicy="Retain", health={"checks": []},
                       **oci.fleet_variants["flexible"])
        world.backend("oci", cloud=oci)
        world.kube.apply(wanted)
        world.ready()
        price = world.status()["hourlyCost"]
        world.kube.delete("Fleet", "train")
        world.gone()
        [planned] = foresee(wanted, flags=["--owner", controller.owner])["fleets"]
        assert [each["price"] for each in planned["takeBack"]] == [price]
        world.annotate("Backend", "oci", "leave-machines")
        world.kube.delete("Backend", "oci")
        world.gone("oci", "Backend")


def hardware_token_key():
    """The file that `ssh-keygen -t ed25519-sk` writes, with zeros for what the token gives."""
    def strings(*parts):
        return b"".join(len(part).to_bytes(4, "big") + part for part in parts)

    public = strings(b"sk-ssh-ed25519@openssh.com", bytes(32), b"ssh:")
    body = (b"openssh-key-v1\0" + strings(b"none", b"none", b"") + (1).to_bytes(4, "big")
            + strings(public, bytes(8) + public))
    return "-----BEGIN {0}-----\n{1}-----END {0}-----\n".format(
        "OPENSSH PRIVATE KEY", base64.encodebytes(body).decode())


def test_a_key_that_checks_cannot_use_starts_nothing(prove, cloud):
    key = manifest("Secret", "key", stringData={"ssh-privatekey": hardware_token_key()})
    planned = prove(key, *account(cloud, sshKeySecretRef={"name": "key"}),
                    fleet(health={"checks": ["Setup"]}))["train"]
    assert (planned["reason"], planned["start"]) == ("InvalidSpec", [])


def test_a_cluster_away_from_the_kept_volumes_starts_nothing(prove, world, cloud):
    volumes = [{"name": "data", "size": "10GB", "mountPath": "/data", "reclaimPolicy": "Retain"}]
    prove(*account(cloud), fleet(volumes=volumes, regions=["nyc2"]))
    prove(fleet(volumes=volumes, nodes=0), manifest("Cluster", "pair", spec={}),
          fleet("first", cluster="pair", regions=["tor1"]))
    planned = prove(fleet(volumes=volumes, nodes=2, cluster="pair"))["train"]
    assert planned["start"] == [] and "nyc2" in planned["message"]


def test_what_blocks_a_fleet_is_worded_as_the_controller_words_it(prove, world, cloud):
    fleets = prove(*account(cloud), fleet("odd", resources={"gpu": "H100:3"}),
                   fleet("alone", cluster="missing"), fleet("poor", maxHourlyCost=1))
    for name, planned in fleets.items():
        assert planned["message"] in world.reason(planned["reason"], name)

    world.kube.delete("Backend", "do")
    world.gone("do", "Backend")
    planned = prove(fleet("poor", maxHourlyCost=2))["poor"]
    assert planned["message"] in world.reason("BackendNotReady", "poor")


def test_an_update_gives_up_only_what_the_budget_can_replace(prove, world, cloud):
    prove(*account(cloud), fleet(nodes=4, resources={"gpu": "L40S"}))
    held = prove(fleet(nodes=4, maxHourlyCost=8.2,
                       update={"strategy": "Rolling", "maxUnavailable": 3}),
                 reason="Updating")["train"]
    assert held["message"] in world.reason("Updating", says="4 of 4")
    assert names(held["end"]) == names(held["start"]) == ["train-3"]
    assert held["hourlyCost"]["after"] == 8.1 and "maxHourlyCost" in held["message"]


def test_an_index_that_an_unrelated_object_holds_is_passed_over(foresee, world, cloud):
    world.kube.create(manifest("Instance", "train-0", spec={"backend": "do", "machineName": "x"}))
    [planned] = foresee(*account(cloud), fleet(nodes=2))["fleets"]
    assert names(planned["start"]) == ["train-1", "train-2"]


def test_a_region_that_was_never_listed_is_noted(foresee, world):
    with emulators.load("aws")() as aws:
        down, working = aws.regions
        aws.regions_down = [down]
        world.backend("aws", cloud=aws, regions=[down, working])
        for regions, notes in ([down], 1), ([], 1), ([working], 0):
            [planned] = foresee(fleet(resources={}, regions=regions))["fleets"]
            assert len([each for each in planned["notes"] if "nothing starts" in each]) == notes


def test_an_adopted_surplus_is_held(prove, world, cloud):
    prove(*account(cloud), fleet(nodes=3, deletionPolicy="Retain"))
    world.kube.delete("Fleet", "train")
    world.gone()
    held = prove(fleet(resources={"gpu": "L40S"}))["train"]
    assert (held["reason"], held["end"], held["nodes"]["outdated"]) == ("SurplusHeld", [], 3)


def test_a_substitute_is_replaced_by_its_original(prove, world, cloud):
    prove(*account(cloud), fleet(deletionPolicy="Retain"))
    world.annotate("Backend", "do", "leave-machines")
    for kind, name in ("Fleet", "train"), ("Backend", "do"):
        world.kube.delete(kind, name)
        world.gone(name, kind)
    prove(*account(cloud, "other", cloud.add_account()), fleet())
    swapped = prove(*account(cloud), fleet())["train"]
    assert [(each["backend"], each["reason"]) for each in swapped["end"]] == [("other", "stand-in")]
    assert [each["backend"] for each in swapped["takeBack"]] == ["do"]
    assert swapped["hourlyCost"] == {"before": 6.78, "after": 3.39, "change": -3.39}


def test_every_volume_that_would_be_destroyed_is_named(plan, prove, kube, cloud):
    volumes = [{"name": "data", "size": "100GB", "mountPath": "/data"},
               {"name": "tmp", "size": "50GB", "mountPath": "/scratch", "reclaimPolicy": "Delete"}]
    prove(*account(cloud), fleet(nodes=2, volumes=volumes))
    edited = [{**volumes[0], "name": "other"}, {**volumes[1], "size": "80GB"}]
    assert "train-0-tmp would have to grow from 50GB to 80GB" in \
        plan(fleet(nodes=2, volumes=[volumes[0], edited[1]])).stdout
    assert "train-0-data is not in spec.volumes" in \
        plan(fleet(nodes=2, volumes=edited, update={"strategy": "Rolling"})).stdout
    smaller = fleet(nodes=1, volumes=volumes)
    text = plan(smaller).stdout
    assert "train-1-tmp" in text and "1 volume would stay unused" in text
    assert "leaves out volumes with no known price" in text
    assert [each["name"] for each in prove(smaller)["train"]["destroyVolumes"]] == ["train-1-tmp"]
    eventually(lambda: sorted(each["metadata"]["name"] for each in kube.list("Volume")) ==
               ["train-0-data", "train-0-tmp", "train-1-data"])

    eventually(lambda: kube.get("Volume", "train-1-data")["status"]["phase"] == "Available")
    scratch = fleet(nodes=1, volumes=[{**volumes[0], "reclaimPolicy": "Delete"}, volumes[1]])
    assert [each["name"] for each in prove(scratch)["train"]["destroyVolumes"]] == ["train-1-data"]
    eventually(lambda: not kube.find("Volume", "train-1-data"))
    kube.delete("Volume", "train-0-data")
    assert "Volume train-0-data was deleted, and its data will be lost" in plan(scratch).stdout


def test_a_retain_that_was_set_on_a_lost_volume_is_seen(
        plan, foresee, world, controller, cloud, viewer):
    volumes = [{"name": "tmp", "size": "50GB", "mountPath": "/scratch", "reclaimPolicy": "Delete"}]
    world.running(2, volumes=volumes)
    world.kube.patch("Volume", "train-0-tmp", {"spec": {"reclaimPolicy": "Retain"}})
    eventually(lambda: world.status("train-0-tmp", "Volume")["retainRecorded"])
    controller.kill()
    for name in "train-0-tmp", "train-1-tmp":
        world.force_finalizers("Volume", name)
        world.kube.delete("Volume", name)
    [planned] = foresee(fleet(nodes=0, volumes=volumes))["fleets"]
    assert [each["name"] for each in planned["destroyVolumes"]] == ["train-1-tmp"]
    blind = plan(*account(cloud), fleet(nodes=0, volumes=volumes), flags=["--kubeconfig", viewer])
    assert "Volume train-0-tmp may be retained after all" in blind.stdout
