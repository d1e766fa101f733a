/* Private to this folder: one way of joining, and what the ways share. The contracts are join.h's.
 */
#pragma once

#include "base/buf.h"
#include "reconcilers/join/join.h"

/* The first member of each method's own struct. */
struct join {
    const struct join_method *method;
};

struct join_settings {
    const json_t *spec; /* the method's block of spec.join */
    const json_t *secrets;
    const struct policy *policy;
};

struct join_method {
    const char *name; /* its key in spec.join */
    bool needs_docker;
    int (*open)(const struct join_settings *settings, struct join **out, struct err *err);
    int (*survey)(struct join *join, struct map *reports, struct err *err);
    /* Appends settings, and the functions `join` and `leave` that main.sh calls. */
    int (*admit)(struct join *join, const struct joiner *joiner, struct buf *script,
                 struct err *err);
    int (*settle)(struct join *join, const struct joiner *joiner, struct err *err);
    int (*drain)(struct join *join, const char *name, char **held_by, struct err *err);
    int (*remove)(struct join *join, const char *name, struct err *err);
};

extern const struct join_method gpustack_method, kubernetes_method;

/* The value that the reference in `field` points to, borrowed from the settings. */
int join_read_secret(const struct join_settings *settings, const char *field, const char **value,
                     struct err *err);

bool join_is_machine_name(const char *name);
/* Copies what it keeps. */
void join_add_report(struct map *reports, const char *name, bool ready, int gpus,
                     const char *message, const json_t *labels);

/* The only ways by which a value enters a script: as a quoted variable. */
void script_set(struct buf *script, const char *variable, const char *value);
void script_set_list(struct buf *script, const char *variable, const struct strlist *values);
void script_set_yaml(struct buf *script, const char *variable, const json_t *document);
