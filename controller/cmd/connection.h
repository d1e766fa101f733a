/* The API server and namespace that --kubeconfig, --context, -n and -A select. */
#pragma once

#include "cmd/args.h"
#include "kube/client.h"

struct connection {
    struct kube_client *client;
    char *namespace;      /* NULL under -A */
    char *home_namespace; /* the context's or the pod's, whatever the flags say */
    bool in_pod;
};

/* Reads the kubeconfig, and sends nothing. */
int connection_open(const struct args *args, struct connection *out, struct err *err);
void connection_clear(struct connection *connection);
