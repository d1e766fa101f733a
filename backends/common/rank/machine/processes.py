"""Finds a rank's processes from the machine, whether or not they are in a container."""

import os
from contextlib import suppress
from typing import Dict, List, NamedTuple

from rank_spec import Spec

MARK = "GPUFLEET_RANK_DIR"


class Process(NamedTuple):
    pid: int
    parent: int
    session: int
    cpu_ticks: int  # with those of its children that have ended


def of_rank(spec: Spec) -> List[Process]:
    return family("environ", os.fsencode(f"\0{MARK}={spec.slot}\0"))


def of_docker() -> List[Process]:
    """Those of all its containers. They descend from containerd, whoever has started them."""
    return family("cmdline", b"\0-namespace\0moby\0")


def family(file: str, mark: bytes) -> List[Process]:
    """Those with the mark in that file, their descendants, and the sessions that these lead."""
    found: Dict[int, Process] = {}
    others = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
            fields = stat.read().rpartition(b") ")[2].split()
            if not fields or fields[0] == b"Z":
                continue
            ticks = sum(map(int, fields[11:15]))
            process = Process(int(pid), int(fields[1]), int(fields[3]), ticks)
            others.append(process)
            with open(f"/proc/{pid}/{file}", "rb") as words:
                if mark in b"\0" + words.read():
                    found[process.pid] = process
    while True:
        related = {each.pid: each for each in others
                   if each.pid not in found and (each.parent in found or each.session in found)}
        if not related:
            return list(found.values())
        found.update(related)
