/* From a file's records to a profile. */
#include <inttypes.h>
#include <libiberty/demangle.h>

#include "base/cursor.h"
#include "event/builtin.h"
#include "perfdata/sideband.h"
#include "profile/profile.h"

/* A place in an image, or with no image a text: a thread's name or a mark. */
struct frame {
    const struct image *image;
    union {
        uint64_t at;
        const char *text;
    };
};

struct loader {
    struct profile *profile;
    struct reader reader;
    struct image_table images;
    struct process_table processes;
    VEC(struct frame) frames;
    struct map frame_index, text_index, function_index;
    struct stack_table stacks; /* by frame */
    bool has_sections;
};

static int intern_place(struct loader *l, const struct image *image, uint64_t at, uint32_t *frame)
{
    uint64_t key = hash_word(at) + image->index;
    for (; (*frame = map_get(&l->frame_index, key)) != MAP_NONE; key++)
        if (l->frames.items[*frame].image == image && l->frames.items[*frame].at == at)
            return 0;
    *frame = (uint32_t)l->frames.len;
    TRY(vec_push(&l->frames, (struct frame){image, {.at = at}}));
    return map_put(&l->frame_index, key, *frame);
}

static int push_text(struct loader *l, const char *text, uint32_t *node)
{
    uint64_t key = hash_bytes(HASH_START, text, strlen(text));
    uint32_t frame;
    while ((frame = map_get(&l->text_index, key)) != MAP_NONE &&
           !streq(l->frames.items[frame].text, text))
        key++;
    if (frame == MAP_NONE) {
        frame = (uint32_t)l->frames.len;
        TRY(vec_push(&l->frames,
                     (struct frame){NULL, {.text = arena_strdup(&l->profile->arena, text)}}));
        TRY(map_put(&l->text_index, key, frame));
    }
    return stack_intern(&l->stacks, *node, frame, node);
}

static int push_address(struct loader *l, const struct process *process, uint64_t addr,
                        bool in_kernel, uint32_t *node)
{
    const struct mapping *mapping = in_kernel ? NULL : process_find(process, addr);
    const struct image *image = in_kernel ? image_kernel(&l->images)
                                : mapping ? mapping->image
                                          : NULL;
    if (!image)
        return push_text(l, "[unknown]", node);
    uint32_t frame;
    TRY(intern_place(l, image, mapping ? mapping_offset(mapping, addr) : addr, &frame));
    return stack_intern(&l->stacks, *node, frame, node);
}

/* The chain is innermost first, in runs that each follow a marker of their context. */
static int push_chain(struct loader *l, const struct process *process, const struct sample *sample,
                      uint32_t *node)
{
    for (size_t end = sample->chain_len; end;) {
        size_t start = end;
        while (start && sample->chain[start - 1] < (uint64_t)PERF_CONTEXT_MAX)
            start--;
        bool in_kernel = start && sample->chain[start - 1] == (uint64_t)PERF_CONTEXT_KERNEL;
        while (end > start)
            TRY(push_address(l, process, sample->chain[--end], in_kernel, node));
        end -= end > 0;
    }
    return 0;
}

static int sync_events(struct loader *l)
{
    while (l->profile->events.len < l->reader.events.len)
        TRY(vec_push(&l->profile->events, (struct event_total){0}));
    return 0;
}

