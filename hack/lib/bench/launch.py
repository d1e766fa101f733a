"""One machine's latency, and a thousand machines' cost, each against its floor."""

import json
import time
from collections import defaultdict
from typing import Dict, List

from bench.report import row
from bench.rig import (Job, Rig, api_writes, bare_writes, control_plane, cpu_seconds, memory_mb,
                       new_namespace)
from support.controller import controller_token
from support.controlplane import ControlPlane
from support.kube import Kube, Object, manifest

MACHINES = 1000
FLOOR_THREADS = 16
JSON, JSON_PATCH = "application/json", "application/json-patch+json"


def copy_of(model: Object, kube: Kube, name: str, owner: Object) -> List[str]:
    """The call that creates an Instance like `model`."""
    metadata = {key: model["metadata"][key] for key in ("labels", "finalizers", "ownerReferences")}
    metadata["ownerReferences"][0].update(name=owner["name"], uid=owner["uid"])
    body = manifest("Instance", name, metadata=metadata, spec=model["spec"])
    return ["POST", kube.path("Instance"), JSON, json.dumps(body)]


def status_write(kube: Kube, name: str, status: Object) -> List[str]:
    patch = [{"op": "add", "path": "/status", "value": status}]
    return ["PATCH", kube.path("Instance", name, "status"), JSON_PATCH, json.dumps(patch)]


def launch_floor(plane: ControlPlane, model: Object, machines: int = MACHINES) -> float:
    """Creates the Instances, and writes each one's id and then its readiness. Nothing watches."""
    kube = new_namespace(plane)
    owner = kube.create(manifest("Fleet", "floor"))["metadata"]
    ready = model["status"]
    waiting = {**ready["conditions"][0], "status": "False", "reason": "Provisioning"}
    launched = {**{key: ready[key] for key in ("providerID", "launchedAt", "observedGeneration")},
                "phase": "Provisioning",
                "conditions": [waiting, {**waiting, "type": "Reconciling", "status": "True"}]}
    jobs = [[copy_of(model, kube, name, owner), status_write(kube, name, launched),
             status_write(kube, name, ready)] for name in (f"floor-{n}" for n in range(machines))]
    # As the controller's account, since an administrator's calls skip authorization and queuing.
    return bare_writes(plane, controller_token(plane, kube.namespace), jobs, FLOOR_THREADS)[-1]


def latency_floor(rig: Rig, model: Object, kube: Kube, owner: Object, number: int) -> float:
    """Creates a Fleet and an Instance, on a connection that a first job has opened."""
    fleet = manifest("Fleet", f"floor{number}", spec=rig.cloud.fleet_spec())
    job: Job = [["POST", kube.path("Fleet"), JSON, json.dumps(fleet)],
                copy_of(model, kube, f"floor{number}-0", owner)]
    return bare_writes(rig.plane, rig.plane.token, [[["GET", "/version", JSON]], job], 1)[1]


def latency(rounds: int) -> None:
    with control_plane() as plane, Rig(plane) as rig:
        time.sleep(2)
        row("Memory, idle", memory_mb(rig.pid), "MB", 20)
        rig.create_fleet("first", 100)
        rig.wait_ready("first")
        model, kube = rig.kube.get("Instance", "first-0"), new_namespace(plane)
        owner = kube.create(manifest("Fleet", "floor"))["metadata"]

        ours, floor = [], []
        for number in range(5 * rounds):
            time.sleep(0.2)
            ours.append(1000 * rig.time_to_create(lambda: rig.create_fleet(f"one{number}", 1)))
            rig.wait_ready(f"one{number}")
            time.sleep(0.2)
            floor.append(1000 * latency_floor(rig, model, kube, owner, number))
        ratio = row("Apply to the cloud's create", ours, "ms") \
            / row("Floor: two writes", floor, "ms")
        row("Apply to create, over its floor", ratio, "times", 2)


def plane_cpu(plane: ControlPlane) -> float:
    programs = "kube-apiserver", "etcd", "kube-controller-manager"
    return sum(cpu_seconds(plane.pid_of(program)) for program in programs)


def launch_once(plane: ControlPlane, samples: Dict[str, List[float]]) -> None:
    apiserver = plane.pid_of("kube-apiserver")
    with Rig(plane) as rig:
        writes, calls = api_writes(plane), rig.cloud.call_count
        ours, theirs = cpu_seconds(rig.pid), cpu_seconds(apiserver)
        whole_plane, emulator = plane_cpu(plane), time.process_time()
        began = time.perf_counter()
        rig.create_fleet("train", MACHINES)
        rig.wait_ready("train", every=0.1)
        samples["time"].append(time.perf_counter() - began)

        samples["cpu"].append(cpu_seconds(rig.pid) - ours)
        samples["cpu share"].append(samples["cpu"][-1] / (cpu_seconds(apiserver) - theirs))
        samples["plane cpu"].append(plane_cpu(plane) - whole_plane)
        samples["emulator cpu"].append(time.process_time() - emulator)
        samples["calls"].append(rig.cloud.call_count - calls)
        time.sleep(1.5)  # for the last status and Event
        samples["writes"].append((api_writes(plane) - writes) / MACHINES)
        samples["memory"].append(memory_mb(rig.pid, "VmHWM"))
        model = rig.kube.get("Instance", "train-0")
    whole_plane = plane_cpu(plane)
    samples["floor"].append(launch_floor(plane, model))
    samples["floor cpu"].append(plane_cpu(plane) - whole_plane)
    samples["ratio"].append(samples["time"][-1] / samples["floor"][-1])


def launch(rounds: int) -> None:
    samples: Dict[str, List[float]] = defaultdict(list)
    with control_plane() as plane:
        for _ in range(rounds):
            launch_once(plane, samples)
    row("1,000 machines, apply to all Ready", samples["time"], "s")
    row("Floor: three writes each", samples["floor"], "s")
    row("1,000 machines, over the floor", samples["ratio"], "times", 1.2)
    row("API writes for each machine", samples["writes"], "", 3.2)
    row("Cloud calls for 1,000 launches", samples["calls"], "", 1200)
    row("Controller CPU for 1,000 launches", samples["cpu"], "s")
    row("The same, as a share of the API server's", samples["cpu share"], "", 0.25)
    row("Emulator CPU in that run", samples["emulator cpu"], "s")
    row("Control plane CPU in that run", samples["plane cpu"], "s")
    row("Control plane CPU in the floor", samples["floor cpu"], "s")
    row("Memory, peak with 1,000 machines", samples["memory"], "MB", 32)
