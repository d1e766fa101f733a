"""hack/live-check, with an emulator for the real account."""

import os
import signal
import subprocess

import pytest
import yaml

from support.kube import manifest
from support.paths import BUILD, REPO
from support.wait import eventually
from support.world import QUICK


@pytest.fixture
def start(cloud, tmp_path):
    spec = {**cloud.backend_spec(), "secretRef": {"name": "token"}, **QUICK}
    (tmp_path / "account.yaml").write_text(yaml.safe_dump_all([
        manifest("Secret", "token", stringData=cloud.secret_data()),
        manifest("Backend", "do", spec=spec)]))
    # An emulated machine has no sshd.
    (tmp_path / "ssh").write_text("#!/bin/sh\necho done\n")
    (tmp_path / "ssh").chmod(0o755)
    env = {**os.environ, "GPUFLEET_BUILD": str(BUILD), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    children = []

    def run(answer):
        (tmp_path / "answer").write_text(answer)
        with (tmp_path / "answer").open() as stdin:
            children.append(subprocess.Popen(
                [REPO / "hack/live-check", "--allow-endpoint=127.0.0.1", "account.yaml"], env=env,
                cwd=tmp_path, text=True, stdin=stdin, stdout=subprocess.PIPE,
                stderr=subprocess.PIPE, start_new_session=True))
        return children[-1]

    yield run
    for child in children:
        child.kill()
        child.wait()


def finish(child, cloud, status):
    """Returns the verdict of each step, and the report."""
    report, progress = child.communicate(timeout=240)
    assert child.returncode == status, progress + report
    assert cloud.secret_data()["token"] not in progress + report
    return {line[8:21].strip(): line[:8].strip() for line in report.splitlines()[1:]}, report


def test_the_cheapest_machine_is_rented_and_released(start, cloud):
    cloud.add_stranger()
    made, before = cloud.machines_made, cloud.inventory()
    steps, report = finish(start("yes\n"), cloud, 0)
    assert steps == dict.fromkeys(
        ["connect", "choose", "rent", "log in", "release", "disconnect", "left behind"], "ok")
    assert "s-1vcpu-512mb-10gb in ams3 at $0.00595 an hour" in report
    assert (cloud.machines_made, cloud.inventory()) == (made + 1, before)


def test_nothing_is_rented_without_a_yes(start, cloud):
    assert finish(start(""), cloud, 1)[0] == {"connect": "ok", "choose": "FAILED"}
    assert {call.method for call in cloud.calls} == {"GET"}


def test_ctrl_c_releases_the_machine_and_reports_what_is_left(start, cloud):
    cloud.boot_time = 3600
    child = start("yes\n")
    [machine] = eventually(cloud.machines, "a machine", timeout=180)
    # It has the owner's mark, but no Fleet: the controller will leave it alone.
    marks = machine.name.split("-")
    marks[-3] = marks[-3][:8] + "0" * 8
    stray = cloud.add_stranger("-".join(marks))
    deletion = cloud.hold("DELETE /v2/droplets/*")
    os.killpg(child.pid, signal.SIGINT)
    deletion.wait(60)
    os.killpg(child.pid, signal.SIGINT)
    deletion.release()

    steps, report = finish(child, cloud, 130)
    assert (steps["rent"], steps["release"], steps["left behind"]) == ("STOPPED", "ok", "FAILED")
    assert stray.name in report and cloud.machines() == [stray]


def test_a_broken_file_is_not_quoted(start, tmp_path):
    (tmp_path / "account.yaml").write_text('kind: Secret\nstringData: {token: "hunter2\n')
    complaint = start("").communicate(timeout=60)[1]
    assert "account.yaml is not YAML: line" in complaint and "hunter2" not in complaint
