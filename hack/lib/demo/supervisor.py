"""Running work so that none of the processes it starts outlives it."""

import ctypes
import os
import signal
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Callable, Iterator

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
ENDINGS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def _prctl(option: int, value: int) -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(option, ctypes.c_ulong(value), 0, 0, 0) < 0:
        raise OSError(ctypes.get_errno(), "prctl")


def _children() -> Iterator[int]:
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                yield int(stat.parent.name)


def spawn(work: Callable[[], int]) -> int:
    """Forks a process that runs `work` in a session of its own and exits with its result.

    From then on this process passes each of ENDINGS to it as SIGTERM, which there raises
    KeyboardInterrupt.
    """
    pid = os.fork()
    if pid:
        def relay(*_: object) -> None:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)

        for number in ENDINGS:
            signal.signal(number, relay)
        return pid

    status = 1
    try:
        os.setsid()
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        status = work()
    except KeyboardInterrupt:
        status = 130
    except BaseException:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)


def supervise(work: Callable[[], int], forked: Callable[[], None] = lambda: None) -> int:
    """Runs `work` in a child, then kills all that it left behind, and returns its status.

    Local machines are made to survive the controller. As their subreaper, this process inherits
    them, so it needs no guess at which processes they are. `forked` runs here, after the fork.
    """
    def bound_work() -> int:
        _prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
        return work()

    _prctl(PR_SET_CHILD_SUBREAPER, 1)
    worker = spawn(bound_work)
    forked()
    pid, status = os.wait()
    while pid != worker:
        pid, status = os.wait()

    with suppress(ChildProcessError):
        while True:
            for child in _children():
                os.kill(child, signal.SIGKILL)
            os.wait()
    return os.WEXITSTATUS(status) if os.WIFEXITED(status) else 1
