/*
 * Structured logs on standard error. Thread-safe once configured.
 *
 * A line is a fixed message and pairs of field name and string value; a NULL value is left out:
 *     log_info("machine launched", "instance", key, "id", id);
 */
#pragma once

#include <stddef.h>

enum log_level {
    LEVEL_DEBUG,
    LEVEL_INFO,
    LEVEL_WARN,
    LEVEL_ERROR,
};

enum log_format {
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON,
};

/* Call before starting threads. The default is text at LEVEL_INFO. */
void log_configure(enum log_level level, enum log_format format);

/* An identical warning or error is written at most once a minute. */
void log_write(enum log_level level, const char *message, ...) __attribute__((sentinel));

#define log_debug(...) log_write(LEVEL_DEBUG, __VA_ARGS__, NULL)
#define log_info(...) log_write(LEVEL_INFO, __VA_ARGS__, NULL)
#define log_warn(...) log_write(LEVEL_WARN, __VA_ARGS__, NULL)
#define log_error(...) log_write(LEVEL_ERROR, __VA_ARGS__, NULL)
