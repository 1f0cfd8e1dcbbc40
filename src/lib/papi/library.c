/* Initialization, shutdown and forks. Initializing reads no file: each part loads on first use. */
#include "lib/papi/library.h"

#include <pthread.h>

#include "lib/papi/event_set.h"
#include "lib/papi/options.h"
#include "lib/papi/regions.h"
#include "lib/papi/threads.h"

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int level = PAPI_NOT_INITED;
static bool forked; /* since the last initialization */
static uint64_t threads_named;
static __thread uint64_t thread_name;

bool library_lock(void)
{
    return pthread_mutex_lock(&lock) == 0;
}

void library_unlock(const bool *locked)
{
    pthread_mutex_unlock(&lock);
}

uint64_t library_thread(void)
{
    if (!thread_name)
        thread_name = __atomic_add_fetch(&threads_named, 1, __ATOMIC_RELAXED);
    return thread_name;
}

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&lock);
}

/* The child's descriptors are the parent's events, which it must neither stop nor report. */
static void after_fork_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    thread_name = 0;
    forked = true;
    event_sets_disown();
    threads_disown();
    regions_disown();
}

static int initialize(void)
{
    static bool watches_forks;
    if (!watches_forks && pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child))
        return fail(PAPI_ENOMEM);
    watches_forks = true;
    forked = false;
    __atomic_or_fetch(&level, PAPI_LOW_LEVEL_INITED, __ATOMIC_RELEASE);
    return PAPI_OK;
}

int PAPI_library_init(int version)
{
    if (version != PAPI_VER_CURRENT)
        return fail_because(PAPI_EINVAL, "the program was built for PAPI %d.%d, and this is %d.%d",
                            PAPI_VERSION_MAJOR(version), PAPI_VERSION_MINOR(version),
                            PAPI_VERSION_MAJOR(PAPI_VERSION), PAPI_VERSION_MINOR(PAPI_VERSION));
    LOCKED;
    if (forked)
        PAPI_shutdown();
    TRY(initialize());
    return PAPI_VER_CURRENT;
}

int library_use(int more)
{
    LOCKED;
    if (!level)
        TRY(initialize());
    __atomic_or_fetch(&level, more, __ATOMIC_RELEASE);
    return PAPI_OK;
}

int PAPI_is_initialized(void)
{
    return __atomic_load_n(&level, __ATOMIC_ACQUIRE);
}

int library_check(void)
{
    return PAPI_is_initialized() ? PAPI_OK : fail(PAPI_ENOINIT);
}

/* Events keep their codes, and regions their results, which are reported at exit. */
void PAPI_shutdown(void)
{
    LOCKED;
    event_sets_destroy();
    threads_forget();
    options_reset();
    __atomic_store_n(&level, PAPI_NOT_INITED, __ATOMIC_RELEASE);
}
