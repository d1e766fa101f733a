"""A real sshd on loopback, whose logins land in a throwaway machine (sandbox.py).

    key = make_key(tmp_path)
    with Sshd(tmp_path, key.public, user="ubuntu") as host:
        host.address, host.port, host.user, host.host_key
        host.box.stand_in("nvidia-smi", "echo ...")

Each connection is handed to `sshd -i` inside the machine, which so needs no network. A user other
than root has sudo. With jump=True it is a jump host: it runs no commands, and forwards only to
127.0.0.1, where the other Sshds listen.
"""

import socket
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import NamedTuple

from support.sandbox import ENV, Sandbox

CONFIG = """
HostKey /etc/ssh/test_ed25519
HostKey /etc/ssh/test_ecdsa
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
"""
JUMP_ONLY = "MaxSessions 0\nPermitOpen 127.0.0.1:*\nAllowTcpForwarding local\n"

ADD_USER = """
if [[ $1 != root ]]; then
  userdel -f "$1" 2>/dev/null || true
  useradd -m -s /bin/bash "$1"
  echo "$1 ALL=(ALL) NOPASSWD:ALL" >/etc/sudoers.d/test
fi
usermod -p '*' "$1"
home=$(getent passwd "$1" | cut -d: -f6)
install -d -o "$1" -m 700 "$home/.ssh"
cat >"$home/.ssh/authorized_keys"
chown "$1" "$home/.ssh/authorized_keys"
"""


class Key(NamedTuple):
    private: str
    public: str  # without a comment
    path: Path


def make_key(folder, kind="ed25519", *options):
    path = Path(tempfile.mkdtemp(prefix="key-", dir=folder)) / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", "", "-C", "", *options, "-f", path],
                   check=True)
    return Key(path.read_text(), path.with_suffix(".pub").read_text().strip(), path)


class Sshd:
    def __init__(self, folder, public_key, user="root", jump=False, address="127.0.0.1", port=0):
        self.box = Sandbox(folder)
        self.address, self.user = address, user
        self.connections = 0
        self._jump = jump
        self._children = []
        self.box.write("/etc/ssh/test_config",
                       CONFIG + (JUMP_ONLY if jump else "DisableForwarding yes\n"))
        self.box.run(ADD_USER, user, input=public_key + "\n")
        self.change_host_keys()
        self._listener = socket.create_server((address, port))
        self.port = self._listener.getsockname()[1]
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        if self._thread.is_alive():
            self._listener.shutdown(socket.SHUT_RDWR)
            self._thread.join()
        self._listener.close()
        self.box.close()
        for child in self._children:
            child.wait()

    def change_host_keys(self):
        self.host_keys = {}
        for kind in "ed25519", "ecdsa":
            key = make_key(self.box.folder, kind)
            self.box.write(f"/etc/ssh/test_{kind}", key.private, 0o600)
            self.host_keys[kind] = key.public
        self.host_key = self.host_keys["ed25519"]

    def settings(self):
        """As an item of an ssh Backend's `hosts`, or as its `proxyJump`."""
        return {"address": self.address, "port": self.port, "user": self.user,
                "hostKey": self.host_key}

    def _serve(self):
        command = self.box.command("/usr/sbin/sshd", "-i", "-e", "-f", "/etc/ssh/test_config",
                                   own_network=not self._jump)
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError:
                return
            self.connections += 1
            self._children = [child for child in self._children if child.poll() is None]
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with connection, (self.box.folder / "sshd.log").open("ab") as log:
                self._children.append(subprocess.Popen(
                    command, stdin=connection, stdout=connection, stderr=log, env=ENV))
