/* What drivers keep asking of a launch: its firewall and its volumes. No I/O. */
#pragma once

#include "backends/driver.h"

struct ports_text {
    char text[24];
};

/* The Fleet's firewall in the launch's region. It borrows from the launch. */
struct firewall launch_firewall(const struct launch *launch);
/* "22" or "8000-8100". */
struct ports_text ingress_ports(const struct ingress_rule *rule);
bool ingress_is_ipv6(const struct ingress_rule *rule);
/* A small value that is equal for equal rules, to remember them by. NULL has no rules. */
json_t *ingress_summary(const struct ingress *ingress);

/* Never NULL. */
const struct volume_list *launch_volumes(const struct launch *launch);
/* Refuses a launch because its kept volume is in `place`. `level` is "region" or "zone". */
int volume_is_elsewhere(const char *cloud_name, const char *level, const char *place,
                        struct err *err);
