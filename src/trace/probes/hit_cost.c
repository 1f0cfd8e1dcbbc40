#include "trace/probes/hit_cost.h"

#include <link.h>

#include "base/error.h"
#include "sys/clock.h"
#include "sys/file.h"
#include "sys/perf.h"

enum {
    ROUNDS = 16,
    HITS_PER_ROUND = 16,
};

static __attribute__((noinline)) void only_returns(void)
{
    __asm__ volatile("");
}

static int find_offset(struct dl_phdr_info *program, size_t size, void *file_off)
{
    (void)size;
    uint64_t elf_vaddr = (uintptr_t)only_returns - program->dlpi_addr;
    for (size_t i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && elf_vaddr - segment->p_vaddr < segment->p_filesz)
            *(uint64_t *)file_off = elf_vaddr - segment->p_vaddr + segment->p_offset;
    }
    return 1; /* the program comes first */
}

int probe_hit_cost(uint64_t *ns)
{
    *ns = 0;
    int64_t type = 0;
    uint64_t file_off = 0;
    dl_iterate_phdr(find_offset, &file_off);
    int rc = file_read_int(AT_FDCWD, "/sys/bus/event_source/devices/uprobe/type", &type);
    if (rc < 0 || !file_off)
        return error_if_shortage(NULL, rc);
    union perf_attr attr = perf_dummy();
    attr.f.type = (uint32_t)type;
    attr.f.config = attr.f.disabled = 0;
    attr.f.config1 = (uintptr_t) "/proc/self/exe";
    attr.f.config2 = file_off;
    GUARD(fd_close) int fd = perf_open(&attr, (struct perf_site){.cpu = -1}, -1);
    if (fd < 0)
        return error_if_shortage(NULL, fd);
    uint64_t least = UINT64_MAX;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = clock_now();
        for (int hit = 0; hit < HITS_PER_ROUND; hit++)
            only_returns();
        least = min_u64(least, clock_now() - start);
    }
    uint64_t hits = 0;
    if (read(fd, &hits, sizeof hits) == sizeof hits && hits)
        *ns = least / HITS_PER_ROUND;
    return 0;
}
