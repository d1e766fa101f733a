"""Looks inside the user data that a driver sent."""

import base64
import gzip
import re


def program_of(user_data):
    """The text of /etc/gpufleet/startup.sh, from either form. Values in it are shell-quoted."""
    found = re.search(r"^(?:  content: |base64 -d <<.*\n)(\S+)$", user_data, re.MULTILINE)
    assert found, f"not gpufleet's user data: {user_data[:200]!r}"
    program = base64.b64decode(found[1], validate=True)
    return (gzip.decompress(program) if program.startswith(b"\x1f\x8b") else program).decode()
