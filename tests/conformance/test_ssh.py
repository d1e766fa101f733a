"""The ssh driver's hosts are real sshds, and the controller may die after any of its changes."""

from contextlib import ExitStack

from conformance.stage import NAMESPACE
from support.hosts import Host
from support.sshd import make_key


def live(stage, key, hosts, **options):
    """Returns the number of changes. There is one more host than is wanted, to tempt a double."""
    stage.begin(**options)
    stage.apply("namespaces", NAMESPACE)
    stage.apply_secret("key", {"ssh-privatekey": key.private})
    stage.apply("backends", "main", spec={
        "type": "ssh", "sshKeySecretRef": {"name": "key"},
        "ssh": {"hosts": [host.settings() for host in hosts]}})
    stage.apply("fleets", "train", spec={"nodes": 1, "gpuDriver": {"install": "Never"}})
    stage.wait("fleets", "train", "Ready")
    [instance] = stage.list("instances")
    assert [host.holder for host in hosts if host.holder] == [instance["spec"]["machineName"]]

    stage.remove("fleets", "train")
    stage.remove("backends", "main")
    assert not any(host.holder for host in hosts)
    return stage.send("calls")["changes"]


def test_killed_after_any_change(stage, tmp_path):
    key = make_key(tmp_path)
    with ExitStack() as stack:
        hosts = [stack.enter_context(Host(tmp_path, key.public, user="ubuntu")) for _ in range(2)]
        changes = live(stage, key, hosts)
        assert changes >= 2
        for change in range(1, changes + 1):
            live(stage, key, hosts, kill_after_change=change)
