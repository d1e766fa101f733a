/* The form of a setting, a name or an id. */
#pragma once

#include <stdbool.h>

/* In `shape`, 9 stands for a digit and x for a hexadecimal one. False for a NULL text. */
bool text_has_shape(const char *text, const char *shape);
bool text_is_uuid(const char *text);
/* Only small letters, digits and hyphens, and so safe in a path or a host's name. Never empty. */
bool text_is_slug(const char *text);

/* A copy in lower case, to free; NULL for NULL. */
char *text_lowercase(const char *text);
