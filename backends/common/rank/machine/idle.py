"""Whether anybody or anything uses the rank. What cannot be seen counts as use."""

import fcntl
import glob
import os
import subprocess
import time
from pathlib import Path

import processes
from rank_spec import Spec
from sandbox import LOGINS

BUSY_CORES = 0.1
BUSY_GPU_PERCENT = 5


def answer_of(*argv: str) -> bytes:
    return subprocess.check_output(argv, stderr=subprocess.DEVNULL, timeout=30)


class Activity:
    def __init__(self, spec: Spec):
        self._spec = spec
        self._logins = open(LOGINS, "a")
        self._last_login = os.fstat(self._logins.fileno()).st_mtime_ns
        self._ticks, self._sampled = 0, time.monotonic()

    def _has_login(self) -> bool:
        """Each login locks the file, and touches it in case it ends between two looks."""
        before, self._last_login = self._last_login, os.fstat(self._logins.fileno()).st_mtime_ns
        try:
            fcntl.flock(self._logins, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        fcntl.flock(self._logins, fcntl.LOCK_UN)
        return before != self._last_login or (not self._spec.is_local and bool(answer_of("who")))

    def _is_cpu_busy(self) -> bool:
        working = processes.of_rank(self._spec)
        if not self._spec.image and not self._spec.is_local:
            working += processes.of_docker()
        ticks, now = sum(each.cpu_ticks for each in working), time.monotonic()
        cores = abs(ticks - self._ticks) / os.sysconf("SC_CLK_TCK") / (now - self._sampled)
        self._ticks, self._sampled = ticks, now
        return cores > BUSY_CORES

    def _is_gpu_busy(self) -> bool:
        hardware = self._spec.hardware
        if not hardware["gpus"]:
            return False
        if hardware["vendor"] == "nvidia":
            percents = answer_of("nvidia-smi", "--query-gpu=utilization.gpu",
                                 "--format=csv,noheader,nounits").split()
        elif hardware["vendor"] == "amd":
            percents = [Path(path).read_bytes()
                        for path in glob.glob("/sys/class/drm/card*/device/gpu_busy_percent")]
        else:
            return False  # its host process keeps a CPU busy
        return max(map(int, percents)) >= BUSY_GPU_PERCENT

    def was_seen(self) -> bool:
        """Since the last call."""
        try:
            return any([self._has_login(), self._is_cpu_busy(), self._is_gpu_busy()])
        except (OSError, ValueError, subprocess.SubprocessError):
            return True
