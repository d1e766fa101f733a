/* The messages of a watch: joining their pieces, and feeding them to a cache. It does no I/O. */
#pragma once

#include "base/buf.h"
#include "kube/cache.h"

/* The stated limit for one event. */
#define WATCH_MESSAGE_LIMIT ((size_t)4 << 20)

struct watch_piece {
    const void *bytes;
    size_t len;
    bool is_last;
};

/*
 * Adds a piece to `pending`, which starts zeroed, and applies the event once it is whole. After a
 * failure the feed has missed something and needs a new list. ERR_CONFLICT is the ordinary case,
 * that the watch's version is too old.
 */
int watch_message_receive(struct buf *pending, struct watch_piece piece, struct kube_feed *feed,
                          struct err *err);
