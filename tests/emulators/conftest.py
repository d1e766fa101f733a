import http.client
import json

import pytest

import emulators

PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"


class Client:
    """Speaks to the DigitalOcean emulator over one connection."""

    def __init__(self, cloud, account=None):
        self.token = cloud.secret_data(account)["token"]
        self.connection = http.client.HTTPConnection(cloud.url.removeprefix("http://"), timeout=30)

    def __call__(self, method, path, body=None):
        self.connection.request(
            method, path, body and json.dumps(body),
            {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"})
        reply = self.connection.getresponse()
        return emulators.Reply(reply.status, reply.read(), reply.headers)

    def get(self, path):
        reply = self("GET", path)
        assert reply.status == 200, reply.body
        return reply.json

    def names(self, query=""):
        return [droplet["name"] for droplet in self.get(f"/v2/droplets?{query}")["droplets"]]

    def add_key(self):
        return self("POST", "/v2/account/keys", {"name": "key", "public_key": PUBLIC_KEY})

    def create(self, name="one", **fields):
        return self("POST", "/v2/droplets", {"name": name, "size": "s-1vcpu-1gb", "region": "tor1",
                                             "image": "ubuntu-24-04-x64", **fields})


@pytest.fixture
def cloud():
    """Its clock moves only with advance()."""
    with emulators.load("digitalocean")(clock=lambda: 1_800_000_000, boot_time=10) as emulator:
        yield emulator


@pytest.fixture
def connect(cloud):
    clients = []

    def new_client(account=None):
        clients.append(Client(cloud, account))
        return clients[-1]

    yield new_client
    for client in clients:
        client.connection.close()


@pytest.fixture
def api(connect):
    return connect()
