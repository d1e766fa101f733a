/* What several unit tests need: a temporary directory, seeded numbers and the log's text. */
#pragma once

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/text.h"
#include "unit.h"

static inline int remove_entry(const char *path, const struct stat *file, int type, struct FTW *at)
{
    (void)file, (void)type, (void)at;
    return remove(path);
}

static inline void remove_tree(const char *path)
{
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* A cmocka fixture whose state is the path of an empty directory. */
static inline int scratch_setup(void **state)
{
    *state = xasprintf("%s/gpufleet-unit-XXXXXX", text_or(getenv("TMPDIR"), "/tmp"));
    return mkdtemp(*state) ? 0 : -1;
}

static inline int scratch_teardown(void **state)
{
    remove_tree(*state);
    free(*state);
    return 0;
}

#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_setup, scratch_teardown)

/* A number below `bound`, from a linear congruential generator. */
static inline size_t seeded_below(uint64_t *seed, size_t bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(*seed >> 33) % bound;
}

/* Collects what goes to the stderr stream. A sanitizer writes to the descriptor, and is seen. */
struct capture {
    FILE *usual;
    char *text;
    size_t len;
};

static inline void capture_start(struct capture *capture)
{
    capture->usual = stderr;
    stderr = open_memstream(&capture->text, &capture->len);
}

/* The text, to free. */
static inline char *capture_end(struct capture *capture)
{
    fclose(stderr);
    stderr = capture->usual;
    return capture->text;
}
