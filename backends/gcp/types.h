/* What must be known of machine types and GPUs, and the API does not say. No I/O. */
#pragma once

#include "backends/offers/offer.h"

/* How the machines of a type are wired in a cluster. */
struct gcp_fabric {
    const char *machine_type;
    enum fabric kind;
    int extra_vpcs; /* each has one gVNIC */
    int rdma_ports; /* on as many subnets of one RoCE VPC */
};

/* NULL if the type has no fabric. */
const struct gcp_fabric *gcp_fabric_of(const char *instance_type);

#define GCP_N1_COUNTS 4

struct gcp_gpu_model {
    const char *accelerator; /* the API's name */
    const char *words;       /* for gpu_describe */
    const char *skus[2];     /* its names in the price list, in lower case */
    const char *quota;       /* the regional metric; NULL if regions do not report it */
    /* If it can be added to an N1: its name in instance types, and the most vCPUs for 1, 2, 4, 8.
     */
    const char *n1_name;
    int n1_most_cpus[GCP_N1_COUNTS];
};

/* Both give NULL for a model that is not known. */
const struct gcp_gpu_model *gcp_gpu_model(const char *accelerator);
const struct gcp_gpu_model *gcp_gpu_model_of_sku(const char *name);

/*
 * An N1 is sold with several sets of GPUs, so each set is an instance type of its own, such as
 * "n1-standard-8-t4x2". Any other instance type is a machine type.
 */
struct gcp_shape {
    const char *machine_type;          /* interned */
    const struct gcp_gpu_model *added; /* or NULL */
    int added_count;
};

struct gcp_shape gcp_shape_of(const char *instance_type);
/* Interned. */
const char *gcp_shape_name(const struct gcp_shape *shape);

const char *gcp_disk_type(const char *instance_type);
bool gcp_takes_compact_policy(const char *instance_type);
/* Such a type is had only as spot or from a reservation. */
bool gcp_is_scarce(const char *instance_type);
/* Its reservations are of particular hosts, to which an instance is bound. */
bool gcp_binds_to_reservation(const char *instance_type);
