"""Drivers, toolkits and Docker. Shows what is asked of apt, not that those packages exist."""

import json

import pytest

from machines.boot import DEBIAN, H100, MI300X, UBUNTU, V100

DAEMON_JSON = "/etc/docker/daemon.json"


@pytest.mark.parametrize("system, arch, plan, repository, packages", [
    (UBUNTU, "x86_64", {}, "ubuntu2404/x86_64", ["nvidia-driver-pinning-580", "nvidia-open"]),
    (UBUNTU, "aarch64", {"gpu_driver_branch": "590"}, "ubuntu2404/sbsa",
     ["nvidia-driver-pinning-590", "nvidia-open"]),
    (UBUNTU, "x86_64", {"gpu_driver_branch": "570"}, "ubuntu2404/x86_64",
     ["nvidia-driver-570-open"]),
    (DEBIAN, "x86_64", {"hardware": V100}, "debian12/x86_64",
     ["nvidia-driver-pinning-580", "cuda-drivers"]),
], ids=["ubuntu", "arm", "old branch", "volta on debian"])
def test_the_nvidia_driver_fits_the_machine(machine, box, system, arch, plan, repository, packages):
    box.write("/etc/os-release", system)
    box.stand_in("uname", f"[[ $1 == -m ]] && echo {arch} || echo 6.8.0")
    assert machine.launch({"hardware": H100, **plan}) == "done", machine.failure
    assert f"/repos/{repository}/cuda-keyring" in box.calls("curl")[0]
    assert machine.packages[-len(packages) - 1:] == [*packages, "nvidia-container-toolkit"]
    assert "linux-headers-6.8.0" in machine.packages
    assert packages[-1] in box.calls("apt-mark hold")[0]
    assert not box.calls("systemctl reboot")


def test_contrib_is_added_to_debians_own_sources(machine, box):
    lines, stanzas = "/etc/apt/sources.list", "/etc/apt/sources.list.d/debian.sources"
    box.write("/etc/os-release", DEBIAN)
    box.write(lines, "deb http://a.test bookworm main\ndeb http://b.test bookworm contrib main\n")
    box.write(stanzas, "Types: deb\nComponents: main non-free-firmware\n")
    assert machine.launch({"hardware": H100}) == "done", machine.failure
    assert box.read(lines) == \
        "deb http://a.test bookworm main contrib\ndeb http://b.test bookworm contrib main\n"
    assert box.read(stanzas) == "Types: deb\nComponents: main contrib non-free-firmware\n"


def test_an_image_that_works_gets_nothing(machine, box):
    box.stand_in("nvidia-smi", "true")
    box.stand_in("nvidia-ctk", "true")
    assert machine.launch({"hardware": H100}) == "done"
    assert not machine.packages


def test_never_installs_nothing(machine):
    assert machine.launch({"hardware": H100, "install_gpu_driver": False}) == "done"
    assert not machine.packages


@pytest.mark.parametrize("hardware", [H100, MI300X], ids=["nvidia", "amd"])
def test_setup_waits_for_the_reboot(machine, box, hardware):
    box.write("/standins/blocked", "")
    assert machine.launch({"hardware": hardware, "setup": "touch /ran"}) == "running gpu_driver"
    assert box.read("/ran") is None
    box.run("rm /standins/blocked")
    assert machine.run_unit() == "done"
    assert box.read("/ran") == ""
    assert len(box.calls("systemctl reboot")) == machine.packages.count("dkms") == 1


def test_there_is_never_a_second_reboot(machine, box):
    box.write("/standins/blocked", "")
    machine.launch({"hardware": H100})
    assert machine.boot() == "retrying gpu_driver"
    assert "even after a reboot" in machine.failure
    assert len(box.calls("systemctl reboot")) == 1


def test_an_existing_host_is_not_rebooted(machine, box):
    box.write("/standins/blocked", "")
    assert machine.launch({"hardware": H100}, existing_host=True) == "retrying gpu_driver"
    assert "reboot this host" in machine.failure
    assert not box.calls("systemctl reboot")


def test_a_failed_install_is_reported_and_tried_again(machine, box):
    box.write("/standins/offline", "")
    assert machine.launch({"hardware": H100}) == "retrying gpu_driver"
    assert "Unable to fetch" in machine.failure
    box.run("rm /standins/offline")
    assert machine.run_unit() == "done"


@pytest.mark.parametrize("sign, more", [
    ("/proc/driver/nvidia-nvswitch/devices/0000:05:00.0", set()),
    ("/sys/bus/pci/devices/0000:05:00.0/vpd", {"nvlsm", "infiniband-diags"}),
], ids=["H100", "B200"])
def test_nvswitch_gets_the_drivers_own_fabric_manager(machine, box, sign, more):
    box.write(sign, "\0SW_MNG")
    assert machine.launch({"hardware": H100}) == "done"
    assert {"nvidia-fabricmanager=580.65.06-*", *more} <= set(machine.packages)
    assert box.calls("systemctl enable --now nvidia-fabricmanager")


def test_amd_on_debian(machine, box):
    box.write("/etc/os-release", DEBIAN)
    plan = {"hardware": MI300X, "gpu_driver_branch": "6.4", "join_needs_docker": True}
    assert machine.launch(plan) == "done", machine.failure
    assert machine.packages[-4:] == ["amdgpu-dkms", "amd-smi-lib", "amd-container-toolkit",
                                     "docker.io"]
    assert "/amdgpu/6.4/ubuntu jammy main" in box.read("/etc/apt/sources.list.d/amdgpu.list")
    assert json.loads(box.read(DAEMON_JSON)) == {"runtimes": {"amd": {"path": "amd"}}}


def test_dockers_settings_are_merged(machine, box):
    box.stand_in("dockerd", "true")
    box.write(DAEMON_JSON, '\ufeff{"data-root": "/big",\r\n'
                           '"exec-opts": ["other=1", "native.cgroupdriver=systemd"]}\r\n')
    assert machine.launch({"hardware": H100}) == "done", machine.failure
    assert json.loads(box.read(DAEMON_JSON)) == {
        "data-root": "/big", "exec-opts": ["other=1", "native.cgroupdriver=cgroupfs"],
        "runtimes": {"nvidia": {"path": "nvidia"}}}
    assert len(box.calls("systemctl try-restart docker")) == 1


def test_settings_that_cannot_be_read_are_kept(machine, box):
    box.stand_in("dockerd", "true")
    box.write(DAEMON_JSON, '{"data-root": ')
    assert machine.launch({"hardware": H100}) == "retrying docker"
    assert "daemon.json is not valid" in machine.failure
    assert box.read(DAEMON_JSON) == '{"data-root": '


def test_a_source_that_the_image_has_is_not_added_again(machine, box):
    box.stand_in("nvidia-smi", "true")
    box.write("/etc/apt/sources.list.d/image.list", "deb [signed-by=/image.gpg] "
              "https://nvidia.github.io/libnvidia-container/stable/deb/$(ARCH) /\n")
    assert machine.launch({"hardware": H100}) == "done"
    assert machine.packages == ["nvidia-container-toolkit"]
    assert not box.calls("curl")
