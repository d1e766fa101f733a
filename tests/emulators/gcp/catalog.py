"""What is sold, where and for how much. The prices are made up."""

from .. import Refusal, route
from .wire import LINK, PROJECT, ZONE, aggregate, not_found, page, region_of

ZONES = ("us-central1-a", "us-central1-b", "europe-west4-a")
REGIONS = ("us-central1", "europe-west4")
# name: vCPUs, GiB, accelerator, how many, local SSDs
TYPES = {
    "e2-micro": (2, 1, None, 0, 0),
    "e2-standard-2": (2, 8, None, 0, 0),
    "n1-standard-16": (16, 60, None, 0, 0),
    "c4a-standard-4": (4, 16, None, 0, 0),
    "g2-standard-4": (4, 16, "nvidia-l4", 1, 0),
    "a2-highgpu-1g": (12, 85, "nvidia-tesla-a100", 1, 0),
    "a2-ultragpu-1g": (12, 170, "nvidia-a100-80gb", 1, 1),
    "a3-highgpu-8g": (208, 1872, "nvidia-h100-80gb", 8, 16),
    "a3-edgegpu-8g": (208, 1872, "nvidia-h100-80gb", 8, 16),
    "a3-megagpu-8g": (208, 1872, "nvidia-h100-mega-80gb", 8, 16),
    "a3-ultragpu-8g": (224, 2952, "nvidia-h200-141gb", 8, 32),
    "a4-highgpu-8g": (224, 3968, "nvidia-b200", 8, 32),
    "a4x-highgpu-4g": (140, 884, "nvidia-gb200", 4, 4),
    "n1-retired-2": (2, 8, None, 0, 0),
}
ADDED_GPUS = {"nvidia-tesla-t4": 4, "nvidia-tesla-v100": 8, "nvidia-tesla-t4-vws": 4}
RATES = {
    **{f"{series} {what}": rate for what, rate in (("Core", 0.03), ("Ram", 0.004))
       for series in ("E2 Instance", "N1 Predefined Instance", "C4A Arm Instance", "G2 Instance",
                      "A2 Instance", "A3 Instance")},
    "A3Plus Instance Core": 0.04, "A3Plus Instance Ram": 0.005,
    "Nvidia Tesla T4 GPU": 0.35, "Nvidia Tesla V100 GPU": 2.5, "Nvidia L4 GPU": 0.5,
    "Nvidia Tesla A100 GPU": 3, "Nvidia Tesla A100 80GB GPU": 4, "Nvidia H100 80GB GPU": 9.75,
    "Nvidia H100 80GB Mega GPU": 10.25, "A4 Nvidia B200 (1 gpu slice)": 12,
    "SSD backed Local Storage": 0.073,
    # These read like the others, and apply to no ordinary machine.
    "G2 Custom Instance Core": 7, "G2 Sole Tenancy Instance Ram": 7, "A2 Reserved Core": 7,
    "Nvidia L4 GPU attached to DWS Calendar Mode VMs": 7,
}
SPOT_SHARE, EUROPE_FACTOR = 0.4, 1.1


def is_arm(name):
    return name.startswith(("c4a", "a4x"))


def is_sold(name, zone):
    return name in TYPES and (zone != "us-central1-b" or not name.startswith("a2"))


def machine_type(name):
    cpus, memory, gpu, count, ssds = TYPES[name]
    item = {"name": name, "guestCpus": cpus, "memoryMb": memory * 1024,
            "isSharedCpu": name == "e2-micro"}
    if is_arm(name):
        item["architecture"] = "ARM64"
    if gpu:
        item["accelerators"] = [{"guestAcceleratorType": gpu, "guestAcceleratorCount": count}]
    if ssds:
        item["bundledLocalSsds"] = {"partitionCount": ssds}
    if "retired" in name:
        item["deprecated"] = {"state": "DEPRECATED"}
    return item


def sku(description, usage, region, dollars):
    units, nanos = divmod(round(dollars * 1e9), 10**9)
    return {"description": description, "serviceRegions": [region],
            "category": {"resourceFamily": "Storage" if "SSD" in description else "Compute",
                         "usageType": usage},
            "pricingInfo": [{"pricingExpression": {"tieredRates": [
                {"unitPrice": {"units": str(units), "nanos": nanos}}]}}]}


def skus():
    for region, factor in zip(REGIONS, (1, EUROPE_FACTOR)):
        for what, rate in RATES.items():
            spot = (f"{what} attached to Spot Preemptible VMs" if "GPU" in what or "SSD" in what
                    else f"Spot Preemptible {what}")
            yield sku(f"{what} running in {region}", "OnDemand", region, rate * factor)
            yield sku(f"{spot} running in {region}", "Preemptible", region,
                      rate * factor * SPOT_SHARE)
        yield sku("G2 Instance Core in a commitment", "Commit1Yr", region, 7)


class Catalog:
    page_size = 500
    zones_down = ()
    gpu_quotas = {}  # metric -> limit, in every region; GPUS_ALL_REGIONS is the project's

    def check_zone(self, project, zone):
        if zone not in ZONES:
            raise not_found(f"projects/{project}/zones/{zone}")
        if zone in self.zones_down:
            raise Refusal(503, f"The zone {zone} is not available.")

    def across_zones(self, request, collection, items):
        return aggregate(request, collection, items, self.page_size, ZONES, self.zones_down)

    def quotas(self, is_global):
        return [{"metric": metric, "limit": limit, "usage": 0}
                for metric, limit in self.gpu_quotas.items()
                if (metric == "GPUS_ALL_REGIONS") == is_global]

    @route("GET", PROJECT)
    def get_project(self, request, project):
        return {"name": project, "id": str(request.account.number), "quotas": self.quotas(True)}

    @route("GET", PROJECT + "/regions")
    def list_regions(self, request, project):
        return page(request, [
            {"name": region, "status": "UP", "quotas": self.quotas(False),
             "zones": [f"{LINK}projects/{project}/zones/{zone}" for zone in ZONES
                       if region_of(zone) == region]} for region in REGIONS], self.page_size)

    @route("GET", ZONE + "/machineTypes")
    def list_machine_types(self, request, project, zone):
        self.check_zone(project, zone)
        return page(request, [machine_type(name) for name in TYPES if is_sold(name, zone)],
                    self.page_size)

    @route("GET", PROJECT + "/aggregated/acceleratorTypes")
    def list_accelerator_types(self, request, project):
        return self.across_zones(request, "acceleratorTypes", [
            {"name": name, "maximumCardsPerInstance": most,
             "zone": f"{LINK}projects/{project}/zones/{ZONES[0]}"}
            for name, most in ADDED_GPUS.items()])

    @route("GET", "/v1/services/6F81-5844-456A/skus")
    def list_skus(self, request):
        reply = page(request, list(skus()), self.page_size * 10, "skus", "pageSize")
        return {"nextPageToken": "", **reply}
