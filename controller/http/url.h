/* http and https URLs, and which of them a manifest may send the controller to. */
#pragma once

#include "base/err.h"
#include "base/strlist.h"

struct url {
    char *scheme, *host; /* lower case; an IPv6 host has no brackets */
    int port;            /* the scheme's, when none is written */
    char *origin;        /* scheme://host[:port], without a default port */
    char *path;          /* still escaped; at least "/" */
    char *query;         /* still escaped; NULL if none */
};

/* Refuses other schemes, and a user or password. */
int url_parse(const char *text, struct url *out, struct err *err);
void url_clear(struct url *url);

bool host_is_loopback(const char *host);
/* `allowed` holds host names, addresses and CIDRs. No name is resolved. */
bool host_is_allowed(const char *host, const struct strlist *allowed);
/*
 * ERR_DENIED, naming the --allow-endpoint flag to add, unless the host is allowed and the URL is
 * https or on loopback. ERR_INVALID if it is no URL.
 */
int url_check_allowed(const char *text, const struct strlist *allowed, struct err *err);
