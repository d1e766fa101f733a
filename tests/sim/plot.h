/* The things that may happen in a story. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct turn {
    const char *name;
    int weight;
    void (*take)(void);
};

struct turns {
    const struct turn *items;
    size_t len;
};

/* What users do, and what befalls them. */
extern const struct turns edits, mishaps;

void mishaps_reset(void);
bool restores_happened(void);
