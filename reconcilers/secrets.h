/*
 * The Secrets that our objects refer to, each watched by name for as long as something needs it.
 * Thread-safe.
 */
#pragma once

#include "reconcilers/api/secret.h"
#include "reconcilers/state.h"

struct secrets;

/* An object that refers to Secrets, and how to have it reconciled when one changes. */
struct secret_reader {
    const char *key;
    void (*wake)(struct controller *ctl, const char *key, int64_t delay_ms);
};

struct secrets *secrets_new(struct controller *ctl);
void secrets_free(struct secrets *secrets);

/* Replaces the reader's names, all in its own namespace. NULL is none. Only its own task may call.
 */
void secrets_subscribe(struct secrets *secrets, struct secret_reader reader,
                       const struct strlist *names);

/*
 * ERR_NOT_FOUND if there is no such Secret, ERR_RETRY if that is not known yet, and ERR_DENIED if
 * it cannot be read.
 */
int secrets_get(struct secrets *secrets, const char *namespace, const char *name,
                struct secret **out, struct err *err);
/* For writing to a Secret that the caller has subscribed to. */
struct kube_table secrets_table(struct secrets *secrets, const char *namespace, const char *name);
