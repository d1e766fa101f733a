"""The command's output: masked as it is written, bounded on disk, and read back.

It is kept in files of at most SEGMENT_BYTES, each named for its offset in the whole output. Only
the first and the last few stay. A reader puts one line in place of each gap.
"""

import json
import os
import re
import select
import sys
import time
import zlib
from contextlib import suppress
from typing import Iterable, Iterator, List, Optional, Tuple

FOLDER = "log"
SEGMENT_BYTES = 32 << 20
MAX_SEGMENTS = 8
CHUNK_BYTES = 1 << 20
MAX_KEPT_BYTES = 8 << 20  # before compression
MASK = b"***"
MIN_MASKED_LINE = 4
EXIT_ABSENT = 75


class Masker:
    """Replaces secrets in a stream, wherever its pieces happen to end."""

    def __init__(self, secrets: Iterable[str]):
        texts = set()
        for secret in secrets:
            # A key is often printed with other line endings, or with a prefix on each line.
            lines = [line.strip() for line in secret.splitlines()]
            texts.update([line for line in lines if len(line) >= MIN_MASKED_LINE] or
                         [secret.strip()])
        self._secrets = sorted((text.encode() for text in texts if text), key=len, reverse=True)
        self._pattern = re.compile(b"|".join(map(re.escape, self._secrets)))
        self._held = b""
        self._masked = 0  # how much of that the last mask already stands for

    def _undecided_from(self, data: bytes) -> int:
        """Where the longest end of the data begins that more data could turn into a secret."""
        start = len(data)
        for secret in self._secrets:
            at = data.find(secret[:1], max(len(data) - len(secret) + 1, 0))
            while at >= 0 and not secret.startswith(data[at:]):
                at = data.find(secret[:1], at + 1)
            start = min(start, at) if at >= 0 else start
        return start

    def feed(self, data: bytes, is_last: bool = False) -> bytes:
        data = self._held + data
        end = len(data) if is_last else self._undecided_from(data)
        pieces, done = [], self._masked
        # Searching for each text is many times faster than the pattern, and mostly finds nothing.
        if any(secret in data for secret in self._secrets):
            match = self._pattern.search(data)
            while match and match.start() < end:
                if match.start() >= done:  # secrets that overlap share a mask
                    pieces += [data[done:match.start()], MASK]
                done = max(done, match.end())
                match = self._pattern.search(data, match.start() + 1)
        self._held, self._masked = data[end:], max(done - end, 0)
        return b"".join([*pieces, data[done:end]])


def segments() -> List[Tuple[int, int]]:
    """Where each file starts and ends in the whole output."""
    found = []
    with suppress(FileNotFoundError):
        for name in os.listdir(FOLDER):
            with suppress(FileNotFoundError):
                found.append((int(name), int(name) + os.stat(f"{FOLDER}/{name}").st_size))
    return sorted(found)


class Writer:
    def __init__(self) -> None:
        os.makedirs(FOLDER, exist_ok=True)
        self._file: Optional[int] = None
        self._offset = self._room = 0

    def _open_next(self) -> int:
        existing = segments()
        unwanted = {start for start, end in existing if start == end}
        unwanted.update(start for start, _ in existing[1:-(MAX_SEGMENTS - 2)])
        for start in unwanted:
            os.unlink(f"{FOLDER}/{start}")
        self._room = SEGMENT_BYTES
        return os.open(f"{FOLDER}/{self._offset}", os.O_WRONLY | os.O_CREAT, 0o600)

    def write(self, data: bytes) -> None:
        """What a full disk does not take becomes a gap, and the command goes on."""
        while data:
            try:
                if self._file is None:
                    self._file = self._open_next()
                count = os.write(self._file, data[:self._room])
                self._room -= count
            except OSError:
                count, self._room = len(data), 0
            self._offset += count
            data = data[count:]
            if not self._room and self._file is not None:
                os.close(self._file)
                self._file = None

    def mark_end(self) -> None:
        """Makes a gap at the very end visible."""
        if self._file is None and self._offset:
            with suppress(OSError):
                self._file = self._open_next()


def gap(count: int) -> bytes:
    return b"\n[gpufleet: %d bytes left out]\n" % count


def read(begin: int, end: int) -> Iterator[bytes]:
    for start, stop in segments():
        if stop <= begin or start >= end:
            continue
        with suppress(FileNotFoundError), open(f"{FOLDER}/{start}", "rb", buffering=0) as file:
            if start > begin:
                yield gap(start - begin)
                begin = start
            file.seek(begin - start)
            for chunk in iter(lambda: file.read(min(CHUNK_BYTES, min(stop, end) - begin)), b""):
                begin += len(chunk)
                yield chunk
    if begin < end:
        yield gap(end - begin)


def size() -> int:
    return max((end for _, end in segments()), default=0)


def start_of_last_lines(count: int) -> int:
    total = at = size()
    for start, stop in reversed(segments()):
        while count and start < at <= stop:
            begin = max(start, at - CHUNK_BYTES)
            chunk = b"".join(read(begin, at))
            found = len(chunk) - (at == total)  # the last byte may end the last line
            while count and found >= 0:
                found = chunk.rfind(b"\n", 0, found)
                count -= found >= 0
            at = begin + found + 1
    return at


def has_ended() -> bool:
    """FileNotFoundError once the rank has been removed."""
    with open("status", "rb") as status:
        if json.loads(status.read().decode())["state"] == "ended":
            return True
    with open("pid") as pid:
        process = f"/proc/{pid.read().strip()}/cwd"
    return not (os.path.exists(process) and os.path.samefile(process, "."))


def print_log(follow: bool, tail_lines: int, begin: int) -> int:
    if tail_lines >= 0:
        begin = max(begin, start_of_last_lines(tail_lines))
    # With no event asked for, this waits only for the reader to go away.
    hangup = select.poll()
    hangup.register(sys.stdout, 0)
    try:
        while True:
            is_last = has_ended() or not follow
            end = size()
            for chunk in read(begin, end):
                sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
            if is_last:
                return 0 if os.path.exists("status") else EXIT_ABSENT
            if end <= begin and hangup.poll(0):
                return 0
            time.sleep(0.05 if end <= begin else 0)
            begin = max(begin, end)
    except FileNotFoundError:
        return EXIT_ABSENT


def kept(max_bytes: int) -> bytes:
    """As much of the start and the end as fits, in gzip's format. The end gets three quarters."""
    total = size()
    room = min(total, MAX_KEPT_BYTES, 16 * max_bytes)
    while True:
        head = room // 4 if room < total else total
        tail = total - (room - head)
        parts = [*read(0, head), *([gap(tail - head)] if head < tail else []), *read(tail, total)]
        packer = zlib.compressobj(3, zlib.DEFLATED, 16 + zlib.MAX_WBITS)
        packed = packer.compress(b"".join(parts)) + packer.flush()
        if len(packed) <= max_bytes or not room:
            return packed
        room = room * max_bytes // len(packed) * 9 // 10


def print_kept(max_bytes: int) -> int:
    import base64
    print("gpufleet-log=" + base64.b64encode(kept(max_bytes)).decode())
    return 0
