"""Where the command runs: in a Docker container, or with no image on the machine itself."""

import fcntl
import json
import os
import pwd
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Callable, Dict, List, Tuple

import processes
from rank_spec import Failure, Spec, call, write_private
from workspace import remove_made_folder

CONTAINER = "gpufleet-run"
DOCKER_USED = "docker-used"
LOGINS = "logins"
PR_SET_CHILD_SUBREAPER = 36

Mounts = List[Tuple[str, str]]  # on the machine, and in the container


def plain_environment(spec: Spec) -> Dict[str, str]:
    """With a home of its own, the tokens that tools save there go with the Run."""
    env = {"PATH": os.environ["PATH"], "HOME": str(spec.slot / "home"), "LANG": "C.UTF-8",
           "USER": pwd.getpwuid(os.geteuid()).pw_name, processes.MARK: str(spec.slot)}
    if spec.own_image:
        env = {"HOME": "/root", **spec.own_image["env"], processes.MARK: str(spec.slot)}
    if spec.is_local:
        env["GPUFLEET_MACHINE_DIR"] = str(spec.slot.parents[1])
    return env


def mount_option(source: str, target: str) -> str:
    """Docker reads the option as a line of CSV."""
    fields = "type=bind", f"source={source}", f"target={target}"
    return "--mount=" + ",".join('"' + field.replace('"', '""') + '"' for field in fields)


def check_own_image(spec: Spec) -> None:
    if spec.own_image and spec.wanted_image not in (None, spec.own_image["name"]):
        raise Failure("InvalidSpec", f"the machine is a container of {spec.own_image['name']}, and "
                                     "can run no other image: name that one, or none")


def prepare_docker(spec: Spec) -> None:
    if spec.is_local:
        raise Failure("InvalidSpec", "a local machine is a process, and runs no image: remove "
                                     "`image`, or name another Backend in machines.backends")
    spec.need("docker")
    (spec.slot / DOCKER_USED).touch()
    if spec.registry_logins:
        (spec.slot / "docker").mkdir()
        write_private(spec.slot / "docker" / "config.json",
                      json.dumps({"auths": spec.registry_logins}))


def docker_run(spec: Spec, mounts: Mounts, options: List[str]) -> List[str]:
    """The host's IPC namespace would keep shared memory for the next Run, so it gets its own."""
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    config = ["--config", str(spec.slot / "docker")] if spec.registry_logins else []
    return ["docker", *config, "run", f"--name={CONTAINER}", "--init", "--network=host", "--user=0",
            f"--shm-size={memory}", "--log-driver=none", "--no-healthcheck",
            f"--env={processes.MARK}={spec.slot}", "--entrypoint=/bin/sh",
            *(mount_option(*each) for each in [(str(spec.shared), spec.inside), *mounts]),
            *options, "--", str(spec.image), f"{spec.inside}/entry.sh", spec.inside]


def adoption_of_orphans() -> Callable[[], object]:
    """A call after which no descendant can leave the process's tree, not even a daemon."""
    import ctypes
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def start(spec: Spec, mounts: Mounts, options: List[str]) -> "subprocess.Popen[bytes]":
    """Starts entry.sh, after pulling the image if need be. The process lasts as long as it does."""
    if spec.image:
        argv, env = docker_run(spec, mounts, options), {**os.environ, "HOME": "/root"}
    else:
        (spec.slot / "home").mkdir(exist_ok=True)
        argv, env = ["/bin/sh", f"{spec.inside}/entry.sh", spec.inside], plain_environment(spec)
    with open("sandbox.log", "wb") as log:
        return subprocess.Popen([word.encode() for word in argv], env=env, cwd="/",
                                stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                start_new_session=True,
                                preexec_fn=None if spec.image else adoption_of_orphans())


