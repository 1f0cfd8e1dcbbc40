#include "shortage/shortage.h"

static int latest; /* an errno */

void shortage_note(int code)
{
    if (!shortage_is_of_memory())
        __atomic_store_n(&latest, code, __ATOMIC_RELAXED);
}

int shortage_check(struct tally_error *err)
{
    int code = __atomic_load_n(&latest, __ATOMIC_RELAXED);
    if (!code)
        return 0;
    return error_set_hint(err, code, code == EMFILE ? "raise the limit with 'ulimit -n'" : "",
                          "%s, so any results may be incomplete",
                          code == ENOMEM ? "out of memory"
                          : code == EIO  ? "a file gave an input/output error"
                                         : "too many open files");
}

bool shortage_is_of_memory(void)
{
    return __atomic_load_n(&latest, __ATOMIC_RELAXED) == ENOMEM;
}

void shortage_forget(void)
{
    __atomic_store_n(&latest, 0, __ATOMIC_RELAXED);
}

void shortage_protect(struct sink *sink)
{
    if (sink->stale && !sink->failure)
        sink->failure = -shortage_check(NULL);
}
