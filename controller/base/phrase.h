/*
 * One counted copy of a string that many objects hold, such as the key of their Fleet. Unlike an
 * interned word it goes with its last holder, so it suits what users name. Thread-safe.
 */
#pragma once

/* All take NULL. Each share is released once, by the pointer that it gave. */
const char *phrase_share(const char *text);
void phrase_release(const char *phrase);
void phrase_replace(const char **slot, const char *text);
