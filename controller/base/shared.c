#include "base/shared.h"

#include <stdatomic.h>
#include <stdlib.h>

struct header {
    _Alignas(max_align_t) atomic_int references;
    void (*clear)(void *object);
};

void *shared_new(size_t size, void (*clear)(void *object))
{
    struct header *header = xcalloc(1, sizeof(*header) + size);
    header->references = 1;
    header->clear = clear;
    return header + 1;
}

void *shared_ref(const void *object)
{
    if (object)
        ((struct header *)object - 1)->references++;
    return (void *)object;
}

void shared_unref(void *object)
{
    if (!object)
        return;
    struct header *header = (struct header *)object - 1;
    if (--header->references > 0)
        return;
    header->clear(object);
    free(header);
}
