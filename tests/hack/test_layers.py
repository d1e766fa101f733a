"""The check that keeps the layers of the C code apart."""

import subprocess
import sys

import pytest

from support.paths import REPO

FILES = ["controller/base/err.h", "controller/kube/api.h", "controller/store/store.h",
         "backends/driver.h", "backends/acme/acme.c", "backends/acme/api.h", "tests/unit.h"]


@pytest.mark.parametrize("source, include, objection", [
    ("controller/kube/a.c", '"base/err.h"', None),
    ("controller/kube/a.c", "<stdio.h>", None),
    ("reconcilers/fleet/a.c", '"backends/driver.h"', None),
    ("backends/acme/a.c", '"backends/acme/api.h"', None),
    ("backends/a.c", '"kube/api.h"', "backends may not include controller/kube/api.h"),
    ("controller/base/a.h", "<kube/api.h>", "controller/base may not include"),
    ("controller/kube/a.c", '"../store/store.h"', "may not include controller/store/store.h"),
    ("controller/cmd/a.c", '"tests/unit.h"', "may not include tests/unit.h"),
    ("reconcilers/a.c", '"backends/acme/api.h"', "only the acme driver may include"),
    ("controller/util/a.c", '"base/err.h"', "controller/util is not a known layer"),
])
def test_includes(tmp_path, source, include, objection):
    for name in *FILES, source:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / source).write_text(f"\n#include {include}\n")

    done = subprocess.run([sys.executable, REPO / "hack/lib/layers.py", tmp_path],
                          capture_output=True, text=True)

    assert done.returncode == bool(objection), done.stderr
    if objection:
        assert done.stderr.startswith(f"{source}:2: ")
        assert objection in done.stderr