static int take_sample(struct loader *l, const struct perf_event_header *record)
{
    const struct file_event *event = reader_event_of(&l->reader, record);
    struct sample sample;
    if (!event || sample_decode(record, &event->attr.f, &sample) < 0)
        return -EBADMSG;
    const struct thread *thread = thread_get(&l->processes, (pid_t)sample.pid, (pid_t)sample.tid);
    if (!thread)
        return -ENOMEM;
    enum stack_quality quality =
        l->has_sections ? record->misc >> MISC_QUALITY_SHIFT & 3 : STACK_UNCHECKED;
    uint32_t node = NO_NODE;
    TRY(push_text(l, thread->comm, &node));
    if (quality == STACK_CUT)
        TRY(push_text(l, "[cut]", &node));
    uint32_t base = node;
    TRY(push_chain(l, thread->process, &sample, &node));
    if (event->role > ROLE_ON_CPU)
        TRY(push_text(l, event->role == ROLE_WAITING ? "[waiting]" : "[preempted]", &node));
    if (node == base)
        TRY(push_address(l, thread->process, sample.ip,
                         (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL,
                         &node));

    TRY(sync_events(l));
    uint32_t index = (uint32_t)(event - l->reader.events.items);
    l->profile->events.items[index].samples++;
    l->profile->events.items[index].period += sample.period;
    l->profile->qualities[quality]++;
    return stack_add(&l->stacks, (struct weight){index, node, 1, sample.period});
}

static const char *take_string(struct loader *l, struct cursor *cursor)
{
    size_t len = strnlen(cursor->at, cursor->left);
    const char *text = cursor_take(cursor, len + 1);
    return text ? arena_strndup(&l->profile->arena, text, len) : "";
}

static int take_names(struct loader *l, struct cursor *cursor)
{
    enum {
        SHORTEST_ENTRY = 21
    }; /* anything shorter is the record's padding */
    if (!image_kernel(&l->images))
        return -ENOMEM;
    while (cursor->left >= SHORTEST_ENTRY) {
        struct image *image = image_by_key(&l->images, cursor_u64(cursor));
        struct symbol symbol = {.start = cursor_u64(cursor)};
        symbol.size = cursor_u32(cursor);
        symbol.name = take_string(l, cursor);
        if (image && !cursor->failed)
            TRY(vec_push(&image->names.symbols, symbol));
    }
    return 0;
}

static int take_update(struct loader *l, struct cursor *cursor)
{
    uint64_t type = cursor_u64(cursor);
    struct file_event *event = reader_event_by_id(&l->reader, cursor_u64(cursor));
    if (event && type == UPDATE_NAME)
        event->name = take_string(l, cursor);
    if (!event || type != UPDATE_TALLY)
        return 0;
    struct section_header section;
    cursor_copy(cursor, &section, sizeof section);
    l->has_sections = true;
    if (section.version != SECTION_VERSION)
        notes_add(&l->profile->notes,
                  "a newer tally made this recording, and parts of it are passed over");
    else if (section.kind == SECTION_ROLE)
        event->role = (enum event_role)min_u64(cursor_u32(cursor), ROLE_PREEMPTED);
    else if (section.kind == SECTION_NOTE)
        notes_add(&l->profile->notes, "%s", take_string(l, cursor));
    else if (section.kind == SECTION_NAMES)
        return take_names(l, cursor);
    return 0;
}

static int take_record(struct loader *l, const struct perf_event_header *record)
{
    struct cursor cursor = {(const char *)(record + 1), record->size - sizeof *record, false};
    struct sideband change;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        return take_sample(l, record);
    case PERF_RECORD_LOST:
        cursor_u64(&cursor);
        l->profile->lost += cursor_u64(&cursor);
        return 0;
    case PERF_RECORD_THROTTLE:
        l->profile->throttled++;
        return 0;
    case RECORD_EVENT_UPDATE:
        return take_update(l, &cursor);
    default: {
        int rc = sideband_decode(record, &change);
        return rc > 0 ? sideband_apply(&change, &l->processes, &l->images) : rc;
    }
    }
}

static struct function function_of(struct loader *l, struct frame frame)
{
    struct arena *arena = &l->profile->arena;
    if (!frame.image)
        return (struct function){frame.text, ""};
    const struct symbol *symbol = symtab_find(&frame.image->names, frame.at);
    struct function function = {symbol ? symbol->name : "", image_name(frame.image),
                                frame.image->kind == IMAGE_KERNEL};
    /* Without its arguments, as people write it. */
    char *plain = function.name[0] == '_' ? cplus_demangle(function.name, DMGL_AUTO) : NULL;
    if (plain)
        function.name = arena_strdup(arena, plain);
    free(plain);
    if (!*function.name)
        function.name =
            arena_printf(arena, "%s+0x%" PRIx64, function.file, symbol ? symbol->start : frame.at);
    return function;
}

