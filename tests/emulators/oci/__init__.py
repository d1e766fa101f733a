"""OCI's compute, network, identity and limits services, and its price list, with their traps.

Only the host tells OCI's regions apart, so it is read from X-Forwarded-Host. Where OCI's behaviour
is unconfirmed, the less kind is used.
"""

import re

from .. import Emulator, Refusal, Reply
from .catalog import REGIONS, Catalog
from .identity import Identity
from .instances import Instances
from .resources import Resources
from .wire import compartment_of

ERROR_CODES = {400: "InvalidParameter", 401: "NotAuthenticated", 403: "NotAuthorized",
               404: "NotAuthorizedOrNotFound", 409: "Conflict", 429: "TooManyRequests"}
HOST = re.compile(r"iaas\.([\w-]+)\.oraclecloud\.com|"
                  r"(?:identity|limits)\.([\w-]+)\.oci\.oraclecloud\.com")


class Oci(Catalog, Identity, Instances, Resources, Emulator):
    name = "oci"
    fleet = {"resources": {"gpu": "A10:1"}}
    fleet_variants = {
        "flexible": {"resources": {"gpu": 0, "cpu": 6, "memory": "20GB"}},
        "placement": {"resources": {"gpu": "H100:8"}, "placement": "Cluster"},
        "spot": {"spotPolicy": "Spot"},
        "volumes": {"volumes": [{"name": "data", "size": "100GB", "mountPath": "/data"}]},
    }
    stranger = {"type": "VM.GPU.A10.1", "region": "us-ashburn-1", "zone": "Uocm:US-ASHBURN-AD-1"}

    # Settings, beside the base's.
    regions = tuple(REGIONS)  # those that the tenancy subscribes to
    page_size = 100
    empty_pages = False  # each list starts with a page that has only a successor
    part_time = 0  # a new part is PROVISIONING for so long
    part_list_lag = 0  # and is missing from lists for so long
    conformance_settings = {"regions": ("us-ashburn-1",)}
    conformance_exceptions = {
        r"/(routeTables|securityLists|internetGateways|natGateways|bootVolumes)\b":
            "made, listed and deleted by the same code as vcns and subnets, which are swept",
    }

    def on_account(self, account):
        account.extra.update(tokens={}, ended={}, limits={}, work={}, attachments={}, sessions={})

    def backend_settings(self, account):
        return {"compartmentID": compartment_of(account)}

    def authenticate(self, request):
        account = self.signer_of(request)
        match = HOST.fullmatch(request.headers.get("x-forwarded-host", ""))
        request.region = match and (match[1] or match[2])
        if request.region not in self.regions:
            raise Refusal(401, "The required information to authenticate was not provided.")
        return account

    def error_reply(self, refusal, request):
        code = refusal.code or ERROR_CODES.get(refusal.status, "InternalError")
        return Reply(refusal.status, {"code": code, "message": refusal.message},
                     {"opc-request-id": f"{self.call_count:032X}"})

    def machine_id(self, serial):
        return f"ocid1.instance.oc1..{serial:020}"

    def preempt(self, which):
        self.begin_delete(self.machine(which))
