"""`submit`, `logs`, `ssh`, `cp`, `plan` and `status`, for Runs on `local` machines."""

import os
import signal
from pathlib import Path

import pytest
import yaml

from support.kube import manifest
from support.runs import Runs
from support.wait import eventually
from support.world import QUICK

TOKEN = [{"name": "TOKEN", "secretKeyRef": {"name": "hub", "key": "token"}}]
FUTURE = "2999-01-01T00:00:00Z"


@pytest.fixture
def runs(start_controller, kube):
    """Local machines outlive the controller, so every Run is deleted at the end."""
    start_controller(enable_local=True)
    kube.apply(manifest("Backend", "here", spec={"type": "local", **QUICK}))
    made = Runs(kube)
    yield made
    for run in kube.list("Run"):
        made.delete(run["metadata"]["name"])


def file_of(*others, **spec):
    return yaml.safe_dump_all([manifest("Run", "job", spec=spec), *others])


def log_readers(parent):
    return [int(pid) for pid in Path(f"/proc/{parent}/task/{parent}/children").read_text().split()]


def test_submit_shows_no_price_of_a_fleet_that_only_has_the_runs_name(gpufleet, runs):
    runs.kube.apply(manifest("Fleet", "run-job", spec={"nodes": 1}))
    eventually(lambda: runs.kube.list("Instance"))
    errors = gpufleet("submit", "-f", "-", stdin=file_of(command="true"), status=1).stderr
    runs.kube.delete("Fleet", "run-job")
    eventually(lambda: not runs.kube.list("Fleet"))
    assert "is not this Run's" in errors and "an hour" not in errors


def test_submit_follows_every_attempt_and_exits_as_the_command_does(gpufleet, runs):
    command = 'echo "try $GPUFLEET_ATTEMPT with $TOKEN"; cat greeting; exit 7'
    file = file_of(manifest("Secret", "hub", stringData={"token": "hunter2"}),
                   manifest("ConfigMap", "files", data={"greeting": "hello\n"}),
                   command=command, env=TOKEN, files={"configMap": "files"},
                   retry={"limit": 1, "onError": True})
    done = gpufleet("submit", "-f", "-", stdin=file, status=7)
    assert done.stdout == "try 1 with ***\nhello\ntry 2 with ***\nhello\n"
    assert "run-job-0: here" in done.stderr and "$0.00 an hour" in done.stderr
    assert "exited with status 7" in done.stderr.splitlines()[-1]

    runs.released()
    assert gpufleet("logs", "job", "--attempt=1").stdout == "try 1 with ***\nhello\n"
    assert gpufleet("logs", "grun/job", "--tail=1", "-f").stdout == "hello\n"
    assert "no attempt 3" in gpufleet("logs", "job", "--attempt=3", status=1).stderr
    assert "no rank 1" in gpufleet("logs", "job", "--rank=1", status=1).stderr
    assert "has failed" in gpufleet("ssh", "grun/job", status=1).stderr
    assert "already finished" in gpufleet("submit", "-f", "-", stdin=file, status=7).stderr
    assert "nothing runs" in gpufleet("plan", "-f", "-", stdin=file).stdout
    [run] = gpufleet.json("status")["runs"]
    assert (run["phase"], run["exitCode"], run["attempts"]) == ("Failed", 7, 2)


def test_a_live_log_survives_ctrl_c_and_a_broken_connection(gpufleet, runs, tmp_path):
    (tmp_path / "run.yaml").write_text(file_of(nodes=2, command=f"""
        echo rank $GPUFLEET_NODE_RANK; until [ -e {tmp_path}/go ]; do sleep 0.1; done; echo end"""))
    with gpufleet.start("submit", "-f", tmp_path / "run.yaml") as submit:
        assert submit.stdout.readline() == "rank 0\n"
        submit.send_signal(signal.SIGINT)
        assert "kubectl delete grun job" in submit.stderr.read() and submit.wait() == 130
    with gpufleet.start("submit", "-f", tmp_path / "run.yaml") as unread:
        unread.stdout.close()
        assert "Run job goes on" in unread.stderr.read() and unread.wait() == 1
    assert gpufleet("logs", "job").stdout == "rank 0\n"
    tree = gpufleet("status", "grun/job").stdout.splitlines()
    assert tree[1].split() == ["Run", "job", "Running"] and "└─ Fleet run-job" in tree[2]

    with gpufleet.start("logs", "-f", "job", "--rank", "1") as logs:
        assert logs.stdout.readline() == "rank 1\n"
        [reader] = log_readers(logs.pid)
        os.kill(reader, signal.SIGKILL)
        eventually(lambda: log_readers(logs.pid) not in ([], [reader]), "a new connection")
        (tmp_path / "go").touch()
        assert logs.stdout.read() == "end\n" and logs.wait() == 0