def copy_in(spec: Spec, folder: Path, target: str) -> None:
    """Adds to what the image has there, which a mount would hide. Volumes are left alone."""
    import tarfile
    volumes = {os.path.relpath(volume, target) for volume in spec.volumes}
    docker = subprocess.Popen(["docker", "cp", "-", f"{CONTAINER}:{target}".encode()],
                              stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    with suppress(BrokenPipeError), tarfile.open(fileobj=docker.stdin, mode="w|") as archive:
        for path in folder.iterdir():
            archive.add(str(path), path.name,
                        filter=lambda entry: None if entry.name in volumes else entry)
    said = docker.communicate()[1].decode(errors="replace")
    if docker.returncode:
        raise Failure("StartFailed", f"cannot write into {target}: {said}")


def explain_failed_start(spec: Spec) -> Failure:
    said = (spec.slot / "sandbox.log").read_bytes()[-4000:].decode(errors="replace")
    said = said.partition("Error response from daemon: ")[2] or said
    said = said.partition("See 'docker run")[0].partition("Run 'docker run")[0].strip()
    if not spec.image:
        return Failure("StartFailed", f"cannot start a shell: {said}")
    if "/bin/sh" in said and "no such file" in said.lower():
        return Failure("NoShell", f"image {spec.image} has no /bin/sh to run the command")
    has_image = subprocess.call(["docker", "image", "inspect", "--", spec.image],
                                stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) == 0
    if not has_image:
        return Failure("ImagePullFailed", f"cannot pull {spec.image}: {said}")
    return Failure("StartFailed", f"cannot start a container of {spec.image}: {said}")


def remove_container() -> None:
    try:
        call("StartFailed", "cannot remove the container", ["docker", "rm", "-fv", CONTAINER])
    except Failure as failure:
        if "no such container" not in failure.message.lower():
            raise


def clean(spec: Spec) -> int:
    """Ends all that the rank has started, once its supervisor is dead."""
    if (spec.slot / DOCKER_USED).exists():
        remove_container()
    for _ in range(100):
        left = processes.of_rank(spec)
        if not left:
            remove_made_folder(spec)
            return 0
        for process in left:
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
        time.sleep(0.05)
    raise SystemExit(f"process {left[0].pid} of the Run does not end")


def relay_agent(agent: str, path: str) -> None:
    """Serves a forwarded SSH agent at a path that the container can see."""
    def copy(source: socket.socket, target: socket.socket) -> None:
        with suppress(OSError):
            for data in iter(lambda: source.recv(65536), b""):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def serve() -> None:
        while True:
            inner, outer = listener.accept()[0], socket.socket(socket.AF_UNIX)
            outer.connect_ex(agent)
            for ends in (inner, outer), (outer, inner):
                threading.Thread(target=copy, args=ends, daemon=True).start()

    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    listener.listen()
    threading.Thread(target=serve, daemon=True).start()


def unlock_at_hangup(logins: IO[str]) -> None:
    """Without a terminal, a command outlives its connection, and nobody is logged in any more."""
    hangup = select.poll()
    hangup.register(sys.stderr, 0)
    hangup.poll()
    with suppress(ValueError):  # the command has ended meanwhile
        fcntl.flock(logins, fcntl.LOCK_UN)


def enter(spec: Spec, agent: str, text: str) -> int:
    if not (spec.slot / "up").exists():
        return 75
    passed = {name: os.environ[name] for name in ["TERM"] if name in os.environ}
    relay = f"agent.{os.getpid()}"
    if agent and not spec.is_local:
        relay_agent(agent, str(spec.shared / relay))
        agent = f"{spec.inside}/{relay}"
    if agent:
        passed["SSH_AUTH_SOCK"] = agent

    argv = ["/bin/sh", f"{spec.inside}/enter.sh", spec.inside, "login", text]
    if spec.image:
        argv = ["docker", "exec", "-it" if os.isatty(0) else "-i",
                *(f"--env={name}={value}" for name, value in passed.items()), CONTAINER, *argv]
    elif spec.has_private_tmp:
        argv = ["nsenter", "--mount", "--target", (spec.slot / "pid").read_text().strip(), *argv]

    # Ctrl-C is for the shell.
    for number in signal.SIGINT, signal.SIGQUIT:
        signal.signal(number, lambda *_: None)
    with open(LOGINS, "a") as logins:
        fcntl.flock(logins, fcntl.LOCK_SH)
        threading.Thread(target=unlock_at_hangup, args=[logins], daemon=True).start()
        status = subprocess.call(argv, env={**plain_environment(spec), **passed})
        os.utime(logins.fileno())
    with suppress(FileNotFoundError):
        (spec.shared / relay).unlink()
    return status if status >= 0 else 128 - status
