"""The machine's side of a Run: backends/common/rank/machine."""

import base64
import gzip
import importlib
import os
import random
import re
import select
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from support.paths import REPO
from support.rank import CLAIM, NO_GPU, SOURCES, Rank
from support.wait import eventually


@pytest.fixture
def module(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(SOURCES)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.chdir(tmp_path)
    return importlib.import_module


def test_a_command_starts_once_whatever_is_repeated(tmp_path):
    starts = tmp_path / "starts"
    with Rank(tmp_path, command=f"echo x >>{starts}; sleep 1000") as rank:
        rank.install()
        assert rank.install("other/v1:0/1")["claim"] == CLAIM
        assert rank.call("install", "0", "another")["uid"] == "uid"
        rank.start()
        rank.call("request", "start")
        rank.call("remove", claim="other/v1:0/1")
        eventually(starts.exists)

        os.kill(int((rank.slot / "pid").read_text()), signal.SIGKILL)
        eventually(lambda: not rank.call("status")["alive"])
        assert not rank.install()["alive"]
    assert rank.install()["refused"] and not rank.slot.exists()
    assert starts.read_text() == "x\n"


@contextmanager
def awaiting(rank):
    """The verb `await`, on the present status. Closing its input must end all that it started."""
    seen = rank.output("status").decode().partition("=")[2].strip()
    with subprocess.Popen(rank.argv("await", seen), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          start_new_session=True) as waiter:
        yield waiter
        assert not waiter.communicate(timeout=60)[0].strip(b".\n")
    eventually(lambda: not processes_of(waiter))


def processes_of(waiter):
    return subprocess.run(["pgrep", "--session", str(waiter.pid), "--runstates", "RSD"],
                          stdout=subprocess.PIPE).stdout.split()


def wakeups_of(waiter):
    return sum(int(count) for pid in processes_of(waiter) for count in re.findall(
        r"ctxt_switches:\s*(\d+)", Path(f"/proc/{int(pid)}/status").read_text()))


@pytest.mark.parametrize("has_supervisor", [True, False])
def test_a_wait_sleeps_while_nothing_changes(tmp_path, has_supervisor):
    def sleeps_for_a_second():
        before = wakeups_of(waiter)
        time.sleep(1)
        return wakeups_of(waiter) == before > 0

    with Rank(tmp_path, command="sleep 1000") as rank:
        rank.reach("ready")
        if not has_supervisor:
            os.kill(int((rank.slot / "pid").read_text()), signal.SIGKILL)
            eventually(lambda: not rank.call("status")["alive"])
        with awaiting(rank) as waiter:
            eventually(sleeps_for_a_second, timeout=20)
            assert not select.select([waiter.stdout], [], [], 0)[0]


def test_a_wait_confirms_only_the_status_that_it_was_given(tmp_path):
    def ping():
        os.write(waiter.stdin.fileno(), b"\n")
        return waiter.stdout.read(1)

    with Rank(tmp_path, command="sleep 1000") as rank:
        rank.reach("ready")
        with awaiting(rank) as waiter:
            assert [ping(), ping()] == [b"=", b"="]
            rank.start()
            rank.reach("running")
            assert b"=" not in ping() + waiter.stdout.read()


def test_a_wait_ends_at_a_new_status_and_at_the_end_of_the_supervisor(tmp_path):
    with Rank(tmp_path, command="sleep 1000") as rank:
        rank.reach("ready")
        with awaiting(rank) as waiter:
            rank.call("request", "start")
            assert waiter.stdout.readline() == b".\n"
        with awaiting(rank) as waiter:
            os.kill(int((rank.slot / "pid").read_text()), signal.SIGKILL)
            assert waiter.stdout.readline() == b".\n"


def test_a_log_is_followed_to_its_end_and_a_login_has_the_environment(tmp_path):
    command = f"printf 'a\\nb'; until [ -e {tmp_path}/go ]; do sleep 0.1; done; echo c; exit 4"
    with Rank(tmp_path, command=command, env={"A": "it's"}, workingDir=f"{tmp_path}/a b,'") as rank:
        rank.start()
        with subprocess.Popen(rank.argv("log", "follow", "-1", "0"), stdout=subprocess.PIPE) as log:
            assert log.stdout.read(3) == b"a\nb"
            assert rank.output("enter", "", 'echo "$A $PWD"').decode() == f"it's {tmp_path}/a b,'\n"
            (tmp_path / "go").touch()
            assert log.stdout.read() == b"c\n"
        assert rank.reach("ended")["exitCode"] == 4
        assert [rank.log(tail=count) for count in (0, 1, 5)] == [b"", b"bc\n", b"a\nbc\n"]
        assert rank.log(begin=3) == b"c\n"
        assert subprocess.call(rank.argv("log", "once", "-1", "0", claim="other/v1:0/1")) == 75


def test_a_login_keeps_a_rank_from_being_idle(tmp_path):
    with Rank(tmp_path) as rank:
        rank.start()
        rank.call("request", "idle-after", "200")
        eventually(lambda: rank.reach("running").get("idle"))
        with subprocess.Popen(rank.argv("enter", "", "cat"), stdin=subprocess.PIPE):
            eventually(lambda: not rank.reach("running")["idle"])
        eventually(lambda: rank.reach("running")["idle"])


def test_a_busy_container_keeps_a_rank_with_no_image_from_being_idle(module, monkeypatch, tmp_path):
    monkeypatch.setattr(module("idle"), "answer_of", lambda *_: b"")
    spec = SimpleNamespace(slot=tmp_path, is_local=False, image=None, hardware=NO_GPU)
    activity = module("idle").Activity(spec)
    activity.was_seen()
    with subprocess.Popen(["sh", "-c", "while :; do :; done", "-namespace", "moby"]) as shim:
        try:
            eventually(activity.was_seen, timeout=20)
        finally:
            shim.kill()


def test_what_a_broken_connection_leaves_running_is_no_login(tmp_path):
    with Rank(tmp_path) as rank:
        rank.start()
        rank.call("request", "idle-after", "200")
        login = subprocess.Popen(rank.argv("enter", "", "echo in; exec sleep 1000"),
                                 stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        assert login.stdout.readline() == b"in\n"
        eventually(lambda: not rank.reach("running").get("idle", True))
        login.stdout.close()
        eventually(lambda: rank.reach("running")["idle"])
        assert login.poll() is None
    login.wait(60)


def test_a_dev_box_has_no_process_that_its_user_would_kill_by_name(tmp_path):
    with Rank(tmp_path) as rank:
        rank.start()
        rank.reach("running")
        supervisor = (rank.slot / "pid").read_text().strip()
        names = rank.output("enter", "", f"ps -o comm=,args= -p {supervisor},$PPID")
        assert len(names.splitlines()) == 2 and b"python" not in names
        shell = int(subprocess.check_output(["pgrep", "--parent", supervisor]))
        assert subprocess.call(["pgrep", "--parent", str(shell)]) == 1

        os.kill(shell, signal.SIGKILL)
        assert rank.reach("ended")["stoppedBy"] == "shutdown"


def test_a_rank_stops_itself_at_the_latest_deadline_that_it_was_given(tmp_path):
    with Rank(tmp_path, command="trap 'echo saved' TERM; echo up; sleep 1000 & wait") as rank:
        rank.start()
        eventually(lambda: rank.log() == b"up\n")
        rank.call("request", "stop-after", "3600000", "3600000", "60000")
        eventually(lambda: rank.reach("running").get("maxDurationMs") == 3600000)
        rank.call("request", "stop-after", "5000", "10", "60000")
        assert rank.reach("ended")["stoppedBy"] == "deadline"
        assert rank.log() == b"up\nsaved\n"


def test_a_forgotten_rank_keeps_its_machine_busy_for_autoscale_only_until_it_ends(tmp_path):
    probes = (REPO / "backends/common/sshclient/activity.sh").read_text()
    script = probes.replace("/var/lib/gpufleet", str(tmp_path)) + "report_use has_run"

    def use():
        return subprocess.check_output(["bash", "-c", script], text=True).strip().partition("=")[2]

    assert use() == "none"
    with Rank(tmp_path) as rank:
        rank.start()
        assert use() == "busy"
        rank.call("request", "stop", "0")
        rank.reach("ended")
        assert use() == "none"


def test_scripts_saved_on_windows_run_and_other_files_keep_their_bytes(tmp_path):
    files = {"tool": "\ufeff#!/bin/sh\r\necho a\r\n", "plain.sh": "echo b\r\n", "data.csv": "c\r\n",
             "archive": "#!/bin/sh\nexec tail -n 1 $0\nd\r\n"}
    encoded = {name: base64.b64encode(text.encode()).decode() for name, text in files.items()}
    with Rank(tmp_path, files=encoded, command="./tool; sh plain.sh; cat *.csv; ./archive") as rank:
        rank.start()
        rank.reach("ended")
        assert rank.log() == b"a\nb\nc\r\nd\r\n"


def test_files_overwrite_no_edit_in_a_directory_that_stays(tmp_path):
    work = tmp_path / "work"

    def attempt(claim, text):
        with Rank(tmp_path / claim, claim=claim, workingDir=str(work),
                  files={"notes": base64.b64encode(text.encode()).decode()}) as rank:
            rank.reach("ready")
        return {path.name: path.read_text() for path in work.glob("notes*")}

    assert attempt("box/v1:0/1", "given") == {"notes": "given"}
    assert attempt("box/v1:0/2", "newer") == {"notes": "newer"}
    (work / "notes").write_text("edited")
    assert attempt("box/v1:0/3", "newer") == {"notes": "edited"}
    assert attempt("other/v1:0/1", "newer") == {"notes": "newer", "notes.~1~": "edited"}


@pytest.mark.parametrize("ref, branch", [(None, "trunk"), ("topic", "topic"), ("v1", "HEAD")])
def test_a_dev_box_is_on_its_branch(tmp_path, ref, branch):
    origin = tmp_path / "origin"
    git = f"git -C {origin} -c user.name=t -c user.email=t@example.com"
    commit = f"{git} commit -q --allow-empty -m"
    subprocess.run(f"git init -qb trunk {origin}; {commit} one; {git} tag v1; {git} branch topic",
                   shell=True, check=True)
    with Rank(tmp_path, repo={"url": f"file://{origin}", "ref": ref}) as rank:
        rank.start()
        assert rank.output("enter", "", "git rev-parse --abbrev-ref HEAD").decode() == f"{branch}\n"
        if branch != "HEAD":
            subprocess.run(f"{git} checkout -q {branch}; {commit} two", shell=True, check=True)
            assert rank.output("enter", "", "git pull -q && git log --format=%s") == b"two\none\n"


def test_nothing_starts_on_a_machine_that_lacks_a_volume(tmp_path):
    with Rank(tmp_path, volumes=[f"{tmp_path}/data"], workingDir=f"{tmp_path}/data/out") as rank:
        assert f"no volume at {tmp_path}/data" in rank.reach("ended")["message"]
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize("code, outcome", [(0, ("FlushFailed", None)), (3, (None, 3))])
def test_a_command_has_not_succeeded_if_its_volume_cannot_be_flushed(tmp_path, code, outcome):
    volume = tmp_path / "data"
    volume.symlink_to(next(filter(os.path.ismount, tmp_path.parents)))
    with Rank(tmp_path, volumes=[str(volume)], command=f"unlink {volume}; exit {code}") as rank:
        rank.start()
        status = rank.reach("ended")
        assert (status.get("reason"), status.get("exitCode")) == outcome
        assert f"cannot finish writing to the volume at {volume}" in rank.log().decode()


@pytest.mark.parametrize("is_there, is_volume", [(False, False), (True, False), (False, True)])
def test_a_working_directory_that_a_run_made_goes_with_it(tmp_path, is_there, is_volume):
    folder = tmp_path / "disk/work"
    (folder if is_there else folder.parent).mkdir(parents=True)
    disk = next(filter(os.path.ismount, folder.parents))
    with Rank(tmp_path, local=False, workingDir=str(folder), command="touch token",
              volumes=[str(disk)] * is_volume) as rank:
        rank.start()
        assert rank.reach("ended")["exitCode"] == 0
    assert folder.exists() == (folder / "token").exists() == (is_there or is_volume)


def with_every_occurrence_masked(text, secrets):
    """Occurrences that overlap get one mask together."""
    spans = sorted((at, at + len(secret)) for secret in secrets for at in range(len(text))
                   if text.startswith(secret.encode(), at))
    masked, done = b"", 0
    for start, end in spans:
        masked += text[done:start] + b"***" if start >= done else b""
        done = max(done, end)
    return masked + text[done:]


def test_secrets_are_masked_wherever_the_stream_is_cut(module):
    chance, secrets = random.Random(1), ["abab", "ababc", "cca"]
    for _ in range(2000):
        text = bytes(chance.choices(b"abc\0", [4, 4, 2, 1], k=40))
        cuts = [0, *sorted(chance.sample(range(40), 8)), 40]
        masker = module("output").Masker(secrets)
        masked = b"".join(masker.feed(text[a:b], b == 40) for a, b in zip(cuts, cuts[1:]))
        assert masked == with_every_occurrence_masked(text, secrets), (text, cuts)
    masker = module("output").Masker(["user-1234", "1234-password"])
    assert masker.feed(b"as user-1234-password.", True) == b"as ***."
    masker = module("output").Masker(["{\nline one\r\nline two\n}\n", "", "x\n"])
    assert masker.feed(b"{ > line one\n> line two } x!") == b"{ > ***\n> *** } ***!"


def test_output_is_bounded_on_disk_and_each_gap_is_counted(module, monkeypatch):
    output = module("output")
    monkeypatch.setattr(output, "SEGMENT_BYTES", 1000)
    whole, writer = random.Random(1).randbytes(50_500), output.Writer()
    for at in range(0, 50_000, 500):
        writer.write(whole[at:at + 500])
    with monkeypatch.context() as full_disk:
        full_disk.setattr(os, "write", lambda *_: open("/dev/full", "wb", buffering=0).write(b"x"))
        writer.write(whole[50_000:])
    writer.mark_end()

    assert sum(end - start for start, end in output.segments()) <= 8000
    for text in b"".join(output.read(0, output.size())), gzip.decompress(output.kept(2000)):
        at, pieces = 0, re.split(rb"\n\[gpufleet: (\d+) bytes left out\]\n", text)
        for piece, left_out in zip(pieces[::2], [*pieces[1::2], 0]):
            assert piece == whole[at:at + len(piece)]
            at += len(piece) + int(left_out)
        assert at == len(whole) and pieces[0] and any(pieces[2::2])
    assert len(output.kept(2000)) <= 2000


@pytest.mark.parametrize("cloud, fabric, setting", [
    ("aws", "EFA", "FI_EFA_USE_DEVICE_RDMA=1"), ("oci", "RoCE", "NCCL_IB_GID_INDEX=3"),
    ("azure", "InfiniBand", "NCCL_IB_PCI_RELAXED_ORDERING=1"),
    ("gcp", "TCPX", "LD_LIBRARY_PATH=/var/lib/tcpx/lib64:/of/the/image")])
def test_a_container_gets_the_gpus_and_its_fabrics_settings(module, tmp_path, cloud, fabric,
                                                            setting):
    hardware = {**NO_GPU, "gpus": 8, "vendor": "nvidia", "fabric": fabric, "instanceType": "p5.48"}
    spec = SimpleNamespace(
        cloud=cloud, hardware=hardware, image="any", rank=1, name="job", attempt=1, master_port=1,
        peers=[{"address": f"192.0.2.{n}", "gpus": 8} for n in (1, 2)], slot=tmp_path,
        shared=tmp_path, inside="/gpufleet", env={"NCCL_IB_TC": "mine"})
    devices = module("devices").Devices(spec)
    assert {"--gpus=all", "--ulimit=memlock=-1"} <= set(devices.options)
    script = module("environment").script(spec, devices, None)
    env = subprocess.check_output(["/bin/sh", "-c", f"{script}\nenv"], text=True,
                                  env={"PATH": os.defpath, "LD_LIBRARY_PATH": "/of/the/image"})
    assert {setting, "NCCL_IB_TC=mine", "PET_NPROC_PER_NODE=8"} <= set(env.splitlines())


@pytest.mark.parametrize("shape, count, chosen, queue_pairs", [
    ("BM.GPU.H200.8", 12, "=mlx5_0,mlx5_3,mlx5_4,mlx5_5,mlx5_6,mlx5_9,mlx5_10,mlx5_11", "1"),
    ("BM.GPU4.8", 2, None, "4"), ("BM.GPU.Next.8", 18, None, "1")])
def test_nccl_on_oci_is_kept_off_the_ordinary_network(module, monkeypatch, tmp_path, shape, count,
                                                      chosen, queue_pairs):
    devices = module("devices")
    monkeypatch.setattr(devices, "RDMA_DEVICES", str(tmp_path))
    for number in range(count):
        (tmp_path / f"mlx5_{number}").mkdir()
    env = devices.Devices(SimpleNamespace(
        cloud="oci", hardware={**NO_GPU, "fabric": "RoCE", "instanceType": shape}, image=None,
        peers=[{}])).env
    assert (env.get("NCCL_IB_HCA"), env["NCCL_IB_QPS_PER_CONNECTION"]) == (chosen, queue_pairs)


def test_a_container_gets_the_chips_of_a_tpu(module, tmp_path, monkeypatch):
    devices = module("devices")
    monkeypatch.setattr(devices.glob, "glob", lambda path: [path] * (path == "/dev/vfio"))
    found = devices.Devices(SimpleNamespace(
        hardware={**NO_GPU, "gpus": 4, "vendor": "google"}, peers=[{}]))
    assert {"--device=/dev/vfio", "--ulimit=memlock=-1"} <= set(found.options)
    assert "--gpus=all" not in found.options and found.env == {"PJRT_DEVICE": "TPU"}
