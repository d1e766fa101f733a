/* Checks on the values of flags, for `struct flag`. An error says what would be right. */
#pragma once

#include "base/err.h"

int check_namespace(const char *value, struct err *err);
int check_owner(const char *value, struct err *err);
/* A duration from a second to an hour. */
int check_wait(const char *value, struct err *err);
/* What money_from_text reads. */
int check_price(const char *value, struct err *err);
/* A host name, an address or a CIDR. */
int check_endpoint(const char *value, struct err *err);

/* The row of every command that follows a manifest to a host. */
#define ALLOW_ENDPOINT_FLAG                                                                        \
    {                                                                                              \
        .name = "allow-endpoint", .value = "HOST", .repeatable = true, .check = check_endpoint,    \
        .help = "A host, on any port, that a manifest may name as an endpoint, a catalog, a join " \
                "server or an ssh host (there also a CIDR)"                                        \
    }
