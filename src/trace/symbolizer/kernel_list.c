#include "trace/symbolizer/kernel_list.h"

#include "base/error.h"
#include "sys/foreign.h"

enum {
    LEAST_BATCH = 4096 /* symbols, since each batch ends with a pass over the table */
};

static int wait_for_thread(struct kernel_list *list)
{
    if (list->is_busy)
        pthread_join(list->thread, NULL);
    list->is_busy = false;
    return list->thread_rc;
}

void kernel_list_close(struct kernel_list *list)
{
    wait_for_thread(list);
    kallsyms_close(&list->source);
    arena_fini(&list->arena);
    vec_fini(&list->own.symbols);
    vec_fini(&list->others.symbols);
    *list = (struct kernel_list){0};
}

static int take_line(struct kernel_list *list, const struct kallsyms_line *line)
{
    if (line->name[0] == '_' && line->name[1] == 'e' &&
        (streq(line->name, "_etext") || streq(line->name, "_edata")))
        list->ends[line->name[2] == 'd'] = line->addr;
    if (!line->is_code || !line->addr || line->name[0] == '$')
        return 0;
    struct symtab *table = line->module ? &list->others : &list->own;
    /* Of several names for one address, perf shows the last. */
    struct symbol *last = table->symbols.len ? vec_last(&table->symbols) : NULL;
    /* A function follows its padding, which has the same name. */
    const char *name =
        last && streq(last->name, line->name) ? last->name : arena_strdup(&list->arena, line->name);
    table->symbols.len -= last && last->start == line->addr;
    return vec_push(&table->symbols,
                    (struct symbol){line->addr, name, 0, (uint32_t)table->symbols.len});
}

bool kernel_list_open(struct kernel_list *list, const char *path, const char *anchor, int *failure)
{
    struct stat info;
    *list = (struct kernel_list){0};
    kallsyms_use(&list->source, open_regular(path, &info), &list->arena);
    int rc = 0;
    for (struct kallsyms_line line; rc == 0 && kallsyms_next(&list->source, &line);) {
        rc = take_line(list, &line);
        if (streq(line.name, anchor)) {
            list->anchor_addr = line.addr;
            break;
        }
    }
    error_keep_file_failure(failure, rc < 0 || list->arena.failed ? ENOMEM : list->source.failure);
    if (!list->anchor_addr)
        kernel_list_close(list);
    return list->anchor_addr;
}

static bool reaches(const struct kernel_list *list, uint64_t addr)
{
    return list->own.symbols.len && vec_last(&list->own.symbols)->start > addr;
}

static int read_to(struct kernel_list *list, uint64_t addr)
{
    if (!list->source.file || (list->is_sorted && reaches(list, addr)))
        return 0;
    size_t enough = list->own.symbols.len + LEAST_BATCH;
    for (struct kallsyms_line line; list->own.symbols.len < enough || !reaches(list, addr);) {
        if (!kallsyms_next(&list->source, &line)) {
            kallsyms_close(&list->source);
            symtab_sort(&list->others);
            break;
        }
        TRY(take_line(list, &line));
    }
    symtab_sort(&list->own);
    list->is_sorted = true;
    return list->arena.failed ? -ENOMEM : -list->source.failure;
}

static void *read_all(void *context)
{
    struct kernel_list *list = context;
    list->thread_rc = read_to(list, UINT64_MAX);
    return NULL;
}

void kernel_list_read_ahead(struct kernel_list *list)
{
    list->is_busy = pthread_create(&list->thread, NULL, read_all, list) == 0;
}

bool kernel_list_is_busy(struct kernel_list *list)
{
    list->is_busy = list->is_busy && pthread_tryjoin_np(list->thread, NULL) != 0;
    return list->is_busy;
}

int kernel_list_reach(struct kernel_list *list, uint64_t addr)
{
    TRY(wait_for_thread(list));
    return read_to(list, addr);
}
