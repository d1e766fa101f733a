"""Where the checkout, the build and the programs that the tests run are."""

import os
import shutil
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
BUILD = (REPO / os.environ.get("GPUFLEET_BUILD", "build")).resolve()
SHARED = Path(os.environ.get("GPUFLEET_SHARED", REPO.parent / "shared"))
TOOLS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpufleet" / "tools"


def tool(name: str) -> str:
    """The path of a program that hack/setup provides, searched in the order that it searches."""
    folders = [os.environ.get("KUBEBUILDER_ASSETS"), os.environ.get("PATH"), str(TOOLS / "bin"),
               "/usr/sbin"]
    found = shutil.which(name, path=os.pathsep.join(filter(None, folders)))
    if not found:
        raise FileNotFoundError(f"{name} is not installed: run hack/setup")
    return found


def built(name: str, build: Path = BUILD) -> Path:
    """The path of the program that the CMake target `name` makes."""
    for path in [build / name, build / "tests" / name, *build.glob(f"tests/*/{name}")]:
        if path.is_file():
            return path
    raise FileNotFoundError(f"{name} is not built: run cmake --build {build} --target {name}")
