#include "lib/papi/threads.h"

#include <pthread.h>

#include "base/vec.h"

struct papi_thread {
    pthread_t self;
    unsigned long id;
    void *pointers[PAPI_NUM_TLS];
};

static unsigned long (*thread_id)(void);
static VEC(struct papi_thread) threads;
static pthread_mutex_t user_locks[PAPI_NUM_LOCK] = {PTHREAD_MUTEX_INITIALIZER,
                                                    PTHREAD_MUTEX_INITIALIZER};

/* A copy of the thread's pointers, so that an overflow handler can get them without the lock. */
static __thread struct {
    unsigned generation;
    void *pointers[PAPI_NUM_TLS];
} own;
static unsigned generation = 1; /* a shutdown outdates every copy */

static struct papi_thread *find_self(void)
{
    vec_each(thread, &threads)
        if (pthread_equal(thread->self, pthread_self()))
            return thread;
    return NULL;
}

void threads_forget(void)
{
    vec_fini(&threads);
    thread_id = NULL;
    generation++;
}

void threads_disown(void)
{
    const struct papi_thread *self = find_self();
    if (self)
        threads.items[0] = *self;
    threads.len = self != NULL;
}

int PAPI_register_thread(void)
{
    TRY(library_check());
    if (own.generation == generation)
        return PAPI_OK;
    LOCKED;
    struct papi_thread fresh = {pthread_self(), thread_id ? thread_id() : (unsigned long)getpid()};
    struct papi_thread *ended = find_self(); /* an earlier thread that had the same handle */
    if (ended)
        *ended = fresh;
    else if (vec_push(&threads, fresh) < 0)
        return fail(PAPI_ENOMEM);
    own = (__typeof__(own)){generation};
    return PAPI_OK;
}

int PAPI_unregister_thread(void)
{
    LOCKED;
    struct papi_thread *self = find_self();
    if (!self)
        return fail(PAPI_EMISC);
    *self = threads.items[--threads.len];
    own.generation = 0;
    return PAPI_OK;
}

int PAPI_thread_init(unsigned long (*id_fn)(void))
{
    TRY(library_check());
    TRY(library_use(PAPI_THREAD_LEVEL_INITED));
    LOCKED;
    thread_id = id_fn;
    TRY(PAPI_register_thread());
    find_self()->id = id_fn ? id_fn() : (unsigned long)getpid();
    return PAPI_OK;
}

unsigned long PAPI_thread_id(void)
{
    return thread_id ? thread_id() : (unsigned long)fail(PAPI_EMISC);
}

/* With no array it counts the threads. */
static int list(int tag, PAPI_all_thr_spec_t *all)
{
    bool counts = !all->id && !all->data;
    if (!counts && all->num <= 0)
        return fail(PAPI_EINVAL);
    LOCKED;
    all->num = (int)(counts ? threads.len : min_u64(threads.len, (size_t)all->num));
    for (int i = 0; i < all->num; i++) {
        if (all->id)
            all->id[i] = threads.items[i].id;
        if (all->data)
            all->data[i] = threads.items[i].pointers[tag];
    }
    return PAPI_OK;
}

int PAPI_list_threads(unsigned long *tids, int *number)
{
    if (!number)
        return fail(PAPI_EINVAL);
    PAPI_all_thr_spec_t all = {.num = *number};
    all.id = tids;
    TRY(list(0, &all));
    *number = all.num;
    return PAPI_OK;
}

int PAPI_get_thr_specific(int tag, void **ptr)
{
    TRY(library_check());
    int slot = tag & ~PAPI_TLS_ALL_THREADS;
    if (slot < 0 || slot >= PAPI_NUM_TLS || !ptr)
        return fail(PAPI_EINVAL);
    if (tag & PAPI_TLS_ALL_THREADS)
        return list(slot, (PAPI_all_thr_spec_t *)ptr);
    *ptr = own.generation == generation ? own.pointers[slot] : NULL;
    return PAPI_OK;
}

int PAPI_set_thr_specific(int tag, void *ptr)
{
    if (tag < 0 || tag >= PAPI_NUM_TLS)
        return fail(PAPI_EINVAL);
    LOCKED;
    TRY(PAPI_register_thread());
    find_self()->pointers[tag] = own.pointers[tag] = ptr;
    return PAPI_OK;
}

int PAPI_lock(int which)
{
    if (which < 0 || which >= PAPI_NUM_LOCK)
        return fail(PAPI_EINVAL);
    return pthread_mutex_lock(&user_locks[which]) ? fail(PAPI_ESYS) : PAPI_OK;
}

int PAPI_unlock(int which)
{
    if (which < 0 || which >= PAPI_NUM_LOCK)
        return fail(PAPI_EINVAL);
    return pthread_mutex_unlock(&user_locks[which]) ? fail(PAPI_ESYS) : PAPI_OK;
}
