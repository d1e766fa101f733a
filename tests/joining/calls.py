"""Drives reconcilers/join through tests/tools/join_tool.c."""

import json
import secrets
import subprocess

from support.paths import built


class Refused(Exception):
    """Reads "KIND: TEXT"."""


def machine_name():
    return f"pool-test-{secrets.token_hex(8)}-0-{secrets.token_hex(3)}"


class Join:
    """Each call is a new process, which remembers nothing of the one before."""

    def __init__(self, method, settings, secret):
        self.method, self.settings, self.secret = method, settings, secret

    def call(self, verb, **request):
        request.update(spec={self.method: self.settings}, secrets={"join.v1": self.secret})
        done = subprocess.run([built("join_tool"), verb], input=json.dumps(request),
                              capture_output=True, text=True, timeout=120)
        assert not done.stderr, done.stderr
        if done.returncode:
            raise Refused(done.stdout)
        return json.loads(done.stdout)

    def script(self, name, **joiner):
        return self.call("admit", name=name, **joiner)["join_script"]

    def drain(self, name, seconds_ahead=0):
        return self.call("drain", names=[name], seconds_ahead=seconds_ahead)[name]
