/* What a mistyped word was meant to be. */
#pragma once

#include "base/strlist.h"

/* The nearest candidate, borrowed, or NULL if none is near. */
const char *suggest(const char *typed, const struct strlist *candidates);
