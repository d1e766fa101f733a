"""`gpufleet status` and `gpufleet hosts`, on machines that the controller rented."""

import os
import pty
import subprocess
from contextlib import suppress

import yaml

from support.kube import manifest
from support.paths import tool
from support.process import Process
from support.wait import eventually


def on_a_terminal(gpufleet, *args, **env):
    ours, theirs = pty.openpty()
    subprocess.run([gpufleet.path, *args], stdout=theirs, check=True,
                   env={**gpufleet.env, "TERM": "xterm", "NO_COLOR": "", **env})
    os.close(theirs)
    text = b""
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while piece := terminal.read(65536):
            text += piece
    return text.decode()


def test_the_tree_and_the_host_list(gpufleet, world, kube, controller):
    assert "no Fleets" in gpufleet("status").stdout
    kube.create(manifest("Cluster", "lab", spec={}))
    world.running(2, cluster="lab")
    world.fleet("odd", resources={"gpu": "H100:3"})
    why = world.reason("NoMatchingOffer", "odd")
    world.ready("lab", "Cluster")
    first, second = (each["status"] for each in world.instances().values())

    text = gpufleet("status").stdout
    assert [" ".join(line.split()) for line in text.splitlines()] == [
        "NAME STATUS MACHINES COST/H PLACE ADDRESS",
        "Cluster lab Ready ████████ 2/2 $6.78 do nyc2",
        "└─ Fleet train Ready ████████ 2/2 $6.78",
        f"├─ train-0 Ready 1 x H100 $3.39 do nyc2 {first['publicAddress']}",
        f"└─ train-1 Ready 1 x H100 $3.39 do nyc2 {second['publicAddress']}",
        "Fleet odd NoMatchingOffer ░░░░░░░░ 0/1 $0.00",
        "",
        "2 of 3 machines ready, $6.78 an hour",
        f"Fleet odd: {why}"]
    assert gpufleet("status", LC_ALL="C").stdout.isascii()
    assert "\033[31mNoMatchingOffer" in on_a_terminal(gpufleet, "status")
    assert on_a_terminal(gpufleet, "status", NO_COLOR="1").replace("\r", "") == text
    assert f"Fleet {kube.namespace}/odd" in gpufleet("status", "-A", "odd").stdout

    one = gpufleet.json("status", "train")
    assert (one["fleets"], one["hourlyCost"], one["readyNodes"]) == ([], 6.78, 2)
    assert len(one["clusters"][0]["fleets"][0]["machines"]) == 2
    assert yaml.safe_load(gpufleet("status", "train", "-o", "yaml").stdout) == one
    assert "did you mean train?" in gpufleet("status", "trian", status=1).stderr

    def matches_the_config_map():
        stored = kube.get("ConfigMap", "train-hosts")["data"]
        assert gpufleet("hosts", "train").stdout == stored["hostfile"] != ""
        assert gpufleet.json("hosts", "train") == yaml.safe_load(stored["hosts.json"])

    eventually(matches_the_config_map)
    assert "no machine of Fleet odd is ready" in gpufleet("hosts", "odd", "--push", status=1).stderr


def test_watching_follows_a_fleet_to_its_end(gpufleet, world, tmp_path):
    world.fleet(nodes=1)
    log = tmp_path / "watch.log"
    watcher = Process([gpufleet.path, "status", "train", "--watch"], log, gpufleet.env)
    try:
        watcher.wait_until(lambda: "0 of 1" in log.read_text(), "to show the Fleet")
        world.edit(nodes=4)
        watcher.wait_until(lambda: "0 of 4" in log.read_text(), "to show the change")
        world.kube.delete("Fleet", "train")
        assert watcher.wait() == 0
    finally:
        watcher.kill()
    text = log.read_text()
    assert text.count("waiting for the controller") == 2 and "\033" not in text
    assert text.endswith("Fleet train is gone.\n")


def test_it_is_a_kubectl_plugin(gpufleet, world, tmp_path):
    world.fleet()
    (tmp_path / "kubectl-gpufleet").symlink_to(gpufleet.path)
    env = {**gpufleet.env, "PATH": f"{tmp_path}:{os.environ['PATH']}"}

    def kubectl(*args):
        return subprocess.run([tool("kubectl"), "gpufleet", *args], env=env, text=True,
                              capture_output=True)

    assert "Fleet train" in kubectl("status", "-n", world.kube.namespace).stdout
    wrong = kubectl("hosts")
    assert wrong.returncode == 2 and "kubectl gpufleet hosts --help" in wrong.stderr
