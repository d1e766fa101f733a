/* Ending the process in good order, at SIGTERM or SIGINT or at the word of any thread. */
#pragma once

/* Call before any thread starts. It also ignores SIGPIPE. */
void shutdown_init(void);
void shutdown_request(void);
/* Returns once a signal or a request has come. For one thread, once. */
void shutdown_await(void);
/* Exits with this status, cleaning up nothing, if that many seconds pass. 0 calls it off. */
void shutdown_set_deadline(unsigned seconds, int status);