def test_ssh_wakes_an_idle_dev_box_and_cp_copies_both_ways(gpufleet, runs, tmp_path):
    there, odd = tmp_path / "there", "-it's $(a) *"
    file = file_of(workingDir=str(there), idleTimeout="1s")
    runs.kube.apply(yaml.safe_load(file))
    runs.reach("Suspended")
    runs.edit(idleTimeout=None)
    done = gpufleet("ssh", "grun/job", "--", "echo $GPUFLEET_ATTEMPT; cat; exit 3", stdin="in",
                    status=3)
    assert done.stdout == "2\nin" and "resuming" in done.stderr
    assert "gpufleet ssh grun/job" in gpufleet("submit", "-f", "-", stdin=file_of(
        workingDir=str(there))).stderr

    (tmp_path / odd / "sub").mkdir(parents=True)
    (tmp_path / odd / "sub" / "bytes").write_bytes(bytes(range(256)))
    gpufleet("cp", tmp_path / odd, "grun/job:")
    (there / odd / "new").write_text("new")
    gpufleet("cp", tmp_path / odd, "grun/job:.")
    gpufleet("cp", f"grun/job/0:{odd}", tmp_path / "back")
    assert (tmp_path / "back/sub/bytes").read_bytes() == bytes(range(256))
    gpufleet("cp", f"grun/job:{odd}/sub/.", tmp_path / "contents")
    assert os.listdir(tmp_path / "contents") == ["bytes"]
    assert "not copied" in gpufleet("cp", "grun/job:none", tmp_path / "back/new", status=1).stderr
    assert (tmp_path / "back/new").read_text() == "new"
    assert sorted(os.listdir(tmp_path / "back")) == ["new", "sub"] and os.listdir(there) == [odd]
    gpufleet("cp", "a", "b", status=2)

    runs.edit(suspend=True)
    runs.reach("Suspended")
    assert "set `suspend` to false" in gpufleet("ssh", "grun/job", status=1).stderr


def test_cp_follows_the_links_that_it_is_given_and_replaces_no_device(gpufleet, runs, tmp_path):
    there, here = tmp_path / "there", tmp_path / "here"
    for folder in there / "step-9", here:
        folder.mkdir(parents=True)
    (there / "step-9/model").write_text("weights")
    for link, target in {"latest": "step-9", "best": "step-9/model", "step-9/same": "model",
                         "broken": "none", here / "link": "linked"}.items():
        (there / link).symlink_to(target)
    (here / "linked").write_text("old")
    os.mkfifo(here / "pipe")
    runs.apply(workingDir=str(there))

    gpufleet("cp", "grun/job:latest/", here)
    assert (here / "latest/model").read_text() == "weights"
    assert os.readlink(here / "latest/same") == "model"
    gpufleet("cp", "grun/job:broken", here, status=1)
    gpufleet("cp", "grun/job:best", here / "link")
    assert (here / "link").is_symlink() and (here / "linked").read_text() == "weights"
    with open(os.open(here / "pipe", os.O_RDWR | os.O_NONBLOCK), "rb", buffering=0) as pipe:
        gpufleet("cp", "grun/job:best", here / "pipe")
        assert pipe.read(100) == b"weights"
    assert sorted(os.listdir(here)) == ["latest", "link", "linked", "pipe"]


def test_submit_changes_no_files_under_a_run(gpufleet, runs):
    def file(text, name="job"):
        return yaml.safe_dump_all([
            manifest("Run", name, spec={"command": "cat rate", "files": {"configMap": "files"}}),
            manifest("ConfigMap", "files", data={"rate": text})])

    assert gpufleet("submit", "-f", "-", stdin=file("0.1")).stdout == "0.1"
    assert "of Run job" in gpufleet("submit", "-f", "-", stdin=file("0.2"), status=1).stderr
    assert gpufleet("submit", "-f", "-", stdin=file("0.2", "second")).stdout == "0.2"
    runs.apply("waiting", fleet="pool", command="cat rate", files={"configMap": "files"})
    refused = gpufleet("submit", "-f", "-", stdin=file("0.3", "third"), status=1)
    assert "of Run waiting" in refused.stderr and not runs.kube.find("Run", "third")
    assert runs.kube.get("ConfigMap", "files")["data"] == {"rate": "0.2"}


