"""Keys, scripts, volumes and the trash."""

from .. import Refusal, Reply, route

DOCUMENT_FIELDS = {"ssh-keys": "key", "scripts": "script"}


def require(condition, message):
    if not condition:
        raise Refusal(400, message)


def found(thing):
    if thing is None:
        raise Refusal(404, "Resource not found")
    return thing


def check_tags(tags):
    keys = {tag["key"].lower() for tag in tags}
    require(len(keys) == len(tags) <= 10, "at most 10 tags, with distinct keys")
    require(all(len(tag["key"]) <= 63 and len(tag["value"]) <= 127 for tag in tags),
            "a tag is too long")


def bare(status, id):
    return Reply(status, id, content_type="text/html")


class Parts:
    def add_part(self, account, kind, **fields):
        id = self.machine_id(self.serial())
        account.parts[kind][id] = {"id": id, **fields}
        return account.parts[kind][id]

    def _kind(self, request):
        return request.path.split("/")[2]

    @route("POST", "/v1/ssh-keys")
    @route("POST", "/v1/scripts")
    def create_document(self, request):
        kind = self._kind(request)
        require(request.json.keys() == {"name", DOCUMENT_FIELDS[kind]}, "wrong fields")
        return bare(201, self.add_part(request.account, kind, **request.json)["id"])

    @route("GET", "/v1/ssh-keys")
    @route("GET", "/v1/scripts")
    @route("GET", "/v1/volumes")
    def list_parts(self, request):
        return list(request.account.parts[self._kind(request)].values())

    @route("DELETE", "/v1/ssh-keys/{id}")
    @route("DELETE", "/v1/scripts/{id}")
    def delete_document(self, request, id):
        found(request.account.parts[self._kind(request)].pop(id, None))
        return 200, None

    def add_volume(self, account, name, size, location, machine=None, **fields):
        volume = self.add_part(account, "volumes", name=name, size=size, location=location,
                               status="detached", instance_id=None, **fields)
        if machine:
            self.attach(volume, machine)
        return volume

    def attach(self, volume, machine):
        volume.update(status="attached", instance_id=machine.id)

    def discard(self, account, id, permanently):
        volume = account.parts["volumes"].pop(id, None) or account.parts["trash"].pop(id)
        if not permanently:
            account.parts["trash"][id] = {**volume, "status": "deleted", "instance_id": None}

    @route("POST", "/v1/volumes")
    def create_volume(self, request):
        body = request.json
        require(body.get("type") in ("NVMe", "HDD"), "type must be NVMe or HDD")
        check_tags(body.get("tags", []))
        volume = self.add_volume(request.account, body["name"], body["size"], body["location_code"])
        return bare(202, volume["id"])

    @route("GET", "/v1/volumes/trash")
    def list_trash(self, request):
        return list(request.account.parts["trash"].values())

    @route("GET", "/v1/volumes/{id}")
    def get_volume(self, request, id):
        parts = request.account.parts
        return found(parts["volumes"].get(id) or parts["trash"].get(id))

    @route("DELETE", "/v1/volumes/{id}")
    def delete_volume(self, request, id):
        require(not self.get_volume(request, id)["instance_id"], "The volume is attached")
        self.discard(request.account, id, bool(request.body and request.json.get("is_permanent")))
        return 202, None
