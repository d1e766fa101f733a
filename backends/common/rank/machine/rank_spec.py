"""What the controller asks of a rank. reconcilers/run/payload.c writes it."""

import json
import subprocess
import time
from pathlib import Path
from typing import Any, Callable, Dict, List, Optional, TypeVar

T = TypeVar("T")

# What a registry or a Git server says when another try may work.
PASSING_ERRORS = (
    "timeout", "timed out", "connection reset", "unexpected eof", "early eof", "temporary failure",
    "toomanyrequests", "too many requests", "error: 429", "error: 50", "status: 50")
RETRY_PAUSES = 1, 2, 5, 10, 20
OWN_IMAGE = Path("/var/lib/gpufleet/container/image.json")  # see container/boot.sh


class Failure(Exception):
    """Why the command cannot start. `reason` becomes that of the Run's conditions."""

    def __init__(self, reason: str, message: str):
        super().__init__(message)
        self.reason, self.message = reason, message


class Spec:
    def __init__(self, slot: str):
        self.slot = Path(slot)
        self.shared = self.slot / "shared"
        given = json.loads((self.slot / "spec.json").read_bytes().decode())
        self.claim: str = given["claim"]
        self.identity = self.claim.rpartition("/")[0]  # the same in every attempt
        self.name: str = given["name"]
        self.attempt: int = given["attempt"]
        self.rank: int = given["rank"]
        self.peers: List[Dict[str, Any]] = given["peers"]  # by rank: address, gpus
        self.master_port: int = given["masterPort"]
        self.is_local: bool = given["local"]
        self.has_private_tmp: bool = given["privateTmp"]
        self.cloud: str = given["cloud"]
        self.is_spot: bool = given["spot"]
        self.hardware: Dict[str, Any] = given["hardware"]  # gpus, vendor, model, fabric
        self.volumes: List[str] = given["volumes"]
        self.wanted_image: Optional[str] = given.get("image")
        # If the machine is itself a container: the name, env and workingDir of its image.
        self.own_image: Optional[Dict[str, Any]] = (
            json.loads(OWN_IMAGE.read_text()) if given["container"] else None)
        self.image = None if self.own_image else self.wanted_image  # for Docker to run
        self.registry_logins: Dict[str, Any] = given["registryLogins"]
        self.command: Optional[str] = given.get("command")
        self.env: Dict[str, str] = given["env"]
        self.secrets: List[str] = given["secrets"]
        self.working_dir: Optional[str] = given.get("workingDir")
        self.repo: Optional[Dict[str, str]] = given.get("repo")
        self.files: Dict[str, str] = given["files"]  # in base64
        # The shared folder, as the command sees it.
        self.inside = "/gpufleet" if self.image or self.own_image else str(self.shared)

    def control(self, verb: str) -> List[str]:
        return ["bash", str(self.slot / "control"), str(self.slot.parent), verb, self.claim]

    def need(self, program: str) -> None:
        call("SetupFailed", f"cannot install {program}", [*self.control("need"), program])


def call(reason: str, doing: str, argv: List[str], env: Optional[Dict[str, str]] = None) -> str:
    """The program's output. A Failure quotes the end of its errors."""
    try:
        done = subprocess.run([word.encode() for word in argv], env=env, stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    except OSError as error:
        raise Failure(reason, f"{doing}: {error}")
    if done.returncode:
        raise Failure(reason, f"{doing}: {(done.stderr or done.stdout).decode(errors='replace')}")
    return done.stdout.decode(errors="replace")


def with_retries(step: Callable[[], T]) -> T:
    for pause in RETRY_PAUSES:
        try:
            return step()
        except Failure as failure:
            if not any(text in failure.message.lower() for text in PASSING_ERRORS):
                raise
            time.sleep(pause)
    return step()


def write_private(path: Path, text: str) -> None:
    path.touch(mode=0o600)
    path.write_bytes(text.encode())
