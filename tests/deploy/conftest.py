import pytest

import emulators


@pytest.fixture
def cloud():
    with emulators.load("digitalocean")(boot_time=0) as emulator:
        yield emulator
