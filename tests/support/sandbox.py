"""A throwaway machine, in which start-up scripts may do what they like as root.

It is this host's root under an overlay in memory, in its own mount, process and network
namespaces. It has no disks and no network but its own loopback. apt, systemctl and the GPU tools
are stand-ins (standins.sh); bash, blkid, mkfs, iptables and the rest are real.

    with Sandbox(tmp_path) as box:
        box.run("sh", input=user_data)
        box.read("/var/lib/gpufleet/startup/status")
"""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.process import Process

HERE = Path(__file__).parent
ENV = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}


class Sandbox:
    def __init__(self, folder):
        if subprocess.run(["unshare", "--mount", "--net", "true"], capture_output=True).returncode:
            pytest.skip("a throwaway machine needs root, with the right to make namespaces")
        self.folder = Path(tempfile.mkdtemp(prefix="machine-", dir=folder))
        (self.folder / "scratch").mkdir()
        self._holder = Process(
            ["unshare", "--mount", "--net", "--uts", "--ipc", "--pid", "--kill-child", "bash",
             HERE / "sandbox.sh", self.folder / "scratch", HERE / "standins.sh"],
            self.folder / "sandbox.log", ENV)
        self._holder.wait_until(lambda: self._holder.tail(1) == "ready", "to start")
        holder = self._holder.pid
        self.pid = int(Path(f"/proc/{holder}/task/{holder}/children").read_text())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """Ends every process in the machine, and drops its files."""
        self._holder.kill()

    def command(self, *argv, own_network=True):
        """The command line that runs argv inside."""
        return ["nsenter", f"--target={self.pid}", "--mount", "--uts", "--ipc", "--pid",
                *(["--net"] if own_network else []), *argv]

    def run(self, script, *arguments, input=b"", check=True):
        """Runs bash as root. The result's output is bytes."""
        result = subprocess.run(
            self.command("bash", "-ec", script, "bash", *map(str, arguments)), env=ENV,
            input=input.encode() if isinstance(input, str) else input, capture_output=True,
            timeout=120)
        assert not check or result.returncode == 0, (script, result.stdout, result.stderr)
        return result

    # These go through a process inside: from out here, an absolute link would lead to the host.

    def write(self, path, content, mode=0o644):
        self.run('mkdir -p "${1%/*}/"; rm -f "$1"; cat >"$1"; chmod "$2" "$1"', path, f"{mode:o}",
                 input=content)

    def read(self, path):
        """The file's text, or None."""
        result = self.run('cat "$1"', path, check=False)
        return None if result.returncode else os.fsdecode(result.stdout)

    def stand_in(self, tool, script):
        self.write(f"/usr/local/bin/{tool}", f"#!/bin/bash\n{script}\n", 0o755)

    def calls(self, prefix=""):
        """The calls that reached standins.sh, such as "systemctl reboot"."""
        return [line for line in self.read("/standins/calls").splitlines()
                if line.startswith(prefix)]
