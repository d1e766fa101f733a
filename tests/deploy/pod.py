"""An OCI archive, run by runc the way that a kubelet would run the shipped pod."""

import gzip
import hashlib
import json
import secrets
import subprocess
import tarfile
from contextlib import contextmanager
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

from support.kube import manifest
from support.paths import tool
from support.process import Process, free_port

SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


def unpack(archive, root):
    """Checks every digest on the way, and returns the image's configuration."""
    with tarfile.open(archive) as tar:
        def blob(descriptor):
            data = tar.extractfile("blobs/" + descriptor["digest"].replace(":", "/")).read()
            assert (digest_of(data), len(data)) == (descriptor["digest"], descriptor["size"])
            return data

        image = json.loads(blob(json.load(tar.extractfile("index.json"))["manifests"][0]))
        config = json.loads(blob(image["config"]))
        layers = [gzip.decompress(blob(layer)) for layer in image["layers"]]
    assert list(map(digest_of, layers)) == config["rootfs"]["diff_ids"]
    root.mkdir()
    for layer in layers:
        subprocess.run(["tar", "--extract", "--preserve-permissions"], input=layer, cwd=root,
                       check=True)
    return config["config"]


def digest_of(data):
    return "sha256:" + hashlib.sha256(data).hexdigest()


def bind(source, destination, mode="ro"):
    return {"type": "bind", "source": str(source), "destination": destination,
            "options": ["bind", mode]}


class Pod:
    """It shares the host's network, where the API server and the cloud are on loopback."""

    def __init__(self, plane, folder, root, config):
        self.plane, self.folder, self.root, self.config = plane, folder, root, config
        self.kube = plane.client("gpufleet-system")
        self.port = free_port()
        self.account, self.cache = folder / "account", folder / "cache"
        self.account.mkdir()
        self.cache.mkdir()
        self.cache.chmod(0o777)
        for name in "token", "ca.crt", "namespace":
            (self.account / name).symlink_to(f"..data/{name}")
        self._anchor = None
        self.rotate_token()

    @property
    def token(self):
        return (self.account / "token").read_text()

    def rotate_token(self):
        """Swaps the files as a kubelet does. The old token is revoked, with what it is bound to."""
        anchor = self.kube.create(manifest("Secret", f"anchor-{secrets.token_hex(4)}"))["metadata"]
        reference = {"apiVersion": "v1", "kind": "Secret", "name": anchor["name"]}
        reply = self.kube.request("POST", self.kube.path("ServiceAccount", "gpufleet", "token"),
                                  {"spec": {"boundObjectRef": reference}})
        files = self.account / f"..{anchor['name']}"
        files.mkdir()
        (files / "token").write_text(reply["status"]["token"])
        (files / "ca.crt").write_text(self.plane.ca_file.read_text())
        (files / "namespace").write_text(self.kube.namespace)
        (self.account / "..next").symlink_to(files.name)
        (self.account / "..next").replace(self.account / "..data")
        if self._anchor:
            self.kube.delete("Secret", self._anchor)
        self._anchor = anchor["name"]

    def _specification(self, flags, host, mounts):
        uid, gid = map(int, self.config["User"].split(":"))
        return {
            "ociVersion": "1.0.2",
            "root": {"path": str(self.root), "readonly": True},
            "process": {
                "args": [*self.config["Entrypoint"], *self.config["Cmd"], *flags,
                         f"--listen=127.0.0.1:{self.port}"],
                "env": [*self.config["Env"], f"KUBERNETES_SERVICE_HOST={host}",
                        f"KUBERNETES_SERVICE_PORT={self.plane.port}"],
                "cwd": "/", "user": {"uid": uid, "gid": gid},
                "capabilities": {}, "noNewPrivileges": True,
            },
            "mounts": [{"type": "proc", "source": "proc", "destination": "/proc"},
                       {"type": "tmpfs", "source": "tmpfs", "destination": "/dev",
                        "options": ["mode=755"]},
                       bind(self.account, SERVICE_ACCOUNT),
                       bind(self.cache, "/var/cache/gpufleet", "rw"), *mounts],
            "linux": {"namespaces": [{"type": kind} for kind in ("pid", "ipc", "uts", "mount")]},
        }

    def _is_ready(self):
        try:
            build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{self.port}/readyz").close()
        except (URLError, ConnectionError):
            return False
        return True

    @contextmanager
    def running(self, *flags, host="127.0.0.1", mounts=()):
        """Gives the container's process id once it is ready, and expects a clean exit after."""
        (self.folder / "config.json").write_text(
            json.dumps(self._specification(flags, host, mounts)))
        name, pid = f"gpufleet-test-{secrets.token_hex(4)}", self.folder / "pid"
        runc = [tool("runc"), f"--root={self.folder / 'runc'}"]
        process = Process([*runc, "run", f"--bundle={self.folder}", f"--pid-file={pid}", name],
                          self.folder / "pod.log")
        try:
            process.wait_until(self._is_ready, "to be ready", timeout=60)
            yield int(pid.read_text())
            assert process.terminate() == 0
        finally:
            print(process.tail())
            subprocess.run([*runc, "delete", "--force", name], capture_output=True)
            process.kill()
