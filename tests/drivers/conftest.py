"""Fixtures for tests of one driver. A module names its cloud: CLOUD = "digitalocean"."""

from contextlib import ExitStack

import pytest

import emulators
from drivers.drive import Drive


@pytest.fixture
def cloud(request):
    """The module's emulator, on which machines start at once."""
    with emulators.load(request.module.CLOUD)(boot_time=0) as emulator:
        yield emulator


@pytest.fixture
def start_drive(program, cloud):
    """start_drive(env=None, **options) starts a Drive and opens `cloud` in it."""
    with ExitStack() as stack:
        def start(env=None, **options):
            drive = Drive(program("drive"), cloud, env)
            stack.callback(drive.close)
            return drive.open(**options)

        yield start


@pytest.fixture
def drive(start_drive):
    return start_drive()
