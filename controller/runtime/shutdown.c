#include "runtime/shutdown.h"

#include <errno.h>
#include <semaphore.h>
#include <signal.h>
#include <unistd.h>

/* Handlers rather than sigwait, since child processes would inherit the blocked signals. */
static sem_t requested;
static volatile sig_atomic_t exit_status;

static void on_stop_signal(int number)
{
    (void)number;
    int saved = errno;
    sem_post(&requested);
    errno = saved;
}

static void on_deadline(int number)
{
    (void)number;
    _exit(exit_status);
}

static void handle(int number, void (*handler)(int))
{
    sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_RESTART }, NULL);
}

void shutdown_init(void)
{
    sem_init(&requested, 0, 0);
    handle(SIGTERM, on_stop_signal);
    handle(SIGINT, on_stop_signal);
    handle(SIGPIPE, SIG_IGN);
}

void shutdown_request(void)
{
    sem_post(&requested);
}

void shutdown_await(void)
{
    while (sem_wait(&requested) < 0 && errno == EINTR)
        continue;
}

void shutdown_set_deadline(unsigned seconds, int status)
{
    exit_status = status;
    handle(SIGALRM, on_deadline);
    alarm(seconds);
}
