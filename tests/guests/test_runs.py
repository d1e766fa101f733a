"""Runs on booted machines with Docker, and the clouds' notices of preemption."""

import pytest

from support.guests.metadata import ADDRESS, Metadata
from support.guests.mirror import BUSYBOX
from support.guests.registry import docker_config
from support.kube import manifest
from support.rank import Rank
from support.runs import Runs
from support.wait import eventually

SLOT = "/var/lib/gpufleet/runs/current"


def test_runs_share_two_machines_with_and_without_an_image(world, guests, docker, forge, registry):
    world.fleet("pool", nodes=2)
    runs = Runs(world.kube, world.timeout)
    world.secret("pull", {".dockerconfigjson": docker_config()})
    world.secret("git", {"username": "reader", "password": "s3cret\n"})
    repo = {"url": forge.create("model", {"train.py": "first\n"}, "reader", "s3cret"),
            "secretRef": {"name": "git"}}
    runs.apply("image", fleet="pool", nodes=2, image="registry.test/private", repo=repo,
               imagePullSecrets=[{"name": "pull"}], workingDir='/a "b",c=$(d)', priority=2,
               command='pwd; cat train.py; echo s3cret; grep -r s3cret .git || test -e /.dockerenv')
    runs.apply("mpi", fleet="pool", nodes=2, stopWhen="MasterDone", priority=1, command="""
        touch /tmp/left /dev/shm/left; (setsid env -i sleep 12345 &)
        [ $GPUFLEET_NODE_RANK = 0 ] || exit 0
        for host in $GPUFLEET_NODE_ADDRS; do ssh $host 'echo $GPUFLEET_NODE_RANK'; done""")
    world.kube.apply(manifest("ConfigMap", "files", data={"given": "by the Run\n"}))
    runs.apply("files", fleet="pool", files={"configMap": "files"}, workingDir="/app",
               image=registry.build("app", ["sh"], {"/app/own": b"of the image\n"}),
               command="cat own given")
    failures = {
        "missing": ({"image": "registry.test/missing"}, "ImagePullFailed", "manifest unknown"),
        "no-shell": ({"image": "registry.test/no-shell"}, "NoShell", "has no /bin/sh"),
        "no-login": ({"repo": {"url": repo["url"]}}, "CloneFailed", "could not read Username"),
    }
    for name, (spec, _, _) in failures.items():
        runs.apply(name, fleet="pool", command="true", **{"image": BUSYBOX, **spec})

    runs.reach("Succeeded", "image")
    assert runs.log("image", rank=1) == b'/a "b",c=$(d)\nfirst\n***\n'
    runs.reach("Succeeded", "mpi")
    assert runs.log("mpi") == b"0\n1\n"
    runs.reach("Succeeded", "files")
    assert runs.log("files") == b"of the image\nby the Run\n"
    for name, (_, reason, cause) in failures.items():
        runs.reach("Failed", name, says=cause, reason=reason)
    for name in "image", "mpi", "files", *failures:
        runs.released(name)
    for guest in guests.running():
        left = guest.run(f"docker ps -aq; ls -d {SLOT} /tmp/left /dev/shm/left; pgrep -f 1234[5]",
                         check=False)
        assert left.stdout == ""


@pytest.mark.parametrize("name", ["aws", "gcp", "azure"])
def test_a_notice_of_preemption_becomes_sigterm(network, tmp_path, name):
    command = "trap 'echo saved; exit 0' TERM; echo up; sleep 1000 & wait"
    with Metadata() as metadata, Rank(tmp_path, cloud=name, spot=True, command=command) as rank:
        rank.start()
        eventually(lambda: metadata.asked > 1 and rank.log() == b"up\n")
        assert "stoppedBy" not in rank.reach("running")

        metadata.preempted.add(ADDRESS)
        assert rank.reach("ended")["stoppedBy"] == "preemption"
        assert rank.log() == b"up\nsaved\n"
