"""Checks that each layer of the C code includes only what it may know of. Usage: layers.py ROOT"""

import os
import re
import sys
from pathlib import Path
from typing import Dict, Iterator, Optional, Set

# What each layer may include, besides itself.
ALLOWED: Dict[str, Set[str]] = {
    "controller/base": set(),
    "controller/http": {"controller/base"},
    "controller/store": {"controller/base"},
    "controller/runtime": {"controller/base"},
    "controller/kube": {"controller/base", "controller/http"},
    "backends": {"controller/base", "controller/http", "controller/runtime"},
}
ALLOWED["reconcilers"] = set(ALLOWED)
ALLOWED["controller/cmd"] = set(ALLOWED)

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def layer_of(path: Path) -> Optional[str]:
    return next((layer for layer in ALLOWED if path.is_relative_to(layer)), None)


def driver_of(root: Path, path: Path) -> Optional[str]:
    """The driver that a file is part of. A driver is a folder backends/NAME that holds NAME.c."""
    top, name = path.parts[0], path.parts[1]
    return name if top == "backends" and (root / top / name / f"{name}.c").exists() else None


def resolve(root: Path, source: Path, name: str) -> Optional[Path]:
    """The project's file that an #include names, found as the compiler finds it."""
    for folder in source.parent, Path(), Path("controller"):
        if (root / folder / name).is_file():
            return Path(os.path.normpath(folder / name))
    return None


def objection(root: Path, source: Path, header: Path) -> Optional[str]:
    ours, theirs = layer_of(source), layer_of(header)
    if ours is None:
        return f"{source.parent} is not a known layer"
    if theirs != ours and theirs not in ALLOWED[ours]:
        return f"{ours} may not include {header}"
    driver = driver_of(root, header)
    if driver and driver != driver_of(root, source):
        return f"only the {driver} driver may include {header}"
    return None


def violations(root: Path) -> Iterator[str]:
    for top in "controller", "backends", "reconcilers":
        for path in sorted((root / top).rglob("*.[ch]")):
            source = path.relative_to(root)
            for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
                include = INCLUDE.match(line)
                header = resolve(root, source, include[1]) if include else None
                reason = objection(root, source, header) if header else None
                if reason:
                    yield f"{source}:{number}: {reason}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(sys.argv[1]))) or 0)
