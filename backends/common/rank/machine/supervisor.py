"""Takes one rank through its life, with or without a controller, and publishes its status.

    preparing -> prepared -> ready -> running -> ended

The controller's requests move it from `prepared` and from `ready`, and any state can end. The
status is on disk before the command starts, and no second supervisor runs once there is a status.
That is why a command starts at most once.
"""

import fcntl
import json
import os
import select
import shutil
import signal
import subprocess
import threading
import time
from contextlib import suppress
from typing import Any, Callable, Dict, List, Optional

import environment
import peers
import sandbox
from devices import Devices
from output import CHUNK_BYTES, Masker, Writer
from rank_spec import Failure, Spec, with_retries, write_private
from volumes import flush_volumes
from workspace import Workspace

F_SETPIPE_SZ = 1031
RESERVE = "reserve"  # room for the last status, if the command fills the disk
MAX_MESSAGE = 1500
CLOUDS_WITH_NOTICE = "aws", "gcp", "azure"
LONGEST_NOTICE = 120
SHUTDOWN_GRACE = 60
KILL_TIMEOUT = 10


def open_fifo(path: object) -> int:
    """For both directions, so that it never blocks on, or ends with, the other side."""
    os.mkfifo(str(path), 0o600)
    return os.open(str(path), os.O_RDWR)


def is_shutting_down() -> bool:
    with suppress(OSError):
        return subprocess.run(["systemctl", "is-system-running"],
                              stdout=subprocess.PIPE).stdout.strip() == b"stopping"
    return False


