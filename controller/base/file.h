/* Whole files. */
#pragma once

#include "base/buf.h"
#include "base/err.h"

/* Appends the file's bytes; "-" is standard input. ERR_NOT_FOUND if there is no such file. */
int file_read(const char *path, struct buf *out, struct err *err);
/* A token or the like: the content without a byte order mark and surrounding white space. */
int file_read_trimmed(const char *path, char **out, struct err *err);
/* Makes a directory and its parents, private to this user. */
int file_make_directories(const char *path, struct err *err);
