#include "sys/worker.h"

#include <sched.h>

static void *run_jobs(void *context)
{
    struct worker *worker = context;
    for (;;) {
        TEMP_FAILURE_RETRY(sem_wait(&worker->started));
        if (!worker->job)
            return NULL;
        worker->job(worker->context);
        sem_post(&worker->finished);
    }
}

static bool start_thread(struct worker *worker)
{
    /* The call fails on a machine with more CPUs than the set holds. */
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) < 2)
        return false;
    sem_init(&worker->started, 0, 0);
    sem_init(&worker->finished, 0, 0);
    return pthread_create(&worker->thread, NULL, run_jobs, worker) == 0;
}

void worker_start(struct worker *worker, void (*job)(void *context), void *context)
{
    if (worker->mode == WORKER_UNTRIED)
        worker->mode = start_thread(worker) ? WORKER_THREAD : WORKER_INLINE;
    if (worker->mode == WORKER_INLINE) {
        job(context);
        return;
    }
    worker->job = job;
    worker->context = context;
    worker->is_busy = true;
    sem_post(&worker->started);
}

void worker_wait(struct worker *worker)
{
    /* On a busy machine, the thread may not have had a CPU yet. */
    if (worker->is_busy && sem_trywait(&worker->started) == 0)
        worker->job(worker->context);
    else if (worker->is_busy)
        TEMP_FAILURE_RETRY(sem_wait(&worker->finished));
    worker->is_busy = false;
}

void worker_fini(struct worker *worker)
{
    worker_wait(worker);
    if (worker->mode == WORKER_THREAD) {
        worker_start(worker, NULL, NULL);
        pthread_join(worker->thread, NULL);
    }
    *worker = (struct worker){0};
}
