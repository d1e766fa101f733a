/* Checks on the form of a setting or an id. */
#pragma once

#include <stdbool.h>

/* In `shape`, 9 stands for a digit and x for a hexadecimal one. False for a NULL text. */
bool text_has_shape(const char *text, const char *shape);
bool text_is_uuid(const char *text);
