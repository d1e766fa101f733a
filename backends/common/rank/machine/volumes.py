"""The Fleet's volumes, which are all that outlives the machine."""

import os
import threading
from pathlib import Path
from typing import List, Optional

from rank_spec import Failure, Spec

FLUSH_TIMEOUT = 3600  # a slow disk, and a checkpoint as large as the machine's memory


def is_on_volume(spec: Spec, path: str) -> bool:
    return any(os.path.commonpath([os.path.normpath(path), volume]) == volume
               for volume in spec.volumes)


def check_volumes(spec: Spec) -> None:
    """What the command saved in a plain folder of that name would go with the machine."""
    mounts = Path("/proc/self/mounts").read_bytes().splitlines()
    for volume in spec.volumes:
        if os.fsencode(os.path.realpath(volume)) not in (mount.split()[1] for mount in mounts):
            raise Failure("StartFailed", f"the machine has no volume at {volume}; if it was rented "
                                         "before the volume was added, delete its Instance")


def sync_file_system(path: str) -> None:
    import ctypes
    folder = os.open(path, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(folder) < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    finally:
        os.close(folder)


def flush_volumes(spec: Spec) -> Optional[str]:
    """Deleting a machine can cut its power. Returns what went wrong, if anything."""
    pending = list(spec.volumes)
    problems: List[str] = []

    def flush_each() -> None:
        for volume in spec.volumes:
            try:
                sync_file_system(volume)
            except OSError as error:
                problems.append(f"{volume}: {error.strerror}")
            pending.remove(volume)

    # No signal ends the wait for a disk that does not answer.
    thread = threading.Thread(target=flush_each, daemon=True)
    thread.start()
    thread.join(FLUSH_TIMEOUT)
    found = [f"{volume}: it took too long" for volume in pending[:1]] + problems
    return f"cannot finish writing to the volume at {found[0]}" if found else None
