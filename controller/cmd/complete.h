/* Answers a shell that is completing a command line, in the form kubectl expects of a plugin. */
#pragma once

#include "base/buf.h"

/*
 * `words` ends with NULL, and its last is the one being typed. Writes a line for each candidate,
 * with an optional tab and description, then ":0" if file names fit as well, or ":4" if not.
 */
void complete_write(const char *const words[], struct buf *out);
