import pytest

import emulators
from support.world import World


@pytest.fixture
def cloud():
    with emulators.load("digitalocean")(boot_time=0) as emulator:
        yield emulator


@pytest.fixture
def world(kube, cloud):
    return World(kube, cloud)
