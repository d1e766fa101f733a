"""Writes a Run's `files` into its working directory, and loses nobody's edits."""

import base64
import codecs
import hashlib
import itertools
import json
from contextlib import suppress
from pathlib import Path
from typing import Dict, List

from rank_spec import Spec

# In a directory that outlives the attempt: for each file, the Run that wrote it and its digest.
RECORD = ".gpufleet-files"


def as_runnable(name: str, content: bytes) -> bytes:
    """A script as Windows saves it cannot run. Any other file keeps its bytes."""
    text = content[len(codecs.BOM_UTF8):] if content.startswith(codecs.BOM_UTF8) else content
    if not text.startswith(b"#!") and not name.endswith(".sh"):
        return content
    return text.replace(b"\r\n", b"\n") if text.partition(b"\n")[0].endswith(b"\r") else text


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def put_aside(path: Path) -> None:
    """Under the name that `cp --backup=numbered` would give it."""
    names = (path.with_name(f"{path.name}.~{number}~") for number in itertools.count(1))
    path.rename(next(name for name in names if not name.exists()))


def write(spec: Spec, folder: Path, is_lasting: bool) -> None:
    record: Dict[str, List[str]] = {}
    with suppress(FileNotFoundError, ValueError):
        record = json.loads((folder / RECORD).read_text())
    for name, encoded in spec.files.items():
        content, path = as_runnable(name, base64.b64decode(encoded)), folder / name
        earlier, record[name] = record.get(name, []), [spec.identity, digest(content)]
        if earlier == record[name] and path.exists():
            continue
        # A link of that name in the repository must not lead the write elsewhere.
        if path.is_symlink():
            path.unlink()
        is_edited = path.is_file() and digest(path.read_bytes()) not in earlier + record[name]
        if is_edited and is_lasting:
            put_aside(path)
        path.write_bytes(content)
        path.chmod(0o755 if content.startswith(b"#!") else 0o644)
    if is_lasting and spec.files:
        (folder / RECORD).write_text(json.dumps(record))
