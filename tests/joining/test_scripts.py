"""The join scripts, run by the start-up program on a throwaway machine."""

import csv
import shlex
import subprocess

import pytest
import yaml

from joining.calls import machine_name
from machines.boot import H100, HOSTILE, MI300X, STATE
from support.target import config_of

NAME = machine_name()
LOG_CALL = 'echo "${0##*/} $*" >>/standins/calls\n'
DOCKER = LOG_CALL + """case $1 in
run) printf '%s\\0' "$@" >/standins/container ;;
rm) rm /standins/container ;;
container) test -e /standins/container ;;
esac"""
# The first join fails half way, as when the server cannot be reached.
KUBEADM = LOG_CALL + """case $1 in
version) echo v1.20.0 ;;
reset) rm -rf /etc/kubernetes ;;
join)
  [[ ! -e /etc/kubernetes/pki/ca.crt ]] || exit 1
  install -D "$3" /etc/kubernetes/pki/ca.crt
  [[ -e /standins/tried ]] || { touch /standins/tried; exit 1; }
  cp "$3" /etc/kubernetes/kubelet.conf ;;
esac"""
CONTAINERD = "printf '%s\\n' 'version = 2' \"from = '$2'\" '  SystemdCgroup = false'"
K3S_INSTALLER = """echo "k3s-install $INSTALL_K3S_CHANNEL $INSTALL_K3S_VERSION $*" >>/standins/calls
ln -sf /standins/standins.sh /usr/local/bin/k3s-agent-uninstall.sh"""


def launch(machine, join, hardware=H100, name=NAME, **joiner):
    plan = join.call("admit", name=name, hardware=hardware, **joiner)
    status = machine.launch({**plan, "machine_name": name, "hardware": hardware})
    assert status == "done", machine.box.read(f"{STATE}/join.log")
    return plan["join_script"]


def release(box):
    box.run("bash /etc/gpufleet/startup.sh remove")


def run_alone(box, script):
    """One try, without the start-up program's retries."""
    return box.run("bash -euo pipefail", input='fail() { echo "$*"; exit 1; }\n' + script,
                   check=False)


@pytest.fixture
def docker(box):
    for tool in "docker", "dockerd":
        box.stand_in(tool, DOCKER)


@pytest.fixture
def kubeadm(box, kubernetes):
    for tool in "modprobe", "sysctl", "swapoff", "kubelet":
        box.stand_in(tool, LOG_CALL)
    box.stand_in("kubeadm", KUBEADM)
    box.stand_in("containerd", CONTAINERD)
    box.stand_in("nvidia-ctk", LOG_CALL)
    box.stand_in("nvidia-smi", "true")
    kubernetes.settings["version"] = "v1.33.2"


