"""Crusoe's API, with its traps. Where its behaviour is unconfirmed, the less kind is used."""

import hmac
import secrets

from .. import Emulator, Refusal, Reply
from .catalog import Catalog
from .disks import Disks
from .networking import Networking
from .operations import Operations
from .vms import Vms
from .wire import signature

CODES = {400: "bad_request", 401: "bad_credential", 403: "unauthorized", 404: "not_found"}


class Crusoe(Catalog, Disks, Networking, Operations, Vms, Emulator):
    """Beside the uniform interface it has go_out_of_stock(), fail_operation() and is_open()."""

    name = "crusoe"
    fleet = {"resources": {"gpu": "L40S:1"}}
    fleet_variants = {
        "cpu": {"resources": {"gpu": 0, "cpu": 2}},
        "ingress": {"ingress": [{"ports": ["8000-8010"], "from": ["192.0.2.0/24"]}]},
        "placement": {"resources": {"gpu": "H100:8"}, "placement": "Cluster",
                      "interconnect": "Required"},
        "volumes": {"volumes": [{"name": "data", "size": "100GB", "mountPath": "/mnt/data"}]},
    }
    stranger = {"type": "l40s-48gb.1x", "region": "us-east1-a"}
    spec_files = ("crusoe/swagger.json",)

    # Settings, beside the base's.
    operation_time = 0  # until then, what an operation makes is in no list
    page_size = 20
    gpu_quotas = {}  # family -> most GPUs; others have plenty
    must_stop_first = None  # a running VM's delete is refused: "at once" or "later"

    def new_credentials(self, account):
        return {"accessKey": secrets.token_urlsafe(16), "secretKey": secrets.token_urlsafe(16)}

    def backend_settings(self, account):
        return {"projectID": account.id}

    def authenticate(self, request):
        version, _, rest = (request.bearer or "").partition(":")
        key, _, signed = rest.partition(":")
        account = self.account_with("accessKey", key)
        timestamp = request.headers.get("x-crusoe-timestamp")
        if not (version == "1.0" and account and timestamp and hmac.compare_digest(
                signed, signature(account.credentials["secretKey"], request, timestamp))):
            raise Refusal(401, "the credential or its signature is not valid")
        if request.path.startswith("/v1/projects/") and \
                request.path.split("/")[3].lower() != account.id:
            raise Refusal(403, "no access to this project")
        return account

    def error_reply(self, refusal, request):
        code = refusal.code or CODES.get(refusal.status, "internal_error")
        return Reply(refusal.status, {"code": code, "message": refusal.message})

    def preempt(self, which):
        self.remove(which)
