/*
 * C++'s operators. An allocator such as jemalloc has its own, which never reach malloc(). An
 * exception may pass through any of these functions, so none has anything to undo.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "trace/preload/preload.h"

/* The mangled name, and whether the second argument is an alignment. */
#define EACH_NEW(X)                             \
    X(_Znwm, false)                             \
    X(_Znam, false)                             \
    X(_ZnwmRKSt9nothrow_t, false)               \
    X(_ZnamRKSt9nothrow_t, false)               \
    X(_ZnwmSt11align_val_t, true)               \
    X(_ZnamSt11align_val_t, true)               \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t, true) \
    X(_ZnamSt11align_val_tRKSt9nothrow_t, true)

#define EACH_DELETE(X)                           \
    X(_ZdlPv, false)                             \
    X(_ZdaPv, false)                             \
    X(_ZdlPvm, false)                            \
    X(_ZdaPvm, false)                            \
    X(_ZdlPvRKSt9nothrow_t, false)               \
    X(_ZdaPvRKSt9nothrow_t, false)               \
    X(_ZdlPvSt11align_val_t, true)               \
    X(_ZdaPvSt11align_val_t, true)               \
    X(_ZdlPvmSt11align_val_t, true)              \
    X(_ZdaPvmSt11align_val_t, true)              \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t, true) \
    X(_ZdaPvSt11align_val_tRKSt9nothrow_t, true)

#define AS_INDEX(name, is_aligned) INDEX##name,
#define AS_NAME(name, is_aligned) #name,

enum {
    EACH_NEW(AS_INDEX) EACH_DELETE(AS_INDEX) OPERATORS
};

/* Every operator takes at most three words, so one type serves to pass them on. */
typedef void *operator_function(uintptr_t, uintptr_t, uintptr_t);

static const char *const names[OPERATORS] = {EACH_NEW(AS_NAME) EACH_DELETE(AS_NAME)};
static operator_function *operators[OPERATORS];
static bool are_standard; /* they would only call malloc(), so their caller can be the leaf */
static bool are_found;

static bool is_standard(void *function)
{
    Dl_info info;
    return dladdr(function, &info) &&
           (strstr(info.dli_fname, "libstdc++") || strstr(info.dli_fname, "libc++"));
}

void operators_find(void)
{
    if (LOAD(are_found) || !next_is_ready())
        return;
    int saved = errno;
    bool was_inside = this_thread.is_inside;
    this_thread.is_inside = true;
    bool standard = !next.has_own_malloc;
    bool has_missed = false;
    for (size_t i = 0; i < OPERATORS; i++) {
        void *found = dlsym(RTLD_NEXT, names[i]);
        operators[i] = (operator_function *)found;
        has_missed |= !found;
        standard = standard && (!found || is_standard(found)) && !program_defines(names[i]);
    }
    while (has_missed && dlerror()) /* the program must not find this library's error */
        continue;
    are_standard = standard;
    this_thread.is_inside = was_inside;
    errno = saved;
    STORE(are_found, true);
}

/* A C program may load C++ later, out of this library's sight. Only that runtime can throw. */
static operator_function *find_late(size_t index)
{
    static const char *const runtimes[] = {"libstdc++.so.6", "libc++.so.1"};
    for (size_t i = 0; i < sizeof runtimes / sizeof *runtimes; i++) {
        void *runtime = dlopen(runtimes[i], RTLD_LAZY | RTLD_NOLOAD);
        void *found = runtime ? dlsym(runtime, names[index]) : NULL;
        if (found)
            return (operator_function *)found;
    }
    return NULL;
}

INLINE void *new_block(size_t index, bool is_aligned, uintptr_t size, uintptr_t second,
                       uintptr_t third, uintptr_t caller)
{
    if (RARELY(!LOAD(are_found)))
        operators_find();
    operator_function *function = operators[index];
    void *block = NULL;
    if (are_standard)
        block = allocate_for(size, is_aligned ? second : 0, caller);
    else if (!function)
        block = is_aligned ? aligned_alloc(second, size ?: 1) : malloc(size ?: 1);
    if (block)
        return block;
    function = function ?: find_late(index);
    if (!function && !strstr(names[index], "nothrow"))
        abort();
    if (!function)
        return NULL;
    if (!range_has(next.allocator, (uintptr_t)function))
        return function(size, second, third);
    struct preload_thread before = this_thread;
    block = function(size, second, third);
    /* If these have changed, it has called malloc() or the like, which has counted the block. */
    if (before.left == this_thread.left && before.draws == this_thread.draws)
        block_count(block, size, caller);
    return block;
}

INLINE void delete_block(size_t index, void *block, uintptr_t second, uintptr_t third)
{
    if (RARELY(!LOAD(are_found)))
        operators_find();
    operator_function *function = operators[index];
    if (range_has(next.allocator, (uintptr_t)function))
        block_forget(block);
    if (function)
        function((uintptr_t)block, second, third);
    else
        free(block);
}

#define DEFINE_NEW(name, is_aligned)                                            \
    EXPORT void *name(uintptr_t size, uintptr_t second, uintptr_t third)        \
    {                                                                           \
        return new_block(INDEX##name, is_aligned, size, second, third, CALLER); \
    }

#define DEFINE_DELETE(name, is_aligned)                              \
    EXPORT void name(void *block, uintptr_t second, uintptr_t third) \
    {                                                                \
        delete_block(INDEX##name, block, second, third);             \
    }

EACH_NEW(DEFINE_NEW)
EACH_DELETE(DEFINE_DELETE)
