/* Puts the sections of a --wall recording into the timeline. */
#include "model/timeline/reader.h"

int timeline_find_object(struct timeline_reader *r, pid_t pid, uint64_t address, uint32_t *object)
{
    string_vec *objects = &r->timeline->objects;
    *object = map_get(&r->objects, object_key(pid, address));
    if (*object != MAP_NONE)
        return 0;
    *object = (uint32_t)objects->len;
    return vec_push(objects, NULL) ?: map_put(&r->objects, object_key(pid, address), *object);
}

static int take_object(struct timeline_reader *r, struct cursor payload)
{
    struct object_section header;
    cursor_copy(&payload, &header, sizeof header);
    const char *name = cursor_text(&payload);
    if (payload.failed)
        return 0;
    uint32_t object;
    TRY(timeline_find_object(r, (pid_t)header.pid, header.address, &object));
    r->timeline->objects.items[object] = arena_strdup(&r->timeline->profile.arena, name);
    return 0;
}

static int take_arguments(struct timeline_reader *r, struct cursor payload)
{
    struct arguments_section header;
    cursor_copy(&payload, &header, sizeof header);
    const char *bytes = cursor_take(&payload, header.size);
    if (payload.failed || !header.size)
        return 0;
    char *copy = arena_new(&r->timeline->profile.arena, char, header.size + 1UL);
    if (!copy)
        return -ENOMEM;
    return vec_push(&r->arguments,
                    (struct recorded_arguments){header, memcpy(copy, bytes, header.size)});
}

static int take_gap(struct timeline_reader *r, struct cursor payload)
{
    struct gap_section gap;
    cursor_copy(&payload, &gap, sizeof gap);
    if (payload.failed || gap.end <= gap.start)
        return 0;
    r->has_losses |= gap.is_loss;
    return vec_push(&r->timeline->gaps, (struct gap){gap.start, gap.end});
}

int timeline_take_section(struct timeline_reader *r, struct replayed_section section)
{
    switch (section.kind) {
    case SECTION_WALL:
        cursor_copy(&section.payload, &r->wall, sizeof r->wall);
        r->has_wall_section = r->has_spans = true;
        return 0;
    case SECTION_GAP:
        return take_gap(r, section.payload);
    case SECTION_ARGUMENTS:
        return take_arguments(r, section.payload);
    case SECTION_OBJECT:
        return take_object(r, section.payload);
    case SECTION_QUEUED:
        for (struct queued_reading reading; section.payload.left >= sizeof reading;) {
            cursor_copy(&section.payload, &reading, sizeof reading);
            TRY(vec_push(&r->readings, reading));
        }
        return 0;
    default:
        return 0;
    }
}

static int compare_arguments(const void *left, const void *right)
{
    const struct arguments_section *a = left;
    const struct arguments_section *b = right;
    return COMPARE(a->pid, b->pid) ?: COMPARE(a->time, b->time);
}

/* Those of the process's last program, if they were read. */
static const struct recorded_arguments *find_arguments(const struct timeline_reader *r,
                                                       const struct timeline_process *process)
{
    const struct recorded_arguments *all = r->arguments.items;
    for (size_t i = vec_count_up_to(&r->arguments, header.pid, (uint32_t)process->pid);
         i-- > 0 && all[i].header.pid == (uint32_t)process->pid;) {
        uint64_t time = all[i].header.time;
        if (time == process->exec_time &&
            (time || process->parent == TIMELINE_NONE || process->start <= r->timeline->start))
            return &all[i];
    }
    return NULL;
}

int timeline_apply_arguments(struct timeline_reader *r)
{
    struct timeline *timeline = r->timeline;
    vec_sort(&r->arguments, compare_arguments);
    vec_each(process, &timeline->processes) {
        const struct recorded_arguments *found = find_arguments(r, process);
        const struct timeline_process *parent =
            process->parent == TIMELINE_NONE ? NULL : &timeline->processes.items[process->parent];
        for (size_t at = 0; found && at < found->header.size; at += strlen(found->bytes + at) + 1)
            TRY(vec_push(&process->argv, found->bytes + at));
        /* A fork has its parent's, unless the parent has run another program since. */
        if (!found && !process->exec_time && parent && parent->has_argv &&
            parent->exec_time <= process->start && process->start > timeline->start)
            vec_each(word, &parent->argv)
                TRY(vec_push(&process->argv, *word));
        process->has_argv = process->argv.len;
        if (!process->has_argv)
            TRY(vec_push(&process->argv, timeline->threads.items[process->leader].comm));
    }
    return 0;
}
