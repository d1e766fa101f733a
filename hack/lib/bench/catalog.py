"""`gpufleet offers` on price lists alone, from the start of the process to its end."""

import subprocess
import time

from bench.report import row
from support.paths import SHARED, built


def catalog(rounds: int) -> None:
    files = sorted((SHARED / "catalogs").glob("*.csv"))
    if not files:
        print(f"| `offers --catalog` | skipped: no price lists in {SHARED / 'catalogs'} | |")
        return
    argv = [str(built("gpufleet")), "offers", *(f"--catalog={path}" for path in files)]
    times = []
    for _ in range(3 * rounds):
        began = time.perf_counter()
        subprocess.run(argv, stdout=subprocess.DEVNULL, check=True)
        times.append(1000 * (time.perf_counter() - began))
    rows = sum(len(path.read_text().splitlines()) - 1 for path in files)
    row(f"`offers --catalog`, {rows:,} rows, with no filter", times, "ms", 50)
