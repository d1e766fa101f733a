/* health_server ADDRESS: never ready, with more metrics than a socket's buffers hold. */
#include <stdio.h>

#include "runtime/health.h"
#include "runtime/shutdown.h"

static int check_ready(void *context, struct err *err)
{
    (void)context;
    return err_set(err, ERR_RETRY, "the reason");
}

static void write_metrics(void *context, struct buf *out)
{
    (void)context;
    for (int i = 0; i < 8000; i++)
        buf_printf(out, "# %997d\n", i);
}

int main(int argc, char *argv[])
{
    if (argc != 2)
        return 2;
    shutdown_init();
    struct health *health;
    struct err err;
    struct health_options options = { argv[1], check_ready, write_metrics, NULL };
    if (health_start(&options, &health, &err) < 0) {
        fprintf(stderr, "%s\n", err.text);
        return 1;
    }
    shutdown_await();
    health_stop(health);
    return 0;
}
