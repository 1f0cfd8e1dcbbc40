/* Finds the allocator that the program would have used. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <sys/auxv.h>

#include "trace/preload/preload.h"

#pragma weak dladdr1 /* musl lacks it */

struct next_functions next;

static struct preload_code object_at(uintptr_t base)
{
    const ElfW(Ehdr) *header = (const void *)base;
    struct preload_code range = {base, 0};
    for (size_t i = 0; header && i < header->e_phnum; i++) {
        const ElfW(Phdr) *segment = (const ElfW(Phdr) *)(base + header->e_phoff) + i;
        if (segment->p_type == PT_LOAD)
            range.size = segment->p_vaddr + segment->p_memsz;
    }
    return range;
}

static uintptr_t base_of(const void *address)
{
    Dl_info info;
    return address && dladdr(address, &info) ? (uintptr_t)info.dli_fbase : 0;
}

bool program_defines(const char *name)
{
    void *first = dlsym(RTLD_DEFAULT, name);
    if (!first || base_of(first) == base_of(&next))
        return false;
    /* A program that is not PIE and takes a function's address has a stub by that name. */
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    return !dladdr1 || !dladdr1(first, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
           symbol->st_shndx != SHN_UNDEF;
}

#define FIND(name) (next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name))

/* Starting a thread allocates, so the first call comes while there is only one. */
bool next_find(void)
{
    static bool has_begun;
    if (__atomic_exchange_n(&has_begun, true, __ATOMIC_SEQ_CST))
        return false;
    int saved = errno;
    FIND(free);
    FIND(malloc);
    FIND(calloc);
    FIND(realloc);
    FIND(memalign);
    FIND(aligned_alloc);
    FIND(posix_memalign);
    FIND(valloc);
    FIND(pvalloc);
    FIND(mmap);
    FIND(munmap);
    FIND(mremap);
    next.allocator = object_at(base_of((void *)next.malloc));
    next.loader = object_at(getauxval(AT_BASE));
    next.has_own_malloc = program_defines("malloc");
    STORE(next.is_ready, true);
    errno = saved;
    return true;
}

__attribute__((constructor)) static void begin(void)
{
    int saved = errno;
    next_find();
    operators_find();
    channel_get();
    errno = saved;
}
