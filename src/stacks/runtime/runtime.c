#include "stacks/runtime/runtime.h"

#include "base/bounds.h"

bool runtime_keep(struct runtime_reader *reader, int rc)
{
    if (rc < 0)
        reader->failure = -rc;
    return rc >= 0;
}

uint32_t runtime_name_function(struct runtime_reader *reader, const char *name, const char *source,
                               uint32_t first_line)
{
    int number = runtime_functions_add(
        reader->functions,
        &(struct runtime_function){reader->runtime->id, name, source, first_line, reader->author});
    return runtime_keep(reader, number) ? (uint32_t)number : 0;
}

void runtime_add_frame(struct runtime_reader *reader, uint32_t function, uint32_t line, uint64_t sp)
{
    struct runtime_frame frame = {runtime_address(function, line), sp,
                                  reader->runtime->read_snapshot != NULL};
    if (!function)
        reader->is_missed = true;
    else if (reader->frames->len >= LIMIT_FRAMES)
        reader->is_cut = true;
    else
        runtime_keep(reader, vec_push(reader->frames, frame));
}

/* A signal's stack may lie anywhere, so the stack pointers need not rise. */
static size_t find_holder(const struct stack_frame *native, size_t from, size_t count, uint64_t sp)
{
    for (size_t i = from; i < count; i++)
        if (native[i].sp == sp || (native[i].sp < sp && i + 1 < count && sp < native[i + 1].sp))
            return i;
    return count;
}

size_t runtime_frames_merge(const runtime_frame_vec *frames, struct stack_frame *native,
                            size_t count, size_t most, bool *is_cut)
{
    size_t room = min_u64(frames->len, most - count);
    const struct stack_frame *old = memmove(native + room, native, count * sizeof *native);
    size_t taken = 0;
    size_t len = 0;
    for (size_t i = 0; i < room; i++) {
        const struct runtime_frame *frame = &frames->items[i];
        size_t holder = find_holder(old, taken, count, frame->sp);
        if (holder == count && !frame->is_whole)
            continue;
        while (taken < holder)
            native[len++] = old[taken++];
        native[len++] = (struct stack_frame){frame->addr, frame->sp};
    }
    *is_cut |= room < frames->len;
    while (taken < count && room == frames->len)
        native[len++] = old[taken++];
    return len;
}
