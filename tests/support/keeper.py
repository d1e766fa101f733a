"""One control plane for all the processes of a pytest run, started when the first one needs it.

Any worker may end before the others, so the control plane belongs to a keeper process of its own.
The keeper lasts until the run's main process ends, however it ends, and then removes the folder.
"""

import fcntl
import os
import select
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from support.controlplane import Access, ControlPlane
from support.paths import REPO


def attach(folder: Path, run_pid: int) -> Access:
    """Returns the control plane in `folder`, which the first caller starts."""
    log = folder / "keeper.log"
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not log.exists():
            with log.open("w") as errors:
                # The keeper closes its output when it is ready or has failed.
                subprocess.Popen(
                    [sys.executable, "-m", __name__, folder, str(run_pid)], cwd=REPO / "tests",
                    stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors,
                    start_new_session=True).stdout.read()  # type: ignore[union-attr]
    if not (folder / "ready").exists():
        raise RuntimeError(f"the control plane did not start:\n{log.read_text()}")
    return Access(folder)


def release(folder: Path) -> None:
    """Ends the control plane in `folder`, if one was started, and removes the folder."""
    try:
        keeper = os.pidfd_open(int((folder / "ready").read_text()))
    except (FileNotFoundError, ProcessLookupError):
        shutil.rmtree(folder, ignore_errors=True)
        return
    signal.pidfd_send_signal(keeper, signal.SIGTERM)
    _wait_for_exit(keeper)


def _wait_for_exit(pidfd: int) -> None:
    select.select([pidfd], [], [])
    os.close(pidfd)


def _keep(folder: Path, run_pid: int) -> None:
    run = os.pidfd_open(run_pid)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ControlPlane(folder):
        (folder / "ready").write_text(str(os.getpid()))
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        try:
            _wait_for_exit(run)
        except KeyboardInterrupt:
            pass
    shutil.rmtree(folder)


if __name__ == "__main__":
    _keep(Path(sys.argv[1]), int(sys.argv[2]))
