/* Plays many stories, or one with its trace. hack/simulate describes the arguments. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "tests/sim/story.h"
#include "tests/sim/world/timeline.h"

#define MOST_FAILURES 20
#define MOST_SEEDS_TO_FIND 500
#define SILENT (LEVEL_ERROR + 1)

static char last_words[64];

/* A failed assertion, or a sanitizer's report, must name its seed too. */
static void say_last_words(int signal_number)
{
    (void)signal_number;
    (void)!write(STDOUT_FILENO, last_words, strlen(last_words));
}

const char *__asan_default_options(void); // NOLINT(bugprone-reserved-identifier,cert-*)
const char *__asan_default_options(void)  // NOLINT(bugprone-reserved-identifier,cert-*)
{
    return "abort_on_error=1";
}

static char *play(int64_t seed)
{
    snprintf(last_words, sizeof(last_words), "seed %" PRId64 ": crashed\n", seed);
    char *finding = story_play((uint64_t)seed);
    if (finding)
        printf("seed %" PRId64 ": %s\n", seed, finding);
    return finding;
}

static int play_many(int64_t first, int64_t count)
{
    int64_t played = 0, failures = 0;
    while (played < count && failures < MOST_FAILURES) {
        AUTO_FREE char *finding = play(first + played++);
        failures += finding != NULL;
    }
    printf("%" PRId64 " of %" PRId64 " seeds failed, from seed %" PRId64 " on\n", failures, played,
           first);
    return failures > 0;
}

/* For a program with a planted bug: succeeds once the promise is found broken. */
static int find(const char *promise)
{
    for (int64_t seed = 1; seed <= MOST_SEEDS_TO_FIND; seed++) {
        AUTO_FREE char *finding = play(seed);
        if (text_starts_with(finding, promise))
            return 0;
    }
    printf("no seed broke the promise \"%s\"\n", promise);
    return 1;
}

int main(int argc, char **argv)
{
    struct sigaction last = { .sa_handler = say_last_words, .sa_flags = SA_RESETHAND };
    sigaction(SIGABRT, &last, NULL);
#ifndef __SANITIZE_ADDRESS__
    sigaction(SIGSEGV, &last, NULL);
#endif
    setlinebuf(stdout);
    is_tracing = argc == 3 && text_equal(argv[1], "--seed");
    log_configure(is_tracing ? LEVEL_DEBUG : SILENT, LOG_FORMAT_TEXT);

    if (argc == 3 && text_equal(argv[1], "--find"))
        return find(argv[2]);
    int64_t count = 1, first = 1;
    if (argc < 2 || argc > 3 || !(is_tracing || text_to_int(argv[1], &count)) || count < 1 ||
        (argc == 3 && !text_to_int(argv[2], &first))) {
        fputs("usage: simulate COUNT [FIRST_SEED] | --seed SEED | --find PROMISE\n", stderr);
        return 2;
    }
    return play_many(first, count);
}
