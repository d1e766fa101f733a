#include "store/guard.h"

#include <assert.h>
#include <setjmp.h>
#include <signal.h>

#include "base/alloc.h"
#include "base/lock.h"

/* A page past the end of the file, a wild offset, and a page size of zero. */
static const int faults[] = { SIGBUS, SIGSEGV, SIGFPE };

static struct sigaction usual[ARRAY_LEN(faults)];
static _Thread_local sigjmp_buf *volatile way_out;

static void restore_handlers(void)
{
    for (size_t i = 0; i < ARRAY_LEN(faults); i++)
        sigaction(faults[i], &usual[i], NULL);
}

void guard_escape(void)
{
    assert(way_out);
    siglongjmp(*way_out, 1);
}

static void on_fault(int number)
{
    (void)number;
    if (way_out)
        guard_escape();
    /* Not ours. The instruction runs again, and meets the usual handler. */
    restore_handlers();
}

static bool attempt(void (*work)(void *context), void *context)
{
    sigjmp_buf here;
    if (sigsetjmp(here, false)) {
        way_out = NULL;
        return false;
    }
    way_out = &here;
    work(context);
    way_out = NULL;
    return true;
}

bool guard_run(void (*work)(void *context), void *context)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    LOCK(&mutex);

    const struct sigaction catching = { .sa_handler = on_fault };
    sigset_t caught, mask;
    sigemptyset(&caught);
    for (size_t i = 0; i < ARRAY_LEN(faults); i++) {
        sigaction(faults[i], &catching, &usual[i]);
        sigaddset(&caught, faults[i]);
    }
    /* A fault whose signal is blocked kills the process, whatever the handler. */
    pthread_sigmask(SIG_UNBLOCK, &caught, &mask);
    bool finished = attempt(work, context);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    restore_handlers();
    return finished;
}
