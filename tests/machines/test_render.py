"""User data as text: its form, its size, and what is refused."""

import random
import subprocess

import pytest
import yaml

from machines.boot import H100, HOSTILE, MI300X, volume
from support.userdata import program_of

PLAN = {"hardware": H100, "ssh_keys": ["ssh-ed25519 AAAA " + HOSTILE], "volumes": [volume()],
        "ingress": [["tcp", 22, 22, "0.0.0.0/0"]], "setup": HOSTILE, "env": {"A": "1", "B": "2"},
        "join_script": "true", "join_needs_docker": True}
OPTIONS = {"login_user": "ubuntu", "volume_devices": ["/dev/sdb"], "data_devices": "/dev/nvme*n1",
           "enforce_ingress": True, "first_step": "true", "last_step": "true"}


@pytest.mark.parametrize("limit", [0, 16384])
def test_cloud_init_accepts_it(render, tmp_path, limit):
    text = render(PLAN, cloud_init=True, size_limit=limit, **OPTIONS)
    (tmp_path / "user-data").write_text(text)
    subprocess.run(["cloud-init", "schema", "--config-file", tmp_path / "user-data"], check=True)
    assert text.isascii()
    assert yaml.safe_load(text)["write_files"][0]["encoding"] == ("gz+b64" if limit else "b64")
    assert program_of(text) == program_of(render(PLAN, **OPTIONS))


@pytest.mark.parametrize("hardware", [H100, MI300X])
def test_shellcheck_accepts_it(render, hardware):
    script = render({**PLAN, "hardware": hardware}, **OPTIONS)
    for text in script, program_of(script):
        subprocess.run(["shellcheck", "--severity=warning", "-"], input=text.encode(), check=True)


def test_it_repeats_exactly_whatever_the_order_of_env(render):
    reordered = {**PLAN, "env": {"B": "2", "A": "1"}}
    assert render(PLAN, size_limit=16384, **OPTIONS) == render(reordered, size_limit=16384,
                                                               **OPTIONS)


def test_what_the_plan_does_not_need_is_left_out(render):
    program = program_of(render({}))
    for word in "nvidia", "amdgpu", "iptables", "mkfs", "daemon.json", "authorized_keys":
        assert word not in program


def test_the_limit_may_be_reached_but_not_passed(render):
    plan = {"setup": random.Random(1).randbytes(4000).hex()}
    size = len(render(plan, size_limit=len(render(plan)) - 1))
    assert len(render(plan, size_limit=size)) == size
    with pytest.raises(ValueError, match=f"is {size} bytes .* at most {size - 1}: shorten setup"):
        render(plan, size_limit=size - 1)


@pytest.mark.parametrize("plan, options, message", [
    ({"env": {"A=B": "x"}}, {}, "not a variable name"),
    ({"env": {"1A": "x"}}, {}, "not a variable name"),
    ({"env": {"A": 1}}, {}, "must be text"),
    ({"gpu_driver_branch": "a[$(id)]"}, {}, "gpuDriver.branch"),
    ({"ssh_keys": ["ssh-ed25519 AAAA\nssh-rsa BBBB"]}, {}, "one line"),
    ({}, {"login_user": "-o"}, "not a user name"),
    ({}, {"volume_devices": []}, "cannot attach volumes"),
    ({"volumes": [volume(format="ext4; id")]}, {}, "volume models: format"),
    *[({"volumes": [volume(mount_path=path)]}, {}, "mountPath")
      for path in ("/", "//", "data", "/a/..", "/a\n/dev/sda /")],
    ({"volumes": [volume(mount_path="/data/")]}, {}, "local disks are mounted"),
    ({"volumes": [volume("a"), volume("b")]}, {"volume_devices": ["/dev/a", "/dev/b"]},
     "same mountPath"),
    ({"volumes": [volume("a", "/a"), volume("b", "/b")]}, {"volume_devices": ["by-size"] * 2},
     "must differ in size"),
    ({"ingress": [["tcp", 1, 1, "0.0.0.0/0 -j ACCEPT"]]}, {}, "not a CIDR"),
    ({"ingress": [["tcp", 1, 1, "10.0.0.0/33"]]}, {}, "not a CIDR"),
    ({"ingress": [["all", 1, 1, "::/0"]]}, {}, "tcp or udp"),
    ({"ingress": [["tcp", 2, 1, "::/0"]]}, {}, "range of ports"),
    ({}, {"private_ranges": "10.0.0.0/8\nCOMMIT"}, "not a CIDR"),
    ({}, {"private_interfaces": "eth1\nCOMMIT"}, "not an interface"),
])
def test_refusals_name_the_cause(render, plan, options, message):
    with pytest.raises(ValueError, match=message):
        render({**PLAN, **plan}, **{**OPTIONS, **options})
