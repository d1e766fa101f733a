"""Runs on the Backend `local`: real processes, under the supervisor that rented machines get."""

import re
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from support.kube import ApiError, condition, manifest
from support.runs import Runs
from support.wait import consistently, eventually
from support.world import QUICK

SECRET_TOKEN = [{"name": "TOKEN", "secretKeyRef": {"name": "hub", "key": "token"}}]
LOCAL = manifest("Backend", "here", spec={"type": "local", **QUICK})


@pytest.fixture
def controller(start_controller):
    return start_controller(enable_local=True)


@pytest.fixture
def runs(controller, kube):
    """Local machines outlive the controller, so everything is deleted at the end."""
    kube.apply(LOCAL)
    yield Runs(kube)
    for kind in "Run", "Fleet":
        for each in kube.list(kind):
            kube.delete(kind, each["metadata"]["name"])
        eventually(lambda: not kube.list(kind), f"every {kind} to go")


@pytest.fixture
def pool(runs, world):
    world.kube.apply(manifest("Fleet", "pool", spec={"nodes": 2}))
    world.ready("pool")


def lines(path):
    return path.read_text().split() if path.exists() else []


def until(path):
    return f"until [ -e {path} ]; do sleep 0.1; done"


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_run_rents_runs_keeps_its_logs_and_gives_the_machines_back(runs, world, kubectl,
                                                                     controller, tmp_path):
    odd = "'\"$(touch pwned) `x` %n\\ é\n"
    world.secret("hub", {"token": "hf_s3cret"})
    world.kube.apply(manifest("ConfigMap", "code", data={"go.sh": "#!/bin/sh\necho from a file\n"}))
    spec = dict(nodes=2, startOrder="WorkersFirst", files={"configMap": "code"},
                env=[*SECRET_TOKEN, {"name": "ODD", "value": odd}],
                command=f"\ufeffecho x >>{tmp_path}/starts\r\n./go.sh\r\n"
                        'printf %s "$ODD"\r\necho "token $TOKEN" >&2\r\ncat $GPUFLEET_HOSTFILE\r\n'
                        "echo $GPUFLEET_NODE_RANK/$GPUFLEET_NODES $PET_NODE_RANK $GPUFLEET_ATTEMPT")
    runs.apply(**spec)
    kubectl("wait", "--for=condition=Complete", "--timeout=90s", "grun/job")

    status = runs.reach("Succeeded", exitCode=0, attempts=1, reason="Completed")
    assert status["startedAt"] <= status["finishedAt"]
    for rank in 0, 1:
        assert runs.log(rank=rank).decode() == (
            f"from a file\n{odd}token ***\n" + "127.0.0.1 slots=1\n" * 2 + f"{rank}/2 {rank} 1\n")
    runs.released()
    assert world.kube.get("Fleet", "run-job")["spec"]["placement"] == "Cluster"
    assert controller.metric("gpufleet_runs", phase="Succeeded") == 1
    assert controller.metric("gpufleet_run_outcomes_total", reason="Completed") == 1
    assert "hf_s3cret" not in controller.log

    runs.apply(**spec)
    with pytest.raises(ApiError, match="command cannot be changed"):
        runs.edit(command="true")
    consistently(lambda: len(lines(tmp_path / "starts")) == 2 and not world.kube.list("Instance"),
                 duration=1)
    runs.delete()
    assert not world.kube.find("Fleet", "run-job")


def test_a_failed_rank_stops_the_others_who_get_time_to_save(runs, pool, tmp_path):
    (tmp_path / "save").write_text(
        f"trap 'sleep 0.5; echo saved; exit 0' TERM\ntouch {tmp_path}/up$GPUFLEET_ATTEMPT\n"
        "while :; do sleep 0.1; done 2>/dev/null")
    runs.apply(fleet="pool", nodes=2, retry={"limit": 1, "onError": True}, command=f"""
        if [ $GPUFLEET_NODE_RANK = 0 ]; then sh {tmp_path}/save; fi
        {until(f"{tmp_path}/up$GPUFLEET_ATTEMPT")}
        (exit 7) | cat
        echo not reached""")
    runs.reach("Failed", says="status 7 on rank 1; retry.limit is used up", exitCode=7, attempts=2)
    assert runs.kube.condition("Run", "job", "Failed")["reason"] == "CommandFailed"
    for attempt in 1, 2:
        assert [runs.log(rank=rank, attempt=attempt) for rank in (0, 1)] == [b"saved\n", b""]

    runs.apply("mpi", fleet="pool", nodes=2, stopWhen="MasterDone", terminationGracePeriod="200ms",
               command="trap '' TERM; [ $GPUFLEET_NODE_RANK = 0 ] || sleep 1000")
    runs.reach("Succeeded", "mpi", exitCode=0)
    runs.apply("late", fleet="pool", maxDuration="1s", command="sleep 1000")
    assert "exitCode" not in runs.reach("Failed", "late", reason="DeadlineExceeded")


