"""Instance types and recipes. The sizes and prices are plausible, not CloudRift's own."""

from typing import NamedTuple

GIB = 2**30
EAST, WEST = "us-east-nc-nr-1", "us-west-gv-1"  # WEST has no public addresses
PROVIDERS = {EAST: "East Racks", WEST: "West Racks"}


class Variant(NamedTuple):
    brand: str | None
    gpus: int | None
    vram: int
    cents: float
    datacenters: tuple = (EAST,)
    mig_profile: str | None = None


VARIANTS = {
    "rtx49-8c-nr.1": Variant("RTX 4090", 1, 25757220864, 40),
    "rtx49-8c-nr.2": Variant("RTX 4090", 2, 25757220864, 80),
    "rtx49-7-50-500-nr.1": Variant("RTX 4090 Max", 1, 25757220864, 48.5),
    "rtx59-16c-nr.1": Variant("RTX 5090 Pro", 1, 34190917632, 65.0, (EAST, WEST)),
    "rtxpro6000-nr.1": Variant("RTX PRO 6000", 1, 96 * GIB, 129),
    "rtx6000ada-nr.1": Variant("RTX 6000 Ada", 1, 48 * GIB, 0),
    "v100-6-nr.1": Variant("V100", 1, 32 * GIB, 28),
    "h100-mig-nr.1": Variant("H100", 1, 10 * GIB, 30, mig_profile="1g.10gb"),
    "mi350x-15-250-1000-gv.1": Variant("MI350X", 1, 288 * GIB, 365, (WEST,)),
    "novel-nr.1": Variant(None, 1, 64 * GIB, 99),
    "genoa-nr.1": Variant("Genoa", None, 0, 10),
}


def render_variant(name, variant, in_stock):
    share, places = variant.gpus or 0.5, variant.datacenters
    room = {place: int(in_stock(name, place)) for place in places}
    return {
        "name": name, "cost_per_hour": variant.cents, "gpu_count": variant.gpus,
        "vram": variant.vram, "mig_profile": variant.mig_profile, "cpu_count": int(8 * share),
        "logical_cpu_count": int(16 * share), "dram": int(50 * share) * GIB,
        "disk": int(500 * share) * GIB, "nodes": len(places),
        "nodes_per_dc": dict.fromkeys(places, 1), "available_nodes": sum(room.values()),
        "available_nodes_per_dc": {place: 1 for place in places if room[place]},
        "ip_availability_per_dc": {place: {"public_ips": place != WEST} for place in places},
        "volume_types_per_dc": {}}


def instance_types(in_stock):
    return [{"name": name.partition(".")[0], "brand_short": variant.brand, "cost_per_hour": 0,
             "datacenters": [{"name": place, "provider_name": PROVIDERS[place]}
                             for place in variant.datacenters],
             "variants": [render_variant(name, variant, in_stock)]}
            for name, variant in VARIANTS.items()]


def recipe(name, file, *tags):
    urls = {"image_url": f"https://images.example/{file}.img",
            "cloudinit_url": f"https://images.example/{file}.cloudinit"}
    return {"name": name, "description": "", "tags": tags, "details": {"VirtualMachine": urls}}


RECIPE_GROUPS = [
    {"name": "Apps", "description": "", "tags": ["vm"],
     "recipes": [recipe("Ubuntu 26.04 with a notebook", "notebook", "nvidia-driver")]},
    {"name": "Linux", "description": "", "tags": ["VM"], "recipes": [
        recipe("Ubuntu 22.04 Server (NVidia)", "nvidia-22", "nvidia-driver"),
        recipe("Ubuntu 24.04 Server (NVidia)", "nvidia-24", "nvidia-driver"),
        recipe("Ubuntu 24.04 Server (NVidia, proprietary)", "proprietary-24", "nvidia-driver"),
        recipe("Ubuntu 20.04 Server (NVidia)", "nvidia-20", "nvidia-driver"),
        recipe("Ubuntu 24.04 Server (AMD)", "rocm-24", "amd-driver"),
        recipe("Ubuntu 26.04 Server", "plain-26"),
        recipe("Rocky 99 (NVidia)", "rocky", "nvidia-driver")]},
]
