/*
 * A local machine's directory, $TMPDIR/gpufleet-local-UID/NAME.ID. Its path is also the mark that
 * the machine's processes carry, so a machine is known by it even if the files are lost.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/err.h"
#include "base/strlist.h"

#define HOME_VARIABLE "GPUFLEET_MACHINE_DIR"

/* What it holds. */
#define HOME_SETUP "setup"   /* the user's script */
#define HOME_OUTPUT "output" /* all that it wrote */
#define HOME_STATUS "status" /* its exit status, once it has ended */
#define HOME_ENDING "ending" /* when the machine was asked to end, by clock_mono_ms */
#define HOME_IDLE "idle"     /* a FIFO that nothing writes to */
#define HOME_WORK "work"     /* the script's working directory and $HOME */

/* The directory under which homes are made. */
const char *home_filesystem(void);
/* Whether a path has the form above. The next two take only such paths, and return text to free. */
bool home_is_valid(const char *path);
char *home_machine_name(const char *home);
char *home_machine_id(const char *home);

/* Makes one under a new id. On failure nothing is left of it. */
int home_create(const char *machine_name, const char *setup, char **home, struct err *err);
/* Adds the paths of those that exist, unless the list has them. */
int home_list(struct strlist *homes, struct err *err);
/* Follows no link and enters no other filesystem. Succeeds if it is already gone. */
int home_remove(const char *home, struct err *err);

/* Fails if the file exists. */
int home_write(const char *home, const char *file, const char *text, struct err *err);
bool home_read_number(const char *home, const char *file, int64_t *out);
/* The end of the script's output, as one printable line without the secrets; to free. */
char *home_output_tail(const char *home, const struct strlist *secrets);
