"""A rank on this host with no controller: the machine's side of a Run, from its sources."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any, Dict, List

from support.paths import REPO
from support.wait import eventually

SOURCES = REPO / "backends/common/rank/machine"
CLAIM = "job/v1:0/1"
NO_GPU = {"gpus": 0, "vendor": None, "model": None, "fabric": None, "instanceType": "small"}


class Rank:
    """Keyword arguments replace those of rank_spec.py. It is removed when the `with` block ends."""

    def __init__(self, folder: Path, claim: str = CLAIM, **spec: Any):
        self.claim = claim
        self.base, self.slot = folder / "runs", folder / "runs/current"
        self._files = folder / "files"
        shutil.copytree(SOURCES, self._files / "program")
        self._control = "supervision=process\n" + "".join(path.read_text() for path in (
            REPO / "backends/common/userdata/steps/tools.sh", SOURCES / "control.sh"))
        (self._files / "control").write_text(self._control + 'main "$@"\n')
        (self._files / "spec.json").write_text(json.dumps({
            "claim": claim, "name": "job", "attempt": 1, "rank": 0, "masterPort": 29500,
            "peers": [{"address": "127.0.0.1", "gpus": 0}], "local": True, "privateTmp": False,
            "container": False,
            "cloud": "local", "spot": False, "hardware": NO_GPU, "volumes": [], "env": {},
            "registryLogins": {}, "secrets": [], "files": {}, **spec}))

    def __enter__(self) -> "Rank":
        self.install()
        return self

    def __exit__(self, *_: object) -> None:
        self.call("remove")

    def argv(self, verb: str, *arguments: str, claim: str = "") -> List[str]:
        script = (f"write_files() {{ cp -rT '{self._files}' .; }}\n"
                  f'{self._control}main "$@"')
        return ["bash", "-c", script, "control", str(self.base), verb, claim or self.claim,
                *arguments]

    def output(self, verb: str, *arguments: str, claim: str = "") -> bytes:
        return subprocess.check_output(self.argv(verb, *arguments, claim=claim),
                                       stdin=subprocess.DEVNULL, timeout=120)

    def call(self, verb: str, *arguments: str, claim: str = "") -> Dict[str, Any]:
        return dict(json.loads(self.output(verb, *arguments, claim=claim).partition(b"=")[2]))

    def install(self, claim: str = "") -> Dict[str, Any]:
        return self.call("install", "0", "uid", claim=claim)

    def reach(self, state: str) -> Dict[str, Any]:
        def check() -> Dict[str, Any]:
            status = self.call("status")["status"]
            assert status and status["state"] == state, status
            return dict(status)
        return dict(eventually(check, f"the rank to be {state}"))

    def start(self) -> None:
        self.reach("ready")
        self.call("request", "start")

    def log(self, mode: str = "once", tail: int = -1, begin: int = 0) -> bytes:
        return self.output("log", mode, str(tail), str(begin))
