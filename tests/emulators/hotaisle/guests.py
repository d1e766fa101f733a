"""What answers at a VM's SSH port: a real sshd, in a throwaway machine.

Making one takes a moment, so unless a test asks for more, all VMs of this process share one. It
takes start-up scripts and installs them, but does not run them.
"""

import atexit
import tempfile
from functools import cache

from support.sshd import Sshd

USER = "hotaisle"


class Guest(Sshd):
    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="hotaisle-")
        self._keys = set()
        super().__init__(self._folder.name, "", user=USER)

    def admit(self, keys):
        if not self._keys.issuperset(keys):
            self._keys.update(keys)
            self.box.run(f"cat >>/home/{USER}/.ssh/authorized_keys", input="\n".join(keys) + "\n")

    def close(self):
        super().close()
        self._folder.cleanup()


@cache
def shared_guest():
    guest = Guest()
    guest.box.write("/standins/manual", "")
    atexit.register(guest.close)
    return guest
