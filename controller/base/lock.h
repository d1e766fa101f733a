/* Scope-bound locking: LOCK(&mutex) holds the mutex until the enclosing block ends. */
#pragma once

#include <pthread.h>

static inline pthread_mutex_t *lock_acquire(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void lock_release(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

#define LOCK(mutex)                                                                                \
    __attribute__((cleanup(lock_release), unused)) pthread_mutex_t *held_ = lock_acquire(mutex)
