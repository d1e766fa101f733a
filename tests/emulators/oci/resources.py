"""Networks, security groups, volumes and compute clusters: `account.parts[collection][id]`.

Fields that start with _ are the emulator's own. What has been deleted stays in lists.
"""

import json
from datetime import datetime, timezone

from .. import Reply, route
from .wire import CORE, check_compartment, compartment_of, found, once, require

NEEDS = {"vcns": ["cidrBlocks"], "internetGateways": ["vcnId", "isEnabled"],
         "natGateways": ["vcnId"], "routeTables": ["vcnId", "routeRules"],
         "securityLists": ["vcnId", "ingressSecurityRules", "egressSecurityRules"],
         "subnets": ["vcnId", "cidrBlock"], "networkSecurityGroups": ["vcnId"],
         "volumes": ["availabilityDomain", "sizeInGBs"], "computeClusters": ["availabilityDomain"]}
RULES = CORE + "/networkSecurityGroups/{id}"


def ids_in(body):
    """The parts that a body refers to."""
    return {word for word in json.dumps(body).split('"')
            if word.startswith("ocid1.") and word.split(".")[1] in NEEDS}


def time_text(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="milliseconds")


class Resources:
    def add_part(self, kind, name, region="us-ashburn-1", account=None, **fields):
        account, id = account or self.account, f"ocid1.{kind}.oc1..{self.serial():020}"
        account.parts[kind][id] = {
            "compartmentId": compartment_of(account), **fields, "id": id, "displayName": name,
            "name": name, "timeCreated": time_text(self.now()), "_made_at": self.now(),
            "_region": region, "_kind": kind, "_uses": ids_in(fields), "_rules": []}
        return account.parts[kind][id]

    def add_subnet(self, **fields):
        """The user's own. Returns its id."""
        return self.add_part("subnets", "theirs", vcnId=self.add_part("vcns", "theirs")["id"],
                             **fields)["id"]

    def part(self, request, id):
        """None unless it exists in the request's region."""
        part = request.account.parts[id.split(".")[1]].get(id)
        return part if part and part["_region"] == request.region else None

    def check_references(self, request, body):
        for id in ids_in(body):
            part = self.part(request, id)
            require(part, f"{id} was not found.", "RelatedResourceNotAuthorizedOrNotFound")
            require(self.now() >= part["_made_at"] + self.part_time, "Not ready.", "IncorrectState",
                    409)

    def show(self, part):
        ready = "ACTIVE" if part["_kind"] == "computeClusters" else "AVAILABLE"
        state = ready if self.now() >= part["_made_at"] + self.part_time else "PROVISIONING"
        return {"lifecycleState": state, **{key: value for key, value in part.items()
                                            if not key.startswith("_") and key != "name"}}

    def page(self, request, items, wrap=False, scoped=True):
        if scoped:
            check_compartment(request, request.query)
        for field in ("displayName", "instanceId", "volumeId"):
            if field in request.query:
                items = [item for item in items if item[field] == request.query[field]]
        first = int(request.query.get("page", 0))
        end = first + (0 if self.empty_pages and "page" not in request.query else self.page_size)
        return Reply(200, {"items": items[first:end]} if wrap else items[first:end],
                     {"opc-next-page": str(end)} if end < len(items) else {})

    @route("GET", CORE + "/{kind}")
    def list_parts(self, request, kind):
        found(kind in NEEDS or kind == "bootVolumes")
        parts = [*request.account.parts[kind].values(),
                 *request.account.extra["ended"].get(kind, {}).values()]
        return self.page(request, [
            self.show(part) for part in reversed(parts) if part["_region"] == request.region
            and self.now() >= part["_made_at"] + self.part_list_lag], kind == "computeClusters")

    @route("GET", CORE + "/{kind}/{id}")
    def get_part(self, request, kind, id):
        ended = request.account.extra["ended"].get(kind, {})
        return self.show(found(self.part(request, id) or ended.get(id)))

    @route("POST", CORE + "/{kind}")
    def create_part(self, request, kind):
        body = request.json
        check_compartment(request, body)
        require(set(NEEDS[kind]) <= body.keys(), f"{NEEDS[kind]} are required.", "MissingParameter")
        require(body.get("sizeInGBs", 50) >= 50, "A volume has at least 50 GB.")

        def make():
            self.check_references(request, body)
            return self.add_part(kind, body["displayName"], request.region, request.account, **body)

        made = once(request, self.now(), make, lambda part: self.part(request, part["id"]))
        return self.show(made)

    @route("DELETE", CORE + "/{kind}/{id}")
    def delete_part(self, request, kind, id):
        account, part = request.account, found(self.part(request, id))
        require(not any(id in machine.extra["uses"] for machine in account.machines.values())
                and not any(id in other["_uses"] for parts in account.parts.values()
                            for other in parts.values()), "It is in use.", "Conflict", 409)
        del account.parts[kind][id]
        part["lifecycleState"] = "DELETED" if kind == "computeClusters" else "TERMINATED"
        account.extra["ended"].setdefault(kind, {})[id] = part
        return Reply(204)

    @route("GET", RULES + "/securityRules")
    def list_rules(self, request, id):
        return self.page(request, found(self.part(request, id))["_rules"], scoped=False)

    @route("POST", RULES + "/actions/addSecurityRules")
    def add_rules(self, request, id):
        rules = [{**rule, "id": f"{self.serial():06X}", "isValid": True}
                 for rule in request.json["securityRules"]]
        require(len(rules) <= 25, "At most 25 rules a call.")
        require(all(":" not in rule.get("source", "") for rule in rules), "IPv6 is not enabled.")
        found(self.part(request, id))["_rules"] += rules
        return {"securityRules": rules}

    @route("POST", RULES + "/actions/removeSecurityRules")
    def remove_rules(self, request, id):
        group, ids = found(self.part(request, id)), request.json["securityRuleIds"]
        require(len(ids) <= 25, "At most 25 rules a call.")
        group["_rules"] = [rule for rule in group["_rules"] if rule["id"] not in ids]
        return Reply(204)
