"""What the emulator sells. The slugs are DigitalOcean's; prices and places are only plausible."""

REGION_NAMES = {"ams3": "Amsterdam 3", "nyc2": "New York 2", "nyc3": "New York 3",
                "tor1": "Toronto 1"}


def size(slug, vcpus, memory_gib, disk, price, regions, gpus=None, scratch=0, available=True):
    """`gpus` is (count, model, GiB of each)."""
    disks = [{"type": kind, "size": {"amount": amount, "unit": "gib"}}
             for kind, amount in (("local", disk), ("scratch", scratch)) if amount]
    result = {"slug": slug, "vcpus": vcpus, "memory": int(memory_gib * 1024), "disk": disk,
              "disk_info": disks, "transfer": 4.0, "price_hourly": price,
              "price_monthly": round(price * 672, 2), "regions": list(regions),
              "available": available, "description": "GPU" if gpus else "Basic"}
    if gpus:
        count, model, each = gpus
        result["gpu_info"] = {"count": count, "model": model,
                              "vram": {"amount": count * each, "unit": "gib"}}
    return result


def image(id, slug, name, distribution="Ubuntu"):
    return {"id": id, "slug": slug, "name": name, "distribution": distribution, "type": "base",
            "public": True, "regions": list(REGION_NAMES), "status": "available",
            "created_at": "2025-01-01T00:00:00Z", "min_disk_size": 7, "tags": []}


def by_slug(*items):
    return {item["slug"]: item for item in items}


SIZES = by_slug(
    size("s-1vcpu-512mb-10gb", 1, 0.5, 10, 0.00595, REGION_NAMES),
    size("s-1vcpu-1gb", 1, 1, 25, 0.00893, REGION_NAMES),
    size("s-2vcpu-4gb", 2, 4, 80, 0.03571, REGION_NAMES),
    size("s-4vcpu-8gb", 4, 8, 160, 0.07143, REGION_NAMES),
    size("s-8vcpu-16gb", 8, 16, 320, 0.14286, REGION_NAMES),
    # Enough to push every GPU size off a first page of the default length.
    *(size(f"{family}-{n}vcpu-{n * ratio}gb", n, n * ratio, n * 25, round(n * price, 5),
           ["ams3", "nyc3"])
      for family, ratio, price in (("c2", 2, 0.035), ("g", 4, 0.04688), ("m", 8, 0.0625))
      for n in (2, 4, 8, 16, 32)),
    size("gpu-4000adax1-20gb", 8, 32, 500, 0.76, ["tor1"], (1, "nvidia_rtx4000_ada", 20)),
    size("gpu-6000adax1-48gb", 8, 64, 500, 1.57, ["tor1"], (1, "nvidia_rtx6000_ada", 48)),
    size("gpu-l40sx1-48gb", 8, 64, 500, 1.57, ["tor1"], (1, "nvidia_l40s", 48)),
    size("gpu-h100x1-80gb", 20, 240, 720, 3.39, ["nyc2", "tor1"], (1, "nvidia_h100", 80), 5120),
    size("gpu-h100x8-640gb", 160, 1920, 2046, 23.92, ["nyc2", "tor1"], (8, "nvidia_h100", 80),
         40960),
    size("gpu-h200x1-141gb", 24, 240, 720, 3.44, ["nyc2"], (1, "nvidia_h200", 141), 5120),
    size("gpu-mi300x1-192gb", 20, 240, 720, 2, ["tor1"], (1, "amd_mi300x", 192), 5120),
    size("gpu-mi350x1-288gb-spot", 24, 256, 720, 1.5, ["nyc2"], (1, "amd_mi350x", 288)),
    # None of these can be had: no region, not available, and only under a contract.
    size("gpu-h200x8-1128gb", 192, 1920, 2046, 27.52, [], (8, "nvidia_h200", 141), 40960),
    size("gpu-mi300x8-1536gb", 160, 1920, 2046, 15.92, ["tor1"], (8, "amd_mi300x", 192),
         available=False),
    size("gpu-h100x8-640gb-contracted", 160, 1920, 2046, 15.92, ["nyc2"], (8, "nvidia_h100", 80)),
)

REGIONS = by_slug(*(
    {"slug": slug, "name": name, "available": True, "features": ["metadata", "storage"],
     "sizes": [each["slug"] for each in SIZES.values() if slug in each["regions"]]}
    for slug, name in REGION_NAMES.items()))

IMAGES = by_slug(
    image(101, "gpu-h100x1-base", "AI/ML Ready"),
    image(102, "gpu-h100x8-base", "AI/ML Ready with NVLink"),
    image(103, "gpu-amd-base", "AMD AI/ML Ready"),
    image(104, "ubuntu-24-04-x64", "24.04 (LTS) x64"),
    image(105, "ubuntu-22-04-x64", "22.04 (LTS) x64"),
    image(106, "debian-12-x64", "12 x64", "Debian"),
)


def find_image(which):
    """By slug or id; or None."""
    return IMAGES.get(which) or next((i for i in IMAGES.values() if str(i["id"]) == str(which)),
                                     None)
