/* Asking Backends what they sell and hold, all at once. No call that changes anything can be sent.
 */
#pragma once

#include "cmd/checks.h"
#include "cmd/keyring.h"
#include "reconcilers/backend/account.h"

struct inquiry {
    const struct args *args; /* of a command that has INQUIRY_FLAGS */
    struct keyring keyring;
    const char *owner; /* or NULL */
    bool lists_machines, lists_parts;
};

/*
 * Appends an account for each Backend, in the same order. One that fails is warned about, and is
 * not usable. Read all else first: once the time is up, the process can send no more requests.
 */
void inquiry_make(const struct inquiry *inquiry, const struct kube_object_list *backends,
                  struct account_list *out);

#define INQUIRY_FLAGS                                                                              \
    ALLOW_ENDPOINT_FLAG,                                                                           \
        { .name = "ambient-credentials",                                                           \
          .value = "NS",                                                                           \
          .repeatable = true,                                                                      \
          .check = check_namespace,                                                                \
          .help = "A namespace whose Backends may use the cloud identity of this environment" },   \
    {                                                                                              \
        .name = "timeout", .value = "DURATION", .check = check_wait,                               \
        .help = "How long to wait for a cloud before going on without it (default: 1m)"            \
    }
