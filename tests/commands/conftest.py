import json
import os
import subprocess

import pytest

import emulators
from support.kube import manifest
from support.world import World


@pytest.fixture
def cloud():
    with emulators.load("digitalocean")(boot_time=0) as emulator:
        yield emulator
        emulator.clear_faults()


@pytest.fixture
def world(kube, cloud):
    return World(kube, cloud)


class Program:
    """gpufleet("status", status=0) runs it and checks how it ends; gpufleet.json(...) parses."""

    def __init__(self, path, kubeconfig):
        self.path = path
        self.env = {**os.environ, "KUBECONFIG": str(kubeconfig), "LC_ALL": "C.UTF-8"}

    def __call__(self, *args, status=0, stdin="", **env):
        done = subprocess.run([self.path, *map(str, args)], input=stdin, text=True, timeout=120,
                              capture_output=True, env={**self.env, **env})
        assert done.returncode == status and "Sanitizer" not in done.stderr, done.stderr
        return done

    def json(self, *args, **options):
        return json.loads(self(*args, "-o", "json", **options).stdout)


@pytest.fixture
def gpufleet(program, kubeconfig):
    return Program(program("gpufleet"), kubeconfig)


@pytest.fixture
def offline(program, tmp_path):
    """The program, with no cluster to reach."""
    return Program(program("gpufleet"), tmp_path / "no-kubeconfig")


@pytest.fixture
def viewer(plane, kube, namespace, tmp_path):
    """The kubeconfig of someone who may read our kinds, but no Secret, and write nothing."""
    rule = {"apiGroups": ["gpufleet.dev"], "resources": ["*"], "verbs": ["get", "list"]}
    kube.create(manifest("ServiceAccount", "viewer"))
    kube.create(manifest("Role", "viewer", rules=[rule]))
    kube.create(manifest("RoleBinding", "viewer", roleRef={"kind": "Role", "name": "viewer"},
                         subjects=[{"kind": "ServiceAccount", "name": "viewer"}]))
    return plane.write_kubeconfig(tmp_path / "viewer", namespace, kube.token_for("viewer"))