def test_advice_to_delete_a_run_says_how_to_keep_its_volumes(gpufleet, kube, tmp_path):
    volumes = [{"name": "data", "size": "10GB", "mountPath": "/data"}]
    (tmp_path / "run.yaml").write_text(file_of(command="true", machines={"volumes": volumes}))
    with gpufleet.start("submit", "-f", tmp_path / "run.yaml") as submit:
        assert "Pending" in submit.stderr.readline()
        submit.send_signal(signal.SIGINT)
        assert "--cascade=orphan" in submit.stderr.read()
    run = kube.patch("Run", "job", {"status": {"phase": "Failed"}}, subresource="status")
    errors = gpufleet("submit", "-f", tmp_path / "run.yaml", status=1).stderr
    assert "already finished" in errors and "--cascade=orphan" not in errors

    # With no attempt of its own, it may still have taken over the volumes of an earlier Run.
    owner = {"apiVersion": run["apiVersion"], "kind": "Run", "name": "job", "controller": True,
             "uid": run["metadata"]["uid"]}
    kube.apply(manifest("Fleet", "run-job", metadata={"ownerReferences": [owner]},
                        spec={"nodes": 0, "volumes": volumes}))
    assert "--cascade=orphan" in gpufleet("submit", "-f", tmp_path / "run.yaml", status=1).stderr
    kube.patch("Run", "job", {"status": {"attempts": 1}}, subresource="status")
    assert "--cascade=orphan" in gpufleet("submit", "-f", tmp_path / "run.yaml", status=1).stderr
    assert "--cascade=orphan" in gpufleet("cp", "grun/job:/data", tmp_path, status=1).stderr


@pytest.mark.parametrize("file, says", [
    (file_of(comand="true"), "comand"),
    (file_of(image="Not An Image"), "image"),
    (file_of(manifest("Run", "other", spec={})), "several Runs"),
    (file_of(manifest("Deployment", "web")), "is for `kubectl apply`"),
    (file_of(manifest("Fleet", "pool", spec={"nodes": -1})), "Fleet pool"),
    ("type: task\ncommands: [a]\n", "gpufleet convert"),
], ids=range(6))
def test_submit_stores_nothing_of_a_bad_file(gpufleet, kube, file, says):
    file += "---\n" + yaml.safe_dump(manifest("Secret", "hub"))
    assert says in gpufleet("submit", "-f", "-", stdin=file, status=1).stderr
    assert not kube.list("Run") and not kube.find("Secret", "hub")


def test_plan_prices_a_run_and_names_a_missing_secret(gpufleet, world):
    world.backend()
    file = file_of(nodes=2, env=TOKEN, machines={"resources": {"gpu": "H100:1"}})
    done = gpufleet("plan", "-f", "-", "--allow-endpoint=127.0.0.1", stdin=file)
    assert "rents 2 machines as Fleet run-job" in done.stdout and "Secret hub" in done.stderr
    assert "2 to start, 0 to destroy; $0.00 -> $6.78" in done.stdout
    assert not world.kube.list("Run") and not world.kube.list("Fleet")
    [run] = gpufleet.json("plan", "-f", "-", stdin=file_of(fleet="pool"))["runs"]
    assert run["message"] == "queues for 1 machine of Fleet pool, which does not exist"


def starts_in_plan(gpufleet, file):
    plan = gpufleet.json("plan", "-f", "-", "--allow-endpoint=127.0.0.1", stdin=file)
    return sum(len(fleet["start"]) for fleet in plan["fleets"])


def test_plan_rents_nothing_for_a_paused_run_until_it_is_edited(gpufleet, world):
    world.backend()
    spec = {"nodes": 2, "machines": {"resources": {"gpu": "H100:1"}, "placement": "Any"}}
    world.kube.apply(manifest("Run", "job", spec=spec))
    world.kube.patch("Run", "job", {"status": {"observedGeneration": 1, "pausedUntil": FUTURE}},
                     subresource="status")
    assert starts_in_plan(gpufleet, file_of(**spec)) == 0
    assert starts_in_plan(gpufleet, file_of(**spec, priority=1)) == 2


def test_plan_rents_nothing_for_a_paused_queue_until_its_fleet_is_edited(gpufleet, world):
    def file(most):
        spec = {"autoscale": {"max": most}, "resources": {"gpu": "H100:1"}}
        return file_of(manifest("Fleet", "pool", spec=spec), fleet="pool", nodes=2)

    world.backend()
    for document in yaml.safe_load_all(file(4)):
        world.kube.apply(document)
    pause = {"uid": world.kube.get("Run", "job")["metadata"]["uid"], "until": FUTURE}
    world.kube.patch("Fleet", "pool", {"status": {"observedGeneration": 1, "runPause": pause}},
                     subresource="status")
    assert (starts_in_plan(gpufleet, file(4)), starts_in_plan(gpufleet, file(5))) == (0, 2)


def test_plan_counts_queued_runs_as_demand(gpufleet, world):
    world.backend()
    world.fleet("pool", autoscale={"max": 4}, resources={"gpu": "H100:1"})

    def starts(**spec):
        return starts_in_plan(gpufleet, file_of(fleet="pool", **spec))

    assert (starts(nodes=2), starts(nodes=5)) == (2, 0)
    for name, nodes in ("earlier", 1), ("job", 1):
        world.kube.create(manifest("Run", name, spec={"fleet": "pool", "nodes": nodes}))
    assert starts(nodes=1) == 2
