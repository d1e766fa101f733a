"""Persistent disks, which instances make and attach."""

from .. import Refusal, route
from .catalog import is_arm
from .wire import LINK, PROJECT, ZONE, check_labels, in_use, invalid, not_found, page, tail

HYPERDISK_ONLY = ("a3-ultragpu", "a4", "c4")


class Disks:
    def check_disks(self, account, body, zone):
        machine_type = tail(body["machineType"])
        for attached in body["disks"]:
            if attached.get("type") == "SCRATCH":
                continue
            if "source" in attached:
                disk = account.parts["disks"].get(f"{zone}/{tail(attached['source'])}")
                if not disk:
                    raise not_found(attached["source"])
                if disk["users"]:
                    raise in_use(attached["source"], disk["users"][0])
                continue
            wanted = attached["initializeParams"]
            check_labels(wanted.get("labels", {}))
            if f"{zone}/{wanted['diskName']}" in account.parts["disks"]:
                raise Refusal(409, f"The resource '{wanted['diskName']}' already exists")
            if machine_type.startswith(HYPERDISK_ONLY) != ("hyperdisk" in wanted["diskType"]):
                raise invalid(f"{tail(wanted['diskType'])} cannot be used by {machine_type}.")
        image = body["disks"][0]["initializeParams"]["sourceImage"]
        if "missing" in image:
            raise not_found(image)
        if "ubuntu" in image and is_arm(machine_type) != ("arm64" in image):
            raise invalid("The image's architecture is not that of the machine type.")

    def attach_disks(self, machine, body):
        place = f"{LINK}projects/{self.project(machine.account)}/zones/{machine.zone}"
        for attached in body["disks"]:
            if attached.get("type") == "SCRATCH":
                continue
            wanted = attached.get("initializeParams", {})
            name = wanted.get("diskName") or tail(attached["source"])
            key = f"{machine.zone}/{name}"
            disk = machine.account.parts["disks"].setdefault(key, {
                "id": str(self.serial()), "name": name, "zone": place, "status": "READY",
                "sizeGb": wanted.get("diskSizeGb")})
            disk["users"] = [f"{place}/instances/{machine.name}"]
            undone = machine.fate == "failed" and bool(wanted)
            machine.extra["disks"][key] = attached.get("autoDelete", False) or undone

    def release_disks(self, machine):
        disks = machine.account.parts["disks"]
        for key, goes_too in machine.extra["disks"].items():
            disks[key]["users"] = []
            if goes_too:
                del disks[key]

    @route("GET", PROJECT + "/aggregated/disks")
    def list_all_disks(self, request, project):
        return self.across_zones(request, "disks", list(request.account.parts["disks"].values()))

    @route("GET", ZONE + "/disks")
    def list_disks(self, request, project, zone):
        self.check_zone(project, zone)
        return page(request, [disk for disk in request.account.parts["disks"].values()
                              if tail(disk["zone"]) == zone], self.page_size)

    @route("DELETE", ZONE + "/disks/{name}")
    def delete_disk(self, request, project, zone, name):
        path = f"projects/{project}/zones/{zone}/disks/{name}"
        disk = request.account.parts["disks"].get(f"{zone}/{name}")
        if not disk:
            raise not_found(path)
        if disk["users"]:
            raise in_use(path, disk["users"][0])
        del request.account.parts["disks"][f"{zone}/{name}"]
        return self.accept(request, f"zones/{zone}", "delete", f"disks/{name}", disk["id"])
