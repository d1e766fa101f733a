"""Every state that objects pass through, from watches."""

import json
import socket
import ssl
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPException, HTTPSConnection
from urllib.parse import urlsplit


@contextmanager
def _watch(kube, kind):
    version = kube.request("GET", kube.path(kind))["metadata"]["resourceVersion"]
    connection = HTTPSConnection(urlsplit(kube.server).netloc,
                                 context=ssl.create_default_context(cafile=kube.ca_file))
    connection.request("GET", f"{kube.path(kind)}?watch=true&resourceVersion={version}",
                       headers={"Authorization": f"Bearer {kube.token}"})
    stream, states = connection.getresponse(), []

    def read():
        with suppress(OSError, HTTPException):
            for line in stream:
                states.append(json.loads(line)["object"])

    reader = threading.Thread(target=read, daemon=True)
    reader.start()
    try:
        yield states
    finally:
        socket.socket.shutdown(connection.sock, socket.SHUT_RDWR)
        reader.join()
        connection.close()


@contextmanager
def recording(kube, kinds):
    """Gives {kind: [object, ...]}, whose lists grow for the length of a `with` block."""
    with ExitStack() as stack:
        yield {kind: stack.enter_context(_watch(kube, kind)) for kind in kinds}
