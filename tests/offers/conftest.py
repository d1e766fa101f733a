import subprocess
from types import SimpleNamespace

import pytest
import yaml


@pytest.fixture
def convert(program):
    """Converts a whole file, or the given lines of a fleet of one node."""
    def run(lines="", *flags, file=None):
        if file is None:
            nodes = "" if lines.startswith(("nodes:", "ssh_config:")) else "nodes: 1\n"
            file = f"type: fleet\nname: train\n{nodes}{lines}\n"
        done = subprocess.run([program("gpufleet"), "convert", "-", *flags], capture_output=True,
                              input=file.encode())
        manifests = list(yaml.safe_load_all(done.stdout))
        assert done.returncode == (0 if manifests else 1), done.stderr
        assert b"Sanitizer" not in done.stderr and b"runtime error" not in done.stderr
        return SimpleNamespace(manifests=manifests, stderr=done.stderr.decode(),
                               spec=manifests[-1].get("spec") if manifests else None)
    return run
