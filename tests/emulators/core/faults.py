"""Ways for a call to go wrong."""

import threading
from fnmatch import fnmatchcase

DROP = "drop"  # in place of a status: close the connection without a reply


class Fault:
    """Strikes `times` calls (None: all) that match `on`, starting with the `call`th from now."""

    def __init__(self, on="*", call=1, times=1, *, after=False, hold=False, status=None,
                 message="injected fault", code=None, headers=None, reply=None):
        self.on, self.after, self.holds = on, after, hold
        self.status, self.message, self.code, self.headers = status, message, code, headers
        self.reply = reply
        self.hits = 0
        self.reached = threading.Event()
        self.released = threading.Event()
        self._to_skip, self._times = call - 1, times

    def is_due(self, operation):
        """Counts a call, and says whether this fault wants it."""
        if self.spent or not fnmatchcase(operation, self.on):
            return False
        self._to_skip -= 1
        return self._to_skip < 0

    @property
    def spent(self):
        return self.released.is_set() or self.hits == self._times

    def wait(self, timeout=30):
        """Until a call has been struck; with `after`, until it has also had its effect."""
        if not self.reached.wait(timeout):
            raise TimeoutError(f"no call matching {self.on!r} was struck within {timeout} s")
        return self

    def release(self, status=None):
        """Ends the fault. Held calls go on, or end with `status` (or DROP) if one is given."""
        if status is not None:
            self.status = status
        self.released.set()

    clear = release

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.release()


class Faults:
    """The part of Emulator that injects faults.

    Each method returns a Fault, which ends with `clear()` or at the end of a `with` block. `on` is
    a glob over Call.operation, such as "DELETE /v2/droplets/*". `call=N` waits for the Nth
    matching call from now, and `times=None` goes on striking. Faults come before authentication.
    """

    def inject(self, fault):
        with self.lock:
            self._faults.append(fault)
        return fault

    def fail_before(self, on="*", call=1, times=1, status=500):
        """The call has no effect, and gets `status` or DROP."""
        return self.inject(Fault(on, call, times, status=status))

    def fail_after(self, on="*", call=1, times=1, status=500):
        """The call has its effect, and then gets `status` or DROP."""
        return self.inject(Fault(on, call, times, status=status, after=True))

    def refuse(self, on="*", status=403, message="refused", code=None, call=1, times=None):
        return self.inject(Fault(on, call, times, status=status, message=message, code=code))

    def answer(self, on, reply, call=1, times=1, after=False):
        """Sends this very Reply: an unreadable body, a redirect, a link to elsewhere."""
        return self.inject(Fault(on, call, times, reply=reply, after=after))

    def hold(self, on="*", call=1, times=1, after=False):
        """Keeps the call waiting, before or after its effect, until `release()`."""
        return self.inject(Fault(on, call, times, hold=True, after=after))

    def hang(self, on="*"):
        """Answers nothing. When cleared, the waiting calls are dropped and have had no effect."""
        return self.inject(Fault(on, times=None, hold=True, status=DROP))

    def outage(self, on="*", status=503):
        return self.inject(Fault(on, times=None, status=status, message="service unavailable"))

    def throttle(self, retry_after=1, on="*", call=1, times=None):
        status, code, message = self.throttled
        return self.inject(Fault(on, call, times, status=status, code=code, message=message,
                                 headers={"Retry-After": retry_after}))

    def clear_faults(self, status=None):
        with self.lock:
            for fault in self._faults:
                fault.release(status)
            self._faults.clear()

    def _fault_for(self, operation):
        """All faults count the call; the oldest that is due gets it."""
        due = [fault for fault in self._faults if fault.is_due(operation)]
        if not due:
            return None
        due[0].hits += 1
        return due[0]
