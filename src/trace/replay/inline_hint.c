#include "trace/replay/inline_hint.h"

#include "symbols/image/debug_file.h"
#include "symbols/image/demangle.h"

enum {
    LEAST_PICKS = 8, /* of one function, to say anything about it */
    TOP_ROWS = 3,
    LOOKUPS_PER_ROW = 16,
    UNPACKING_COST = 16, /* of a compressed byte, in plain bytes that could be read in that time */
};

int inline_hint_pick(struct inline_hint *hint, struct replay *replay,
                     const struct replayed_sample *sampled)
{
    if (replay->reader.events.items[sampled->event].role > ROLE_ON_CPU ||
        (hint->count && sampled->event != hint->event))
        return 0;
    if (hint->count == INLINE_PICKS) {
        hint->count /= 2;
        for (size_t i = 0; i < hint->count; i++)
            hint->picks[i] = hint->picks[2 * i];
        hint->gap = 2 * hint->gap + 1;
    }
    hint->event = sampled->event;
    hint->skips = hint->gap;
    struct code_location *pick = &hint->picks[hint->count++];
    *pick = (struct code_location){0};
    if (sampled->in_kernel)
        return 0;
    /* Where plumbing is folded, the row is that of its caller. */
    struct stack_frame leaf = replay_leaf(replay, sampled);
    return is_runtime_address(leaf.addr)
               ? 0
               : symbolizer_peek(replay->symbolizer, sampled->thread->process,
                                 frame_instruction(&leaf), pick);
}

/* The picks of one function. */
struct pick_run {
    const struct code_location *first;
    size_t count;
};

static int compare_functions(const struct code_location *a, const struct code_location *b)
{
    return COMPARE(a->image ? a->image->index + 1 : 0, b->image ? b->image->index + 1 : 0)
               ?: COMPARE(a->start, b->start);
}

static int compare_picks(const void *left, const void *right)
{
    const struct code_location *a = left;
    const struct code_location *b = right;
    return compare_functions(a, b) ?: COMPARE(a->offset, b->offset);
}

static int compare_runs(const void *left, const void *right)
{
    const struct pick_run *a = left;
    const struct pick_run *b = right;
    return COMPARE(b->count, a->count) ?: compare_functions(a->first, b->first);
}

/* Fills `runs` with the named functions of files, largest first, and returns how many. */
static size_t find_runs(struct inline_hint *hint, struct pick_run *runs)
{
    size_t count = 0;
    qsort(hint->picks, hint->count, sizeof *hint->picks, compare_picks);
    for (const struct code_location *pick = hint->picks; pick < hint->picks + hint->count; pick++) {
        if (!pick->image || pick->image->kind != IMAGE_FILE || !pick->name)
            continue;
        if (!count || compare_functions(runs[count - 1].first, pick))
            runs[count++] = (struct pick_run){pick};
        runs[count - 1].count++;
    }
    qsort(runs, count, sizeof *runs, compare_runs);
    return count;
}

/* A hint must not make an ordinary report wait. */
static bool has_small_dwarf(struct symbolizer *symbolizer, struct image *image)
{
    symbolizer_open(symbolizer, image);
    const struct binary *owner = image->binary;
    if (owner && !binary_has_dwarf(owner)) {
        debug_file_find(image);
        owner = owner->debug;
    }
    GElf_Shdr header;
    return owner && binary_section(owner, ".debug_info", &header) &&
           header.sh_size <=
               LIMIT_HINT_DWARF / (header.sh_flags & SHF_COMPRESSED ? UNPACKING_COST : 1);
}

/* If most of the function's picks are in inlined calls, returns the commonest callee; else NULL. */
static const char *inlined_into(struct symbolizer *symbolizer, const struct pick_run *run)
{
    if (!has_small_dwarf(symbolizer, run->first->image))
        return NULL;
    const char *callees[LOOKUPS_PER_ROW];
    size_t lookups = min_u64(run->count, LOOKUPS_PER_ROW);
    size_t inlined = 0;
    for (size_t i = 0; i < lookups; i++) {
        struct source_frame frames[LIMIT_SOURCE_FRAMES];
        size_t count = symbolizer_source(symbolizer, run->first + i * run->count / lookups, frames);
        if (count > 1 && frames[count - 2].function)
            callees[inlined++] = frames[count - 2].function;
    }
    const char *commonest = NULL;
    for (size_t i = 0, most = 0; i < inlined && 2 * inlined > lookups; i++) {
        size_t same = 0;
        for (size_t other = 0; other < inlined; other++)
            same += streq(callees[i], callees[other]);
        commonest = same > most ? callees[i] : commonest;
        most = max_u64(most, same);
    }
    return commonest;
}

static const char *shown_name(const char *mangled, struct arena *arena)
{
    return name_brief(demangle(mangled, false, arena), arena);
}

void inline_hint_finish(struct inline_hint *hint, struct replay *replay)
{
    struct pick_run runs[INLINE_PICKS];
    size_t count = min_u64(find_runs(hint, runs), TOP_ROWS);
    /* A top row has a twentieth of the samples, and at least a quarter as many as the first. */
    for (const struct pick_run *run = runs;
         run < runs + count && run->count >= LEAST_PICKS && 20 * run->count >= hint->count &&
         4 * run->count >= runs->count;
         run++) {
        const char *callee = inlined_into(replay->symbolizer, run);
        if (!callee)
            continue;
        struct arena *arena = &replay->notes.arena;
        notes_add(&replay->notes,
                  "most samples of %.200s are in code that was inlined into it, such as %.200s; "
                  "--inline shows those functions",
                  shown_name(run->first->name, arena), shown_name(callee, arena));
        break;
    }
    hint->count = 0;
}
