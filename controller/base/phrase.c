#include "base/phrase.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "base/lock.h"
#include "base/map.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct map holders; /* a phrase is its key here, and the value its count */

const char *phrase_share(const char *text)
{
    if (!text)
        return NULL;
    LOCK(&mutex);
    struct map_entry *entry = map_entry(&holders, text);
    if (!entry->value)
        entry->value = xcalloc(1, sizeof(size_t));
    ++*(size_t *)entry->value;
    return entry->key;
}

void phrase_release(const char *phrase)
{
    if (!phrase)
        return;
    LOCK(&mutex);
    size_t *count = map_get(&holders, phrase);
    if (--*count == 0)
        free(map_remove(&holders, phrase));
}

void phrase_replace(const char **slot, const char *text)
{
    const char *old = *slot;
    *slot = phrase_share(text);
    phrase_release(old);
}
