import pytest

from joining.calls import Join
from machines.conftest import box, machine, render  # noqa: F401
from support.gpustack import GPUStack
from support.target import Target


@pytest.fixture
def server():
    with GPUStack() as gpustack:
        yield gpustack


@pytest.fixture
def gpustack(server):
    settings = {"serverURL": server.url + "/", "clusterName": "default",
                "apiKeySecretRef": {"name": "join.v1", "key": "apiKey"}}
    return Join("gpustack", settings, {"apiKey": server.api_key + "\n"})


@pytest.fixture(scope="session")
def target():
    with Target() as cluster:
        yield cluster


@pytest.fixture
def kubernetes(target):
    return Join("kubernetes", {"kubeconfigSecretRef": {"name": "join.v1", "key": "admin.conf"}},
                {"admin.conf": target.kubeconfig})