def test_whole_scripts_pass_shellcheck(gpustack, kubernetes):
    scripts = [gpustack.script(NAME), kubernetes.script(NAME)]
    kubernetes.settings["distribution"] = "K3s"
    for script in *scripts, kubernetes.script(NAME):
        # Embedding drops the directive that allows a pattern in [[ ]].
        done = subprocess.run(["shellcheck", "--norc", "--shell=bash", "--exclude=SC2053", "-"],
                              input=script, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("hardware, runtime", [(H100, ["nvidia"]), (MI300X, ["amd"]), ({}, [])])
def test_the_worker_runs_with_its_gpus_and_volumes(machine, box, docker, gpustack, hardware,
                                                   runtime):
    gpustack.settings["image"] = "--" + HOSTILE
    mounts = ["/models", f"/a,b{HOSTILE}", "/var/lib/gpustack"]
    box.write("/var/lib/gpustack/worker_uuid", "of the machine that had this volume before")
    script = launch(machine, gpustack, hardware, mounts=mounts)

    words = box.read("/standins/container").split("\0")[:-1]
    values = {flag: [b for a, b in zip(words, words[1:]) if a == flag]
              for flag in ("--runtime", "--mount")}
    assert values["--runtime"] == runtime
    assert sorted(csv.reader(values["--mount"])) == sorted(
        ["type=bind", f"source={path}", f"target={path}"]
        for path in ["/var/run/docker.sock", *mounts])
    assert words[-3:] == ["--", "--" + HOSTILE, "--config-file=/var/lib/gpustack/config.yaml"]
    assert yaml.safe_load(box.read("/var/lib/gpustack/config.yaml")) == config_of(script)
    assert box.run("stat -c %a /var/lib/gpustack/*").stdout == b"600\n"
    assert box.read("/pwned") is None

    assert machine.boot() == "done"
    assert len(box.calls("docker run")) == 1
    release(box)
    assert box.read("/standins/container") is box.read("/var/lib/gpustack/config.yaml") is None


def test_a_used_host_leaves_before_it_joins_again(machine, box, docker, gpustack):
    launch(machine, gpustack, {})
    second = machine_name()
    launch(machine, gpustack, {}, second)
    assert yaml.safe_load(box.read("/var/lib/gpustack/config.yaml"))["worker_name"] == second


def test_a_host_that_someone_else_joined_is_left_alone(box, docker, gpustack, kubernetes):
    scripts = {"/standins/container": gpustack.script(NAME),
               "/etc/kubernetes/kubelet.conf": kubernetes.script(NAME)}
    kubernetes.settings["distribution"] = "K3s"
    scripts["/etc/rancher/k3s/config.yaml"] = kubernetes.script(NAME)
    for path, script in scripts.items():
        box.write(path, "theirs")
        tried = run_alone(box, script)
        assert tried.returncode == 1 and b"already" in tried.stdout
        assert (box.read(path), box.read("/etc/gpufleet/leave.sh")) == ("theirs", None)


@pytest.mark.parametrize("present, expected", [
    (None, "version = 2\nfrom = 'default'\n  SystemdCgroup = true\n"),
    ('disabled_plugins = ["cri"]\n', "version = 2\nfrom = 'dump'\n  SystemdCgroup = true\n"),
    ("root = '/big'\nSystemdCgroup = false\n", "root = '/big'\nSystemdCgroup = true\n"),
], ids=["no config", "docker's", "the user's"])
def test_kubeadm_joins_after_a_failed_try(machine, box, kubeadm, kubernetes, present, expected):
    box.run("rm -rf /etc/containerd")
    if present:
        box.write("/etc/containerd/config.toml", present)
    script = launch(machine, kubernetes, labels={"a": "$(touch /pwned)'"})

    assert yaml.safe_load(box.read("/etc/kubernetes/kubelet.conf")) == config_of(script)
    assert {"kubelet=1.33.2-*", "kubeadm=1.33.2-*"} <= set(machine.packages)
    assert "stable:/v1.33/deb/ /" in box.read("/etc/apt/sources.list.d/kubernetes-1.33.list")
    assert box.read("/etc/containerd/config.toml") == expected
    assert box.read("/etc/containerd/config.toml.before-gpufleet") == present
    assert box.calls("nvidia-ctk runtime configure --runtime=containerd --set-as-default")
    assert box.read("/pwned") is box.read("/etc/gpufleet/kubeadm.yaml") is None

    release(box)
    assert box.read("/etc/kubernetes/kubelet.conf") is None
    assert box.calls("systemctl disable --now kubelet")


def test_containerd_gets_the_systemd_driver_even_if_it_does_not_list_it(machine, box, kubeadm,
                                                                        kubernetes):
    section = "[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc.options]\n"
    box.run("rm -rf /etc/containerd; touch /standins/tried")
    box.stand_in("containerd", f"printf %s {shlex.quote(section)}")
    launch(machine, kubernetes, {})
    assert box.read("/etc/containerd/config.toml") == section + "SystemdCgroup = true\n"


def test_k3s_is_installed_as_an_agent(machine, box, kubernetes):
    box.stand_in("curl", LOG_CALL + f'echo {shlex.quote(K3S_INSTALLER)} >"${{*: -2:1}}"')
    box.stand_in("nvidia-container-runtime", "true")
    kubernetes.settings.update(distribution="K3s", version="v1.33.2+k3s2")
    script = launch(machine, kubernetes)

    assert box.calls("k3s-install") == ["k3s-install v1.33 v1.33.2+k3s2 agent"]
    assert yaml.safe_load(box.read("/etc/rancher/k3s/config.yaml")) == {
        **config_of(script), "default-runtime": "nvidia"}
    release(box)
    assert box.calls("k3s-agent-uninstall.sh")
    assert box.read("/etc/rancher/k3s/config.yaml") is None
