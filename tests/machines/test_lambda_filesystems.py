"""The start-up step that binds Lambda's filesystems to a Fleet's mount paths."""

from support.paths import REPO

STEP = (REPO / "backends/lambda/bind.sh").read_text() + "bind_filesystem /nfs/one '/models/a b'\n"


def test_setup_waits_for_a_filesystem_which_is_then_bound_once(machine, box):
    box.run("mkdir -p /nfs/one /share")
    plan = {"setup": "echo work >'/models/a b/file'"}
    assert machine.launch(plan, first_step=STEP) == "retrying cloud_first"
    assert "not mounted at /nfs/one yet" in machine.failure

    box.run("mount --bind /share /nfs/one")
    assert machine.run_unit() == machine.boot() == "done"
    assert box.read("/share/file") == "work\n"
    assert box.run("grep -c /models/a /proc/self/mountinfo").stdout == b"1\n"