static int intern_function(struct loader *l, struct function function, uint32_t *index)
{
    struct profile *profile = l->profile;
    uint64_t key = hash_bytes(hash_bytes(HASH_START, function.name, strlen(function.name)),
                              function.file, strlen(function.file));
    for (; (*index = map_get(&l->function_index, key)) != MAP_NONE; key++)
        if (streq(profile->functions.items[*index].name, function.name) &&
            streq(profile->functions.items[*index].file, function.file))
            return 0;
    *index = (uint32_t)profile->functions.len;
    function.file = arena_strdup(&profile->arena, function.file);
    TRY(vec_push(&profile->functions, function));
    return map_put(&l->function_index, key, *index);
}

/* Names each distinct frame once, and merges the stacks that differ only within functions. */
static int name_stacks(struct loader *l)
{
    vec_each(image, &l->images.images)
        symtab_sort(&(*image)->names);
    uint32_t *functions = arena_new(&l->images.arena, uint32_t, l->frames.len);
    uint32_t *nodes = arena_new(&l->images.arena, uint32_t, l->stacks.nodes.len);
    if (!functions || !nodes)
        return -ENOMEM;
    for (size_t i = 0; i < l->frames.len; i++)
        TRY(intern_function(l, function_of(l, l->frames.items[i]), &functions[i]));
    for (size_t i = 0; i < l->stacks.nodes.len; i++) {
        struct node node = l->stacks.nodes.items[i];
        TRY(stack_intern(&l->profile->stacks, node.parent == NO_NODE ? NO_NODE : nodes[node.parent],
                         functions[node.frame], &nodes[i]));
    }
    vec_each(weight, &l->stacks.weights)
        TRY(stack_add(&l->profile->stacks, (struct weight){weight->event, nodes[weight->node],
                                                           weight->samples, weight->period}));
    return 0;
}

static int describe_events(struct loader *l)
{
    TRY(sync_events(l));
    for (size_t i = 0; i < l->reader.events.len; i++) {
        const struct file_event *event = &l->reader.events.items[i];
        struct event_total *total = &l->profile->events.items[i];
        struct builtin builtin;
        total->name = event->name;
        for (size_t j = 0; !total->name && builtin_at(j, &builtin); j++)
            if (builtin.source == SOURCE_PERF && builtin.type == event->attr.f.type &&
                builtin.config == event->attr.f.config)
                total->name = arena_strdup(&l->profile->arena, builtin.name);
        if (!total->name)
            total->name = arena_printf(&l->profile->arena, "type %u, config %#llx",
                                       event->attr.f.type, event->attr.f.config);
        total->role = event->role;
        total->is_time = event->role || perf_is_software(&event->attr, PERF_COUNT_SW_CPU_CLOCK) ||
                         perf_is_software(&event->attr, PERF_COUNT_SW_TASK_CLOCK);
    }
    return 0;
}

static int load(struct loader *l, const char *path, struct tally_error *err)
{
    struct profile *profile = l->profile;
    TRY(reader_open(&l->reader, path, err));
    uint64_t malformed = 0;
    const struct perf_event_header *record;
    for (int more; (more = reader_next(&l->reader, &record, err));) {
        TRY(more);
        int rc = take_record(l, record);
        if (rc == -ENOMEM)
            return error_oom(err);
        malformed += rc < 0;
    }
    if (l->reader.damage)
        profile->damage =
            arena_printf(&profile->arena, "%s is incomplete: %s; it is read as far as it goes",
                         l->reader.name, l->reader.damage);
    if (malformed)
        notes_add(&profile->notes, "%" PRIu64 " malformed record%s passed over", malformed,
                  malformed == 1 ? " is" : "s are");
    if (!l->has_sections && l->frames.len)
        notes_add(
            &profile->notes,
            "tally did not make this recording, so it holds no names: code is shown by file and "
            "offset, and copies of stacks are not unwound");
    return describe_events(l) < 0 || name_stacks(l) < 0 || profile->arena.failed ? error_oom(err)
                                                                                 : 0;
}

int profile_read(struct profile *profile, const char *path, struct tally_error *err)
{
    struct loader l = {.profile = profile};
    int rc = load(&l, path, err);
    reader_close(&l.reader);
    image_table_fini(&l.images);
    process_table_fini(&l.processes);
    vec_fini(&l.frames);
    map_fini(&l.frame_index);
    map_fini(&l.text_index);
    map_fini(&l.function_index);
    stack_table_fini(&l.stacks);
    return rc;
}
