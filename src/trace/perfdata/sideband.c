#include "trace/perfdata/sideband.h"

#include <sys/mman.h>

#include "base/bounds.h"
#include "base/text.h"
#include "lib/ring/sample.h"
#include "symbols/image/jit.h"

static void take_mapping(const struct perf_event_header *record, struct cursor *cursor,
                         struct sideband *change)
{
    struct file_identity *file = &change->file;
    change->start = cursor_u64(cursor);
    change->size = cursor_u64(cursor);
    change->file_off = cursor_u64(cursor);
    if (record->type == PERF_RECORD_MMAP2 && (record->misc & MISC_HAS_BUILD_ID)) {
        file->build_id_size = (uint8_t)min_u64(cursor_u32(cursor) & 0xff, BUILD_ID_BYTES);
        cursor_copy(cursor, file->build_id, sizeof file->build_id);
    } else if (record->type == PERF_RECORD_MMAP2) {
        file->major = cursor_u32(cursor);
        file->minor = cursor_u32(cursor);
        file->inode = cursor_u64(cursor);
        change->inode_generation = cursor_u64(cursor);
    }
    if (record->type == PERF_RECORD_MMAP2) {
        change->protection = cursor_u32(cursor);
        change->flags = cursor_u32(cursor);
    }
    file->path = cursor_text(cursor);
    cursor->failed |= strlen(file->path) > LIMIT_MAPPED_PATH;
    change->is_data = record->misc & PERF_RECORD_MISC_MMAP_DATA;
}

int sideband_decode(const struct perf_event_header *record, struct sideband *change)
{
    struct cursor cursor = record_body(record);
    *change = (struct sideband){.type = record->type, .pid = (pid_t)cursor_u32(&cursor)};
    switch (record->type) {
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        change->parent_pid = (pid_t)cursor_u32(&cursor);
        change->tid = (pid_t)cursor_u32(&cursor);
        change->parent_tid = (pid_t)cursor_u32(&cursor);
        break;
    case PERF_RECORD_COMM:
        change->tid = (pid_t)cursor_u32(&cursor);
        change->comm = cursor_text(&cursor);
        change->is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        change->tid = (pid_t)cursor_u32(&cursor);
        take_mapping(record, &cursor, change);
        break;
    default:
        return 0;
    }
    return cursor.failed ? -EBADMSG : 1;
}

bool sideband_maps_shared_memory(const struct sideband *change)
{
    const char *path = change->file.path;
    return (change->flags & MAP_TYPE) == MAP_SHARED && !change->file.build_id_size &&
           (text_glob("/* (deleted)", path) || after_prefix(path, "/dev/shm/")) &&
           !jit_is_dump(path);
}

int context_switch_decode(const struct perf_event_header *record, struct context_switch *change)
{
    if (record->type != PERF_RECORD_SWITCH && record->type != PERF_RECORD_SWITCH_CPU_WIDE)
        return 0;
    struct cursor cursor = record_body(record);
    bool is_out = record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    *change = (struct context_switch){is_out,
                                      is_out && record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
                                      record->type == PERF_RECORD_SWITCH_CPU_WIDE};
    if (change->is_cpu_wide) {
        change->other_pid = (pid_t)cursor_u32(&cursor);
        change->other_tid = (pid_t)cursor_u32(&cursor);
    }
    return cursor.failed ? -EBADMSG : 1;
}

int sideband_apply(const struct sideband *change, struct process_table *processes,
                   struct image_table *images)
{
    switch (change->type) {
    case PERF_RECORD_FORK:
        return process_fork(processes, change->pid, change->tid, change->parent_pid,
                            change->parent_tid);
    case PERF_RECORD_EXIT:
        return process_exit(processes, change->pid, change->tid);
    case PERF_RECORD_COMM:
        return process_name(processes, change->pid, change->tid, change->comm, change->is_exec);
    default: {
        if (change->is_data)
            return 0;
        struct image *image = image_get(
            images, sideband_maps_shared_memory(change) ? &anonymous_memory : &change->file,
            change->pid);
        if (!image)
            return -ENOMEM;
        return process_map(
            processes, change->pid,
            (struct mapping){change->start, change->start + change->size, change->file_off, image});
    }
    }
}
