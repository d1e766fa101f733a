"""The demo leaves no process behind, not even one that detached itself as a local machine does."""

import sys
from pathlib import Path

import pytest

from support.paths import REPO
from support.process import Process
from support.wait import eventually

WORK = """
import os, subprocess, sys, time
from demo.supervisor import supervise

def work():
    subprocess.run("setsid sleep 600 & echo $!", shell=True)
    {ending}

sys.exit(supervise(work))
"""


@pytest.mark.parametrize("ending, terminate, status", [
    ("return 3", False, 3),
    ("os.kill(os.getpid(), 9)", False, 1),
    ("time.sleep(600)", True, 130),
])
def test_a_detached_process_ends_with_the_work(tmp_path, ending, terminate, status):
    log = tmp_path / "log"
    supervisor = Process([sys.executable, "-c", WORK.format(ending=ending)], log,
                         {"PYTHONPATH": str(REPO / "hack/lib")})
    detached = int(eventually(log.read_text))

    assert (supervisor.terminate() if terminate else supervisor.wait()) == status
    assert not Path(f"/proc/{detached}").exists()
