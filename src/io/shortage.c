#include "io/shortage.h"

static int latest; /* an errno */
static __thread bool is_fatal;
static __thread struct ration {
    bool is_on;
    int64_t left;
} ration;

void shortage_say_out_of_memory(void)
{
    static char line[] = "tally: out of memory\n";
    buf_write(&(struct buf){line, sizeof line - 1}, STDERR_FILENO);
}

void shortage_make_fatal(bool fatal)
{
    is_fatal = fatal;
}

void shortage_begin_ration(int64_t bytes)
{
    ration = (struct ration){true, bytes};
}

int64_t shortage_end_ration(void)
{
    ration.is_on = false;
    return ration.left;
}

bool shortage_may_allocate(size_t bytes)
{
    if (LIKELY(!ration.is_on))
        return true;
    ration.left =
        ration.left < 0 || bytes > (uint64_t)ration.left ? -1 : ration.left - (int64_t)bytes;
    return ration.left >= 0;
}

void shortage_note(int code)
{
    if (is_fatal && code == ENOMEM) {
        shortage_say_out_of_memory();
        _exit(EXIT_TALLY_FAILED);
    }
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
