#pragma once

#include <stdint.h>

/* Plays the story of one seed. Returns the promise that it broke and how, to free; or NULL. */
char *story_play(uint64_t seed);
