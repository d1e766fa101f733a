/*
 * Calls to AWS's services.
 *
 *     struct query query = { region, "DescribeSubnets", .filters = { { "vpc-id", vpc } } };
 *     if (aws_select(c, &query, "subnetSet", &subnets, err) < 0)
 *
 * Replies come as JSON (xml.h), in which every number and boolean of EC2's is a string.
 */
#pragma once

#include "backends/listing.h"

enum aws_service {
    AWS_EC2,
    AWS_STS,
    AWS_PRICING,
    AWS_QUOTAS,
};

struct query {
    const char *region, *action;
    enum call_kind kind;
    /* Nested, or NULL. For EC2 and STS, {"Tag": [{"Key": "a"}]} is sent as Tag.1.Key=a. */
    const json_t *fields;
    /* EC2's; those without a value are left out. */
    struct {
        const char *name, *value;
    } filters[2];
    /* The one error code that becomes ERR_NOT_FOUND: that for the object of this call. */
    const char *absent;

    enum aws_service service;
    const struct rate *rate;
    bool idempotent, anonymous; /* as in struct call */
};

/* `reply` may be NULL. Errors name the action and the region. */
int aws_call(struct cloud *c, const struct query *query, json_t **reply, struct err *err);
/* As cloud_each and cloud_select, over the array `set` of every page. */
int aws_each(struct cloud *c, const struct query *query, const char *set,
             int (*visit)(const json_t *item, void *context, struct err *err), void *context,
             struct err *err);
int aws_select(struct cloud *c, const struct query *query, const char *set, json_t **items,
               struct err *err);

/* The protocol's hook. The context of each call that it signs is a struct query. */
int aws_authorize(struct cloud *c, const struct outgoing *request, struct err *err);
/* Where calls go that concern no region. */
const char *aws_home_region(const struct cloud *c);
