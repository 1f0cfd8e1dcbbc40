#include "trace/sources/existing.h"

#include <sys/mman.h>

#include "symbols/image/kallsyms.h"
#include "sys/file.h"

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static bool parse_mapping(char *line, struct sideband *change)
{
    char *at;
    change->start = strtoull(line, &at, 16);
    if (*at != '-')
        return false;
    change->size = strtoull(at + 1, &at, 16) - change->start;
    if (strlen(at) < 6)
        return false;
    change->is_data = at[3] != 'x';
    change->flags = at[4] == 's' ? MAP_SHARED : MAP_PRIVATE;
    change->protection = (at[1] == 'r' ? PROT_READ : 0) | (at[2] == 'w' ? PROT_WRITE : 0) |
                         (change->is_data ? 0 : PROT_EXEC);
    change->file_off = strtoull(at + 5, &at, 16);
    change->file.major = (uint32_t)strtoul(at, &at, 16);
    change->file.minor = (uint32_t)strtoul(at + (*at == ':'), &at, 16);
    change->file.inode = strtoull(at, &at, 10);
    at += strspn(at, " ");
    change->file.path = *at ? at : "//anon";
    return !streq(at, "[vsyscall]") && strlen(at) <= LIMIT_MAPPED_PATH;
}

/*
 * A program that has moved all its code to other memory still has its ELF header mapped just below.
 * A record of what was there before lets the recorder compare the two.
 */
static int visit_replaced(const struct sideband *below, const struct sideband *code,
                          sideband_visitor *visit, void *context)
{
    if (!below->is_data || !below->file.inode || below->file_off ||
        below->start + below->size != code->start || image_kind_of(code->file.path) != IMAGE_JIT)
        return 0;
    struct sideband replaced = *code;
    replaced.file = below->file;
    replaced.file_off = below->size;
    return visit(context, &replaced);
}

int existing_code(const struct sideband *below, const struct sideband *code,
                  sideband_visitor *visit, void *context)
{
    TRY(visit_replaced(below, code, visit, context));
    return visit(context, code);
}

int existing_mappings(pid_t pid, char *text, maps_line_visitor *visit, void *context)
{
    struct sideband below = {0};
    char *rest = NULL;
    for (char *line = strtok_r(text, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        struct sideband change = {PERF_RECORD_MMAP2, pid, pid};
        if (!parse_mapping(line, &change))
            continue;
        TRY(visit(context, &below, &change));
        below = change;
    }
    return 0;
}

struct mapping_visit {
    sideband_visitor *visit;
    void *context;
};

static int visit_mapping(void *context, const struct sideband *below,
                         const struct sideband *mapping)
{
    const struct mapping_visit *to = context;
    return mapping->is_data ? to->visit(to->context, mapping)
                            : existing_code(below, mapping, to->visit, to->context);
}

/* A task that has gone, or that this user may not inspect, simply has no records. */
static int existing_process(pid_t pid, sideband_visitor *visit, void *context)
{
    GUARD(pid_vec_fini) pid_vec tids = {0};
    TRY(error_if_shortage(NULL, proc_threads(pid, &tids)));
    vec_each(tid, &tids) {
        char comm[COMM_SIZE];
        TRY(proc_comm(*tid, comm));
        TRY(visit(context, &(struct sideband){PERF_RECORD_COMM, pid, *tid, .comm = comm}));
    }
    struct path path;
    GUARD(buf_fini) struct buf maps = {0};
    /* A thread that has exited shows no mappings, even if it was the first. */
    for (size_t i = 0; !maps.len && i < tids.len; i++)
        TRY(error_if_shortage(
            NULL,
            file_read_all(AT_FDCWD, path_printf(&path, "/proc/%d/maps", tids.items[i]), &maps)));
    return maps.len ? existing_mappings(pid, maps.data, visit_mapping,
                                        &(struct mapping_visit){visit, context})
                    : 0;
}

int existing_tasks(const struct target *target, sideband_visitor *visit, void *context)
{
    GUARD(pid_vec_fini) pid_vec pids = {0};
    if (target->kind == TARGET_CPUS)
        TRY(error_if_shortage(NULL, proc_processes(&pids)));
    for (size_t i = 0; i < target->id_count; i++) {
        struct proc_task task;
        int rc = proc_task(target->ids[i], &task);
        TRY(error_if_shortage(NULL, rc));
        if (rc == 0 && (!pids.len || *vec_last(&pids) != task.pid))
            TRY(vec_push(&pids, task.pid));
    }
    vec_each(pid, &pids)
        TRY(existing_process(*pid, visit, context));
    return 0;
}

int existing_kernel(sideband_visitor *visit, void *context)
{
    char symbol[8];
    struct path name;
    uint64_t start;
    TRY(kallsyms_text_start(&start, symbol));
    if (!start)
        return 0;
    /* perf relocates its kernel symbols by the address of the one that the name ends in. */
    struct sideband text = {PERF_RECORD_MMAP2,
                            -1,
                            0,
                            .start = start,
                            .size = UINT64_MAX - start,
                            .file_off = start,
                            .file.path = path_printf(&name, KERNEL_PATH "%s", symbol)};
    TRY(kernel_build_id(KERNEL_NOTES_PATH, text.file.build_id, &text.file.build_id_size));
    return visit(context, &text);
}
