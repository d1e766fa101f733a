/* Heap objects that threads share by reference count. Once shared, one must not be changed. */
#pragma once

#include "base/alloc.h"

/* Zeroed, with one reference. `clear` releases what the object owns, before it is freed. */
NEVER_NULL void *shared_new(size_t size, void (*clear)(void *object));
/* Both take NULL. */
void *shared_ref(const void *object);
void shared_unref(void *object);
