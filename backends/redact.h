/* Keeps credentials out of text that a cloud wrote, since some quote the request back. */
#pragma once

#include <jansson.h>

#include "base/strlist.h"

/* Adds a secret in the forms in which it may come back: whole, escaped, and by its long pieces. */
void secrets_add(struct strlist *secrets, const char *secret);
/* The same for each string among an object's values. */
void secrets_add_values(struct strlist *secrets, const json_t *object);
/* A copy of `text`, to free, with "[redacted]" for each stretch that secrets cover. */
char *secrets_redact(const struct strlist *secrets, const char *text);

/* Overwrites the strings among an object's values. */
void secrets_wipe(json_t *object);