def test_a_lost_machine_restarts_every_rank(runs, tmp_path):
    runs.apply(nodes=2, command=f"""
        echo $GPUFLEET_MACHINE_DIR >{tmp_path}/dir$GPUFLEET_NODE_RANK
        echo $GPUFLEET_ATTEMPT >>{tmp_path}/starts
        [ $GPUFLEET_ATTEMPT = 2 ] || sleep 1000""")
    eventually(lambda: lines(tmp_path / "starts") == ["1", "1"])
    mark = f"GPUFLEET_MACHINE_DIR={lines(tmp_path / 'dir1')[0]}"
    found = subprocess.run(["grep", "-lszxF", mark, *Path("/proc").glob("[0-9]*/environ")],
                           capture_output=True, text=True).stdout
    for pid in re.findall(r"\d+", found):
        subprocess.run(["kill", "-KILL", pid])

    runs.reach("Succeeded", attempts=2, retries=1)
    assert lines(tmp_path / "starts") == ["1", "1", "2", "2"]
    runs.released()


def test_runs_queue_for_a_shared_fleet_and_leave_nothing(runs, pool, world, tmp_path):
    world.secret("hub", {"token": "hf_s3cret"})
    runs.apply("first", fleet="pool", nodes=2, env=SECRET_TOKEN, command=f"""
        echo $TOKEN | tee ~/token >token
        setsid sleep 1000 & echo $! >>{tmp_path}/daemons
        env -i sleep 1000 & echo $! >>{tmp_path}/daemons
        {until(tmp_path / "go")}""")
    runs.reach("Running", "first")
    for name, nodes, priority in ("huge", 3, 9), ("old", 2, 0), ("young", 1, 0), ("urgent", 2, 1):
        runs.apply(name, fleet="pool", nodes=nodes, priority=priority, command=f"""
            [ $GPUFLEET_NODE_RANK != 0 ] || echo {name} >>{tmp_path}/order
            grep -rl -D skip 'hf_s3[c]ret' $GPUFLEET_MACHINE_DIR || true""")
        runs.reach("Pending", name, reason="Queued")
    eventually(lambda: len(lines(tmp_path / "daemons")) == 4)

    (tmp_path / "go").touch()
    runs.reach("Succeeded", "young")
    assert lines(tmp_path / "order") == ["urgent", "old", "young"]
    assert runs.log("urgent") == runs.log("urgent", rank=1) == b""
    assert not any(map(is_alive, lines(tmp_path / "daemons")))
    runs.reach("Pending", "huge", says="it has at most 2")


def test_a_machine_with_a_run_is_busy(runs, pool, world, tmp_path):
    runs.apply(fleet="pool", nodes=2, command=until(tmp_path / "go"))
    runs.reach("Running")
    world.edit("pool", nodes=0)
    world.reason("Draining", "pool", says="stays until Run job has ended")
    world.kube.delete("Instance", "pool-1")
    world.reason("Draining", "pool-1", "Instance", says="held by Run job")

    (tmp_path / "go").touch()
    runs.reach("Succeeded", attempts=1)
    eventually(lambda: not world.instances("pool"))


def test_an_idle_dev_box_gives_its_machine_back_until_it_is_woken(runs, pool, world, tmp_path):
    runs.apply("busy", fleet="pool", idleTimeout="2s", command="while :; do :; done")
    runs.reach("Running", "busy")
    runs.apply(fleet="pool", idleTimeout="2s")
    runs.reach("Suspended", idle=True, attempts=1)
    runs.reach("Running", "busy", attempts=1)
    runs.edit("busy", suspend=True)
    runs.reach("Suspended", "busy", idle=None)

    runs.edit(idleTimeout=None)
    world.annotate("Run", "job", "wake", "1")
    runs.reach("Running", attempts=2, retries=0, idle=None)
    assert condition(world.kube.get("Run", "job"))["status"] == "True"


def test_every_attempt_gets_the_same_commit(runs, pool, tmp_path):
    repo = tmp_path / "repo"
    commit = f"git -C {repo} -c user.name=t -c user.email=t@example.com commit -qam change"
    subprocess.run(f"git init -q {repo}; echo 1 >{repo}/v; git -C {repo} add v; {commit}",
                   shell=True, check=True)
    first = subprocess.check_output(["git", "-C", repo, "rev-parse", "HEAD"], text=True).strip()
    runs.apply(fleet="pool", repo={"url": f"file://{repo}"}, retry={"onError": True}, command=f"""
        cat v; [ $GPUFLEET_ATTEMPT = 2 ] || {{ echo 2 >{repo}/v; {commit}; false; }}""")
    runs.reach("Succeeded", attempts=2, commit=first)
    assert runs.log() == b"1\n"

    runs.apply("typo", fleet="pool", repo={"url": f"file://{repo}", "ref": "mian"}, command="true")
    runs.reach("Failed", "typo", says="mian", reason="CloneFailed", attempts=1)


