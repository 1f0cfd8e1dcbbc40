/* The names of generated code in tally's recordings, by process instance and time. */
#include "symbols/image/code_history.h"
#include "trace/perfdata/format.h"
#include "trace/symbolizer/internal.h"

struct stored_instance {
    struct code_history history;
};

static uint64_t instance_key(uint32_t pid, uint64_t born)
{
    return hash_word(born) + pid;
}

void jit_stored_fini(struct symbolizer *symbolizer)
{
    vec_each(instance, &symbolizer->instances)
        code_history_fini(&instance->history);
    vec_fini(&symbolizer->instances);
    map_fini(&symbolizer->instance_by_key);
}

static int take_entries(struct symbolizer *symbolizer, struct cursor payload)
{
    enum {
        SHORTEST_ENTRY = 37 /* anything shorter is the record's padding */
    };
    while (payload.left >= SHORTEST_ENTRY) {
        uint32_t pid = cursor_u32(&payload);
        uint64_t key = instance_key(pid, cursor_u64(&payload));
        struct code_load load = {.since = cursor_u64(&payload)};
        load.order = cursor_u32(&payload);
        load.start = cursor_u64(&payload);
        load.size = cursor_u32(&payload);
        const char *name = cursor_text(&payload);
        if (payload.failed)
            break;
        load.name = *name ? arena_strdup(&symbolizer->arena, name) : NULL;
        symbolizer->saw_python_names |= after_prefix(name, "py::") != NULL;
        uint32_t index = map_get(&symbolizer->instance_by_key, key);
        if (index == MAP_NONE) {
            index = (uint32_t)symbolizer->instances.len;
            TRY(vec_push(&symbolizer->instances, (struct stored_instance){0}));
            TRY(map_put(&symbolizer->instance_by_key, key, index));
        }
        TRY(code_history_add(&symbolizer->instances.items[index].history, load));
        struct process *process = process_by_pid(symbolizer->processes, (pid_t)pid);
        if (process)
            process->names_change = 1;
    }
    return 0;
}

static int take_if_section(struct symbolizer *symbolizer, const struct perfdata_reader *reader,
                           const struct perf_event_header *record, void *context)
{
    struct cursor body = record_body(record);
    struct section_header section;
    return record->type == RECORD_EVENT_UPDATE && section_open(&body, &section) &&
                   section.kind == SECTION_JIT_NAMES && section.version == SECTION_VERSION
               ? take_entries(symbolizer, body)
               : 0;
}

int symbolizer_take_jit_section(struct symbolizer *symbolizer, struct cursor payload)
{
    if (!symbolizer->reader->size)
        return take_entries(symbolizer, payload);
    /* A runtime may tell of new code at an address long after the samples that fell in it. */
    bool is_first = !symbolizer->jit_read_ahead;
    symbolizer->jit_read_ahead = true;
    return is_first ? symbolizer_scan(symbolizer, take_if_section, NULL) : 0;
}

struct code_history *jit_stored_history(struct symbolizer *symbolizer, const struct image *image)
{
    uint32_t index =
        map_get(&symbolizer->instance_by_key, instance_key((uint32_t)image->pid, image->born));
    return index == MAP_NONE ? NULL : &symbolizer->instances.items[index].history;
}
