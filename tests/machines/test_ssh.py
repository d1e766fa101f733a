"""The SSH client, against a real sshd."""

import random
import socket
import subprocess

import pytest

from support.process import free_port
from support.sshd import Sshd, make_key


@pytest.fixture(scope="module")
def host(tmp_path_factory, key):
    with Sshd(tmp_path_factory.mktemp("host"), key.public, user="ubuntu") as sshd:
        yield sshd


@pytest.fixture(scope="module")
def jump(tmp_path_factory, key):
    with Sshd(tmp_path_factory.mktemp("jump"), key.public, jump=True) as sshd:
        yield sshd


@pytest.fixture(params=["direct", "through a jump host"])
def ssh(request, remote, key, host, jump):
    route = {} if request.param == "direct" else {"proxyJump": jump.settings()}

    def call(*commands, to=None, **more):
        return remote("run", **{"key": key.private, "host": {**host.settings(), **(to or {})},
                                "commands": commands, **route, **more})
    return call


def test_commands_share_a_session(ssh):
    text = random.Random(1).randbytes(1500000).hex()
    results = ssh(
        {"line": "echo out; echo err >&2; exit 7"},
        {"line": "echo \"it's $(id -un)\"", "as_root": True},
        {"line": "cat", "input": text, "output_limit": len(text)},
        {"line": "exec >/tmp/copy 2>&1; cat; exit 4", "input": text},
        {"line": "wc -c </tmp/copy"},
        {"line": "exit 5", "input": text},
        {"line": "yes | head -c 3000000; exit 6", "output_limit": 5},
        {"line": "kill -9 $$"},
    )["results"]
    assert [result["status"] for result in results] == [7, 0, 0, 4, 0, 5, 6, 255]
    assert results[0] == {"status": 7, "output": "out\n", "errors": "err\n", "cut": False}
    assert results[1]["output"] == "it's root\n"
    assert (results[2]["output"] == text, results[2]["cut"]) == (True, False)
    assert results[4]["output"] == f"{len(text)}\n"
    assert (results[6]["output"], results[6]["cut"]) == ("y\ny\ny", True)


@pytest.mark.parametrize("line", ["sleep 600", "yes"])
def test_a_command_has_a_deadline(ssh, line):
    answer = ssh({"line": line, "timeout_ms": 300})
    assert answer["kind"] in ("unknown", "retry") and "timed out" in answer["error"]


def test_a_listener_is_pinged(ssh):
    assert ssh({"line": "for word in = = .; do read -r _; printf $word; done; cat", "pings": 3},
               {"line": "read -r _; printf =; read -r _", "pings": 3},
               )["results"] == [True, True, False, True, False, False]
    assert ssh({"line": "read -r _; kill -9 $PPID", "pings": 1})["kind"] == "unknown"


def test_a_lost_connection_is_no_exit_status(ssh):
    assert ssh({"line": "kill -9 $PPID"})["kind"] == "unknown"


def test_the_host_key_is_learned_and_pinned(ssh, host, key):
    assert ssh(to={"hostKey": None})["host_key"] == host.host_key
    other = host.host_keys["ecdsa"]
    assert ssh(to={"hostKey": f"{other} comment\r\n"})["host_key"] == other
    answer = ssh({"line": "touch /tmp/ran"}, to={"hostKey": key.public})
    assert answer["kind"] == "conflict" and host.host_key in answer["error"]
    assert host.box.read("/tmp/ran") is None


def test_failures_to_log_in_are_told_apart(ssh):
    assert ssh(to={"user": "root"})["kind"] == "denied"
    assert ssh(to={"port": free_port()})["kind"] == "retry"
    assert ssh(to={"hostKey": "nonsense"})["kind"] == "invalid"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        answer = ssh(to={"port": silent.getsockname()[1]}, timeout_ms=500)
    assert answer["kind"] == "retry" and "timed out" in answer["error"]


def test_the_jump_host_is_pinned_too(remote, key, host, jump):
    before = host.connections
    answer = remote("run", key=key.private, host=host.settings(),
                    proxyJump={**jump.settings(), "hostKey": key.public})
    assert answer["kind"] == "conflict" and answer["error"].startswith("jump host root@127.0.0.1")
    assert host.connections == before


@pytest.mark.parametrize("form", [
    "generated", "openssl genpkey -algorithm ed25519", "openssl ecparam -genkey -name prime256v1",
    "ecdsa", "ecdsa -m PEM", "ecdsa -b 384 -m PKCS8",
    "rsa -b 2048", "rsa -b 2048 -m PEM", "rsa -b 2048 -m PKCS8"])
def test_each_usable_form_of_key_logs_in(remote, host, jump, tmp_path, form):
    if form == "generated":
        private = remote("generate")["key"]
    elif form.startswith("openssl"):
        private = subprocess.check_output(form.split(), text=True)
    else:
        private = make_key(tmp_path, *form.split()).private
    for sshd in host, jump:
        sshd.box.run(f"cat >>~{sshd.user}/.ssh/authorized_keys",
                     input=remote("public", key=private)["public"] + "\n")
    answer = remote("run", key="\ufeff" + private.replace("\n", "\r\n"), host=host.settings(),
                    proxyJump=jump.settings())
    assert answer == {"host_key": host.host_key, "results": []}


def test_a_host_may_have_only_an_rsa_key(remote, key, tmp_path):
    rsa = make_key(tmp_path, "rsa", "-b", "2048")
    with Sshd(tmp_path, key.public) as host:
        for kind in host.host_keys:
            host.box.write(f"/etc/ssh/test_{kind}", rsa.private, 0o600)
        for pinned in None, rsa.public:
            answer = remote("run", key=key.private, host={**host.settings(), "hostKey": pinned})
            assert answer.get("host_key") == rsa.public, answer
