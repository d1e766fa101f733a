/*
 * One model for what every cloud sells.
 *
 * Offers are plain values: their strings are interned (text_intern), so copying one is assignment.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <jansson.h>

#include "base/buf.h"
#include "base/err.h"

enum cpu_arch {
    ARCH_X86,
    ARCH_ARM,
};

enum gpu_vendor {
    VENDOR_UNKNOWN,
    VENDOR_NVIDIA,
    VENDOR_AMD,
    VENDOR_INTEL,
    VENDOR_GOOGLE,
    VENDOR_TENSTORRENT,
};

enum form_factor {
    FORM_UNKNOWN,
    FORM_SXM,
    FORM_PCIE,
};

enum fabric {
    FABRIC_NONE,
    FABRIC_INFINIBAND,
    FABRIC_ROCE,
    FABRIC_EFA,
    FABRIC_TCPX,
    FABRIC_TCPXO,
};

enum stock {
    STOCK_UNKNOWN,
    STOCK_AVAILABLE,
    STOCK_NONE,
    STOCK_NO_QUOTA,
};

struct gpu {
    const char *name; /* canonical, such as "H100"; NULL without a GPU */
    int count;
    int memory_mib; /* of each; 0 if unknown */
    enum gpu_vendor vendor;
    enum form_factor form;
    int capability; /* major * 100 + minor; 0 if unknown */
};

struct hardware {
    int cpus;
    enum cpu_arch arch;
    int64_t memory_mib;
    struct gpu gpu;
    /* Equal for a fixed disk; otherwise the sizes that may be chosen. Both 0 if unknown. */
    int disk_min_gib, disk_max_gib;
    enum fabric fabric; /* the network between machines in a placement group */
    int fabric_ports;   /* fabric ports on each machine; 0 if unknown */
};

struct offer {
    const char *region, *instance_type;
    const char *zones;   /* comma-separated; NULL where the cloud has none */
    const char *fabrics; /* comma-separated, best first, where a group must choose one; or NULL */
    const char *detail;  /* the driver's own data, given back to it at launch; or NULL */
    int64_t price;       /* for the whole machine; MONEY_NONE if unknown, and then never bought */
    const char *price_date; /* "2026-08-22" if the price is built into the driver; else NULL */
    bool spot;
    bool flex_start;           /* queued for capacity, and deleted after a time; never spot */
    bool needs_own_gpu_driver; /* neither the default image nor gpufleet supplies a driver */
    bool is_container; /* it has no kernel of its own: no join, GPU driver, mesh or firewall */
    enum stock stock;
    int minimum_minutes;   /* billed even if the machine is deleted sooner */
    int increment_minutes; /* its time is rounded up to a multiple of this, unless that is 0 */
    int monthly_cap_hours; /* further hours in a calendar month are free, unless this is 0 */
    struct hardware hardware;
};

/* The terms of a launch whose offer is flex_start. */
struct flex_start {
    int64_t max_run_ms;
    int64_t max_wait_ms; /* 0: the request fails at once if there is no capacity */
};

struct offer_list {
    struct offer *items;
    size_t len;
};

void offer_list_clear(struct offer_list *list);

/* "InfiniBand", "RoCE", "EFA", "TCPX", "TCPXO"; NULL for none. */
const char *fabric_name(enum fabric fabric);
/* "x86" or "arm". */
const char *cpu_arch_name(enum cpu_arch arch);
/* "nvidia", "amd", "intel", "google", "tenstorrent"; NULL if unknown. */
const char *gpu_vendor_name(enum gpu_vendor vendor);
/* "SXM", "PCIe"; NULL if unknown. */
const char *form_factor_name(enum form_factor form);

/* These ignore case, and take NULL. Also known: amd64, x86_64, arm64, aarch64; tpu, tt. */
bool cpu_arch_from_name(const char *name, enum cpu_arch *out);
enum gpu_vendor gpu_vendor_from_name(const char *name);
enum form_factor form_factor_from_name(const char *name);

/* "8.6" for 806, to free. */
char *capability_to_text(int capability);
/* 0 for anything but MAJOR.MINOR. */
int capability_from_text(const char *text);

/*
 * The stored form of hardware: cpus, arch, memoryGB, diskGB (the least), gpuName, gpuCount,
 * gpuMemoryGB, gpuVendor, gpuFormFactor, gpuComputeCapability (a string), fabric and fabricPorts,
 * each left out when it has no value. It reads back with a fixed disk.
 */
json_t *hardware_to_json(const struct hardware *hardware);
struct hardware hardware_from_json(const json_t *json);

/* As a record for the cache. Decoding refuses anything that encoding could not have written. */
void offer_list_encode(const struct offer_list *list, struct buf *out);
MUST_CHECK int offer_list_decode(const char *bytes, size_t len, struct offer_list *out,
                                 struct err *err);
