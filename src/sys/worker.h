/*
 * Runs one job at a time beside the caller. With one CPU, or if no thread can be started, the job
 * runs inside worker_start(), so results never depend on the thread. A zeroed struct is idle.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "base/util.h"

struct worker {
    enum {
        WORKER_UNTRIED,
        WORKER_THREAD,
        WORKER_INLINE
    } mode;
    bool is_busy;
    pthread_t thread;
    sem_t started, finished;
    void (*job)(void *context); /* NULL ends the thread */
    void *context;
};

/* The worker must be idle. The job owns whatever it uses until worker_wait() returns,
 * which runs it if the thread has not begun to. */
void worker_start(struct worker *worker, void (*job)(void *context), void *context);
void worker_wait(struct worker *worker);
/* Waits, and ends the thread. The worker can be used again. */
void worker_fini(struct worker *worker);