class Supervisor:
    def __init__(self, spec: Spec):
        self._spec = spec
        self._changed = threading.Condition()  # guards the next three
        self._status: Dict[str, Any] = {"state": "preparing"}
        self._introduction: Optional[List[str]] = None
        self._deadline: Optional[threading.Timer] = None
        self._logging = threading.Lock()  # guards the next two, and reading from _output
        self._masker = Masker(spec.secrets)
        self._writer = Writer()
        self._changes = os.open("changes", os.O_RDWR | os.O_NONBLOCK)

    def run(self) -> int:
        lock = os.open("supervisor.lock", os.O_CREAT | os.O_WRONLY)
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.exists("status"):
            return 0
        try:
            self._set_up()
        except OSError as error:
            self._publish(state="ended", reason="StartFailed", message=str(error))
            return 1
        for job in self._read_requests, self._read_output, self._prepare:
            self._in_thread(job)
        if self._spec.is_spot and self._spec.cloud in CLOUDS_WITH_NOTICE:
            self._in_thread(self._watch_for_notice)

        os.read(self._terminated, 1)
        if self._spec.cloud == "kubernetes":  # a pod never comes back
            self._stop_for_preemption()
        self.stop("shutdown", SHUTDOWN_GRACE)
        with self._changed:
            self._changed.wait_for(self._has_ended)
        return 0

    def _set_up(self) -> None:
        shared = self._spec.shared
        shutil.rmtree(str(shared), ignore_errors=True)
        with suppress(FileNotFoundError):
            os.unlink("requests")
        shared.mkdir()
        self._requests = open_fifo("requests")
        self._output, self._orders, self._events = (
            open_fifo(shared / name) for name in ("output", "orders", "events"))
        os.set_blocking(self._output, False)
        with suppress(OSError):
            fcntl.fcntl(self._output, F_SETPIPE_SZ, CHUNK_BYTES)
        # A signal may reach any thread, and only this wakes the main one then.
        self._terminated, alarm = os.pipe()
        os.set_blocking(alarm, False)
        signal.set_wakeup_fd(alarm)
        signal.signal(signal.SIGTERM, lambda *_: None)
        (self._spec.slot / RESERVE).write_bytes(bytes(65536))
        (self._spec.slot / "pid").write_text(f"{os.getpid()}\n")
        self._publish()

    def _in_thread(self, job: Callable[..., None], *arguments: Any) -> None:
        def guarded() -> None:
            try:
                job(*arguments)
            except Failure as failure:
                self._fail(failure.reason, failure.message)
            except Exception as error:
                self._fail("StartFailed", f"{type(error).__name__}: {error}")
                raise
        threading.Thread(target=guarded, daemon=True).start()

    def _publish(self, **changes: Any) -> None:
        with self._changed:
            self._status.update(changes)
            try:
                self._write_status()
            except OSError:
                os.truncate(RESERVE, max(os.path.getsize(RESERVE) - 16384, 0))
                self._write_status()
            self._changed.notify_all()
            with suppress(BlockingIOError):  # nobody has read it for long
                os.write(self._changes, b"\n")

    def _write_status(self) -> None:
        with open("status.new", "w") as file:
            file.write(json.dumps(self._status, separators=(",", ":")) + "\n")
            file.flush()
            # If power is lost before the start, the controller sees only that the rank is lost.
            if self._status["state"] == "ended":
                os.fsync(file.fileno())
        os.replace("status.new", "status")

    def _has_ended(self) -> bool:
        return bool(self._status["state"] == "ended")

    def _advance(self, before: str, after: str, **changes: Any) -> bool:
        with self._changed:
            if self._status["state"] != before:
                return False
            self._publish(state=after, **changes)
            return True

    def _end(self, last_words: str = "", **changes: Any) -> None:
        """Whoever sees the state `ended` finds the log complete, and the volumes on their disks."""
        with self._changed:
            if self._has_ended():
                return
            problem = flush_volumes(self._spec) if self._status.get("started") else None
            if problem:
                last_words += f"[gpufleet: {problem}]\n"
            if problem and changes.get("exitCode") == 0 and "stoppedBy" not in self._status:
                changes = {"reason": "FlushFailed", "message": problem}
            self._copy_output(last_words.encode(), is_last=True)
            self._publish(state="ended", **changes)

    def _fail(self, reason: str, message: str) -> None:
        masked = Masker(self._spec.secrets).feed(message.encode(errors="replace"), is_last=True)
        message = " ".join(masked.decode(errors="replace").split())
        if len(message) > MAX_MESSAGE:
            message = f"{message[:MAX_MESSAGE // 3]} ... {message[-2 * MAX_MESSAGE // 3:]}"
        self._end(f"[gpufleet: {message}]\n", reason=reason, message=message)

    def _copy_output(self, extra: bytes = b"", is_last: bool = False) -> None:
        """One read empties the pipe, which holds no more than CHUNK_BYTES."""
        with self._logging:
            data = b""
            with suppress(BlockingIOError):
                data = os.read(self._output, CHUNK_BYTES)
            self._writer.write(self._masker.feed(data + extra, is_last))
            if is_last:
                self._writer.mark_end()

    def _read_output(self) -> None:
        while select.select([self._output], [], []):
            self._copy_output()

    def _prepare(self) -> None:
        spec = self._spec
        sandbox.check_own_image(spec)
        workspace, devices = Workspace(spec), Devices(spec)
        commit = workspace.prepare()
        for name in "entry.sh", "enter.sh":
            shutil.copy(f"program/{name}", str(spec.shared))
        write_private(spec.shared / "command", spec.command or "")
        write_private(spec.shared / "env", environment.script(spec, devices, workspace.inside))
        (spec.shared / "hostfile").write_text(environment.hostfile(spec))
        key = peers.start_server(spec) if peers.are_wanted(spec) else "-"

        mounts = [(path, path) for path in spec.volumes + devices.mounts]
        options = devices.options + [f"--workdir={path}" for path in [workspace.inside] if path]
        if spec.image:
            sandbox.prepare_docker(spec)
        events = os.fdopen(self._events, "r")
        with_retries(lambda: self._start_sandbox(mounts, options, events.readline))
        (spec.slot / "up").touch()

        if len(spec.peers) > 1:
            self._advance("preparing", "prepared", commit=commit, key=key)
            with self._changed:
                wanted, *keys = self._changed.wait_for(lambda: self._introduction) or []
            if commit and commit != wanted:
                commit = workspace.check_out(wanted)
            if peers.are_wanted(spec):
                peers.admit(spec, keys)
        if workspace.needs_copy:
            sandbox.copy_in(spec, workspace.folder, str(workspace.inside))
        self._advance("prepared" if len(spec.peers) > 1 else "preparing", "ready", commit=commit)
        self._await_exit(events.readline)

    def _start_sandbox(self, mounts: sandbox.Mounts, options: List[str],
                       next_event: Callable[[], str]) -> None:
        def report_end(process: "subprocess.Popen[bytes]") -> None:
            os.write(self._events, b"gone %d\n" % process.wait())

        for is_first in True, False:
            self._in_thread(report_end, sandbox.start(self._spec, mounts, options))
            if next_event() == "up\n":
                return
            failure = sandbox.explain_failed_start(self._spec)
            if self._spec.image:
                sandbox.remove_container()
            # An earlier Run that was removed in mid-pull may have left its container.
            if not is_first or "already in use" not in failure.message:
                raise failure

    def _await_exit(self, next_event: Callable[[], str]) -> None:
        event, number = next_event().split()
        code = int(number) if int(number) >= 0 else 128 - int(number)
        # A dev box cannot fail. If Docker was restarted under it, it is set up again.
        if (self._status.get("started") and not self._spec.command
                or code and not self._spec.is_local and is_shutting_down()):
            self.stop("shutdown", 0)
        if not self._status.get("started"):
            raise Failure("StartFailed", "the container ended before the command had started")
        if event == "exit":
            self._end(exitCode=code)
        else:
            self._end("[gpufleet: the command's container or shell was killed]\n",
                      exitCode=code or 137)

    def _read_requests(self) -> None:
        for line in os.fdopen(self._requests, "r"):
            self.handle(*line.split())

    def handle(self, request: str, *arguments: str) -> None:
        with self._changed:
            if request == "introduce":  # COMMIT KEY...
                self._introduction = list(arguments)
                self._changed.notify_all()
            elif request == "start" and self._advance("ready", "running", started=True):
                if self._spec.command:
                    os.write(self._orders, b"start\n")
            elif request == "stop":  # GRACE_MS
                self.stop("request", int(arguments[0]) / 1000)
            elif request == "stop-after":  # MAX_DURATION_MS (0 for never) LEFT_MS GRACE_MS
                self._set_deadline(*map(int, arguments))
            elif request == "idle-after":  # TIMEOUT_MS, or 0 for never
                if "idleAfterMs" not in self._status:
                    self._in_thread(self._watch_for_idleness)
                self._publish(idleAfterMs=int(arguments[0]), idle=False)

    def _set_deadline(self, max_duration_ms: int, left_ms: int, grace_ms: int) -> None:
        if "stoppedBy" in self._status:
            return
        if self._deadline:
            self._deadline.cancel()
        if max_duration_ms:
            self._deadline = threading.Timer(min(left_ms / 1000, threading.TIMEOUT_MAX), self.stop,
                                             ["deadline", grace_ms / 1000])
            self._deadline.daemon = True
            self._deadline.start()
        self._publish(maxDurationMs=max_duration_ms)

    def stop(self, cause: str, grace: float) -> None:
        """The cause is published first: a command that saves and exits with 0 has not finished."""
        with self._changed:
            if self._has_ended() or "stoppedBy" in self._status:
                return
            self._publish(stoppedBy=cause)
            if self._status["state"] != "running" or not self._spec.command:
                self._end()
                return
        os.write(self._orders, b"TERM\n")
        self._in_thread(self._kill_after, grace)

    def _kill_after(self, grace: float) -> None:
        with self._changed:
            if not self._changed.wait_for(self._has_ended, min(grace, threading.TIMEOUT_MAX)):
                os.write(self._orders, b"KILL\n")
                if not self._changed.wait_for(self._has_ended, KILL_TIMEOUT):
                    self._end(exitCode=137)

    def _watch_for_notice(self) -> None:
        import notice
        notice.wait(self._spec.cloud)
        self._stop_for_preemption()

    def _stop_for_preemption(self) -> None:
        with self._changed:
            self._status["preempted"] = True
            self.stop("preemption", LONGEST_NOTICE)
            self._publish()

    def _watch_for_idleness(self) -> None:
        from idle import Activity
        activity, last_used = Activity(self._spec), time.monotonic()
        while True:
            with self._changed:
                self._changed.wait(min(self._status["idleAfterMs"] / 4000 or 10, 10))
            if not self._status["idleAfterMs"] or activity.was_seen():
                last_used = time.monotonic()
            with self._changed:
                is_idle = 0 < self._status["idleAfterMs"] / 1000 <= time.monotonic() - last_used
                if is_idle != self._status["idle"]:
                    self._publish(idle=is_idle)