def test_any_output_is_kept_within_the_limit(runs, pool):
    runs.apply(fleet="pool", command="echo first; head -c 3000000 /dev/urandom; printf 'last\\0'")
    runs.reach("Succeeded")
    head, left_out, tail = re.split(rb"\n\[gpufleet: (\d+) bytes left out\]\n", runs.log())
    assert head.startswith(b"first\n") and tail.endswith(b"last\0")
    assert len(head) + int(left_out) + len(tail) == 3000011
    assert 800_000 < len(head) + len(tail) < 1 << 20


def test_bad_input_fails_the_run_before_anything_is_rented(runs, world):
    world.secret("other", {"name": "x"})
    world.kube.apply(manifest("Fleet", "run-taken", spec={"nodes": 0}))
    world.kube.apply(manifest("ConfigMap", "run-noted-logs", data={"mine": "x"}))
    cases = {
        "secret": ({"env": SECRET_TOKEN}, "env TOKEN: Secret hub does not exist"),
        "pull": ({"imagePullSecrets": [{"name": "other"}]}, "needs the key .dockerconfigjson"),
        "login": ({"repo": {"url": "git@example.com:a", "secretRef": {"name": "other"}}},
                  "needs the key password, token or ssh-privatekey"),
        "files": ({"files": {"configMap": "code"}}, "ConfigMap code does not exist"),
        "image": ({"image": "--privileged"}, "is not the name of an image"),
        "url": ({"repo": {"url": "https://me:pw@example.com/a"}}, "holds a password"),
        "gpu": ({"machines": {"resources": {"memory": "lots"}}}, "machines.resources.memory"),
        "nul": ({"command": "echo \0"}, "NUL"),
        "time": ({"maxDuration": "0"}, "maxDuration: must be longer than 0"),
        "taken": ({}, "Fleet run-taken exists"),
        "noted": ({}, "ConfigMap run-noted-logs exists"),
    }
    for name, (spec, _) in cases.items():
        runs.apply(name, **spec)
    for name, (_, cause) in cases.items():
        runs.reach("Failed", name, says=cause, attempts=0)
    assert [each["spec"]["nodes"] for each in world.kube.list("Fleet")] == [0]


def test_a_failed_setup_fails_the_run(runs):
    runs.apply(command="true", machines={"setup": "echo no such package; exit 3"})
    runs.reach("Failed", says="status 3: no such package", reason="SetupFailed")
    runs.released()


def test_keep_failed_holds_the_machines_for_a_look(runs, world):
    runs.apply(command="exit 3", keepFailed="1h")
    runs.apply("image", image="debian", command="true")
    assert runs.reach("Failed", exitCode=3)["attempt"]["stage"] == "Holding"
    runs.reach("Failed", "image", says="a local machine is a process")
    runs.released("image")
    world.ready("run-job-0", "Instance")
    runs.edit(keepFailed="0s")
    runs.released()


def test_deleting_the_namespace_stops_the_command_and_leaves_nothing(start_controller, kube,
                                                                     namespace, tmp_path):
    # Rights that are granted inside a namespace go with it, so these are cluster-wide.
    start_controller(home="default", namespace=namespace, enable_local=True)
    kube.apply(LOCAL)
    Runs(kube).apply(command=f"""
        trap 'touch {tmp_path}/saved' TERM; echo $$ >{tmp_path}/pid; sleep 1000 & wait""")
    eventually(lambda: lines(tmp_path / "pid"))
    kube.delete("Namespace", namespace)
    eventually(lambda: not any(kube.list(kind) for kind in ("Run", "Fleet", "Instance", "Backend")))
    assert (tmp_path / "saved").exists() and not is_alive(lines(tmp_path / "pid")[0])


@pytest.mark.parametrize("where", [{}, {"fleet": "pool"}], ids=["own", "shared"])
def test_a_new_cluster_adopts_a_running_attempt(runs, world, controller, tmp_path, where):
    fleets = [manifest("Fleet", "pool", spec={"nodes": 3})] if where else []
    spec = dict(nodes=2, **where, command=f"""
        echo $$ >>{tmp_path}/starts; echo before; {until(tmp_path / "go")}; echo after""")
    for fleet in fleets:
        world.kube.apply(fleet)
    runs.apply(**spec)
    eventually(lambda: len(lines(tmp_path / "starts")) == 2)
    machines = runs.ranks()

    controller.kill()
    for kind in "Run", "Fleet", "Instance", "PlacementGroup", "Backend":
        for name in [each["metadata"]["name"] for each in world.kube.list(kind)]:
            with suppress(ApiError):  # the garbage collector was quicker
                world.force_finalizers(kind, name)
                world.kube.delete(kind, name)
        eventually(lambda: not world.kube.list(kind))
    controller.start()
    runs.apply(**spec)
    for each in *fleets, LOCAL:
        world.kube.apply(each)

    runs.reach("Running", attempts=1)
    assert runs.ranks() == machines
    (tmp_path / "go").touch()
    runs.reach("Succeeded", attempts=1)
    assert len(lines(tmp_path / "starts")) == 2
    assert runs.log(rank=1) == b"before\nafter\n"
