/* The build IDs of a recording's binaries, as perf buildid-list prints them. */
#include "base/escape.h"
#include "symbols/image/debug_file.h"
#include "views/contents/contents.h"

struct id_listing {
    VEC(bool) is_hit; /* by the image's index */
    string_vec lines;
    struct arena arena;
};

static void id_listing_fini(struct id_listing *listing)
{
    vec_fini(&listing->is_hit);
    vec_fini(&listing->lines);
    arena_fini(&listing->arena);
}

static int mark_hits(struct id_listing *listing, struct replay *replay,
                     struct replayed_sample *sampled)
{
    /* The mappings of the kernel and its modules are recorded as those of process -1. */
    const struct process *kernel = process_by_pid(&replay->processes, -1);
    const struct stack_frame *frames;
    size_t depth = replay_chain(replay, sampled, &frames);
    for (const struct stack_frame *frame = frames; frame < frames + depth; frame++) {
        const struct process *process =
            frame->kind == FRAME_KERNEL ? kernel : sampled->thread->process;
        const struct mapping *mapping = process ? process_find(process, frame->addr) : NULL;
        if (!mapping)
            continue;
        bool *is_hit = vec_reach(&listing->is_hit, mapping->image->index);
        if (!is_hit)
            return -ENOMEM;
        *is_hit = true;
    }
    return 0;
}

static int add_line(struct id_listing *listing, const uint8_t *id, size_t size, const char *path)
{
    return vec_push(&listing->lines,
                    arena_printf(&listing->arena, "%-*s %s", 2 * BUILD_ID_BYTES,
                                 build_id_text(&(struct build_id_text){0}, id, size), path));
}

static int add_image(struct id_listing *listing, struct replay *replay, const struct image *image,
                     bool needs_id)
{
    uint8_t id[BUILD_ID_BYTES];
    size_t size = symbolizer_build_id(replay->symbolizer, image, id);
    bool is_binary =
        image->kind == IMAGE_FILE || image->kind == IMAGE_VDSO || image->kind == IMAGE_KERNEL;
    if (!size && (needs_id || !is_binary))
        return 0;
    return add_line(listing, id, size,
                    image->kind == IMAGE_KERNEL ? KERNEL_PATH : image->identity.path);
}

static int compare_by_path(const void *left, const void *right)
{
    const char *a = *(const char *const *)left;
    const char *b = *(const char *const *)right;
    return strcmp(a + 2 * (size_t)BUILD_ID_BYTES, b + 2 * (size_t)BUILD_ID_BYTES) ?: strcmp(a, b);
}

int contents_build_ids(struct replay *replay, bool only_hit, struct buf *out,
                       struct tally_error *err)
{
    GUARD(id_listing_fini) struct id_listing listing = {0};
    struct replayed_record record;
    for (int more; (more = replay_next(replay, &record, err));) {
        TRY(more);
        if (only_hit && mark_hits(&listing, replay, &record.at) < 0)
            return error_oom(err);
    }
    vec_each(image, &replay->images.images) {
        if (!*image)
            continue;
        uint32_t index = (*image)->index;
        bool is_hit = index < listing.is_hit.len && listing.is_hit.items[index];
        if ((is_hit || !only_hit) && add_image(&listing, replay, *image, !only_hit) < 0)
            return error_oom(err);
    }
    struct file_identity file;
    for (size_t i = 0; !only_hit && symbolizer_listed_file(replay->symbolizer, i, &file); i++)
        if (add_line(&listing, file.build_id, file.build_id_size, file.path) < 0)
            return error_oom(err);
    if (listing.arena.failed)
        return error_oom(err);
    vec_sort(&listing.lines, compare_by_path);
    vec_each(line, &listing.lines) {
        if (line > listing.lines.items && streq(line[-1], *line))
            continue;
        escape_terminal(out, *line);
        buf_putc(out, '\n');
    }
    return replay_check(replay, err);
}
