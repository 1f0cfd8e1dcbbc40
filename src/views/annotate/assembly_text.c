/* An annotation as rows of text, in tally's layout and in perf's. */
#include <inttypes.h>
#include <stdio.h>

#include "views/annotate/assembly.h"
#include "views/annotate/jumps.h"
#include "views/annotate/source_file.h"

enum {
    HOT_PERCENT = 10,  /* of the function's total */
    COST_COLUMNS = 25, /* self, total and samples */
    WHOLE_LOOP = 100,  /* a hot loop of up to so many instructions is never folded */
    SHORTEST_FOLD = 3,
    PERF_RULE_COLUMNS = 100,
};

struct known_source {
    const char *path;
    struct source_file file;
};

struct row_writer {
    const struct annotation *annotation;
    const struct listing_options *options;
    struct styled_rows *rows;
    const struct line_cost *whole; /* of the function that is being written */
    VEC(struct known_source) sources;
};

static void row_writer_fini(struct row_writer *w)
{
    vec_each(source, &w->sources)
        source_file_fini(&source->file);
    vec_fini(&w->sources);
}

static int find_source(struct row_writer *w, const struct source_frame *frame,
                       const struct source_file **file)
{
    vec_each(source, &w->sources) {
        *file = &source->file;
        if (streq(source->path, frame->path))
            return 0;
    }
    struct function function = *w->whole->function;
    function.source = frame->path;
    function.source_author = frame->author;
    TRY(vec_push(&w->sources, (struct known_source){frame->path}));
    struct source_file *added = &vec_last(&w->sources)->file;
    *file = added;
    return source_file_read(added, &function, w->options->source_dir, w->annotation->lined.input);
}

/* The text of a frame's line; "" if it cannot be read. */
static int source_text(struct row_writer *w, const struct source_frame *frame, const char **text)
{
    const struct source_file *file = NULL;
    if (frame->path)
        TRY(find_source(w, frame, &file));
    *text = (file ? source_file_line(file, frame->line) : NULL) ?: "";
    return 0;
}

/* Adds the notes of the source files that have been read since the first `known`. */
static void add_source_notes(struct row_writer *w, size_t known)
{
    for (size_t i = known; i < w->sources.len; i++)
        if (w->sources.items[i].file.note.len)
            rows_add_note(w->rows, buf_text(&w->sources.items[i].file.note));
}

static bool same_place(const struct source_frame *a, const struct source_frame *b)
{
    return a->line == b->line && streq(a->path ?: "", b->path ?: "") &&
           streq(a->function, b->function);
}

/* How many of an instruction's frames, from the innermost, differ from those of the last shown. */
static size_t new_frames(const struct annotated_instruction *now,
                         const struct annotated_instruction *last)
{
    size_t count = now->frame_count;
    for (size_t old = last ? last->frame_count : 0;
         count && old && same_place(&now->frames[count - 1], &last->frames[old - 1]); old--)
        count--;
    /* Back from an inlined call, its caller's line is said again. */
    return count ?: now->frame_count && last && last->frame_count > now->frame_count;
}

/* Each inlined call is indented below the line that made it. */
static int add_source_rows(struct row_writer *w, const struct annotated_instruction *instruction,
                           const struct annotated_instruction *last, int indent, const char *margin)
{
    for (size_t i = new_frames(instruction, last); i-- > 0;) {
        const struct source_frame *frame = &instruction->frames[i];
        size_t depth = instruction->frame_count - 1 - i;
        const char *text;
        TRY(source_text(w, frame, &text));
        buf_printf(&w->rows->line, "%*s %s %*s", indent, "", margin, (int)depth * 2, "");
        if (depth)
            buf_printf(&w->rows->line, "inlined %s, ", frame->function);
        if (frame->line)
            buf_printf(&w->rows->line, "%s:%u%s", basename(frame->path ?: "?"), frame->line,
                       *text ? "  " : "");
        else
            buf_puts(&w->rows->line, "[code with no line]");
        rows_put_source(w->rows, text + strspn(text, " \t"));
        rows_end(w->rows, STYLE_ACCENT, 0);
    }
    return 0;
}

/* Shows what is near a cost, and small hot loops whole. */
static bool *choose_shown(const struct code_range *range, size_t context, struct arena *arena)
{
    size_t count = range->decoded.len;
    const struct annotated_instruction *all = range->instructions;
    bool *shown = arena_new(arena, bool, count);
    if (!shown)
        return NULL;
    for (size_t i = 0, end = 0; i < count; i++)
        if (all[i].total)
            for (end = max_u64(end, i - min_u64(i, context)); end < count && end <= i + context;
                 end++)
                shown[end] = !all[end].is_foreign;
    vec_each(loop, &range->loops)
        for (size_t i = loop->first; loop->instructions <= WHOLE_LOOP && i <= loop->last; i++)
            shown[i] |= all[i].in_hot_loop;
    for (size_t i = 0, gap = 0; i <= count; i++) {
        if (i < count && !shown[i]) {
            gap++;
            continue;
        }
        for (size_t back = 1; gap < SHORTEST_FOLD && back <= gap; back++)
            shown[i - back] = true;
        gap = 0;
    }
    return shown;
}

static void add_instruction(struct row_writer *w, const struct code_range *range, size_t index,
                            int digits, const char *margin)
{
    const struct annotated_instruction *instruction = &range->instructions[index];
    rows_put_share(w->rows, instruction->self, w->whole->total);
    rows_put_share(w->rows, instruction->total, w->whole->total);
    buf_printf(&w->rows->line, " %8.0" PRIu64 "  %*" PRIx64 " %s   %s", instruction->samples,
               digits, range->decoded.items[index].address, margin, instruction->text);
    bool is_hot = percent_of(instruction->total, w->whole->total) >= HOT_PERCENT;
    rows_end(w->rows,
             is_hot               ? STYLE_BAD
             : instruction->total ? STYLE_PLAIN
                                  : STYLE_FAINT,
             instruction->total);
}

static void add_fold(struct row_writer *w, const struct code_range *range, size_t folded,
                     int indent, const char *margin)
{
    if (!folded)
        return;
    buf_printf(&w->rows->line, "%*s %s   ... %zu instructions %s", indent, "", margin, folded,
               range->is_host ? "with no cost for this function" : "with no cost");
    rows_end(w->rows, STYLE_FAINT, 0);
}

static int add_range(struct row_writer *w, const struct code_range *range)
{
    GUARD(arena_fini) struct arena arena = {0};
    const bool *shown = choose_shown(range, w->options->context, &arena);
    const struct jump_margin *margins = shown ? jumps_draw(&range->decoded, shown, &arena) : NULL;
    if (!margins)
        return -ENOMEM;
    int digits = snprintf(NULL, 0, "%07" PRIx64, vec_last(&range->decoded)->address);
    int indent = COST_COLUMNS + 2 + digits;
    const struct annotated_instruction *last = NULL;
    size_t folded = 0;
    for (size_t i = 0; i < range->decoded.len; i++) {
        if (!shown[i]) {
            folded++;
            last = NULL;
            continue;
        }
        add_fold(w, range, folded, indent, margins[i].above);
        folded = 0;
        TRY(add_source_rows(w, &range->instructions[i], last, indent, margins[i].above));
        add_instruction(w, range, i, digits, margins[i].beside);
        last = &range->instructions[i];
    }
    add_fold(w, range, folded, indent, margins->above);
    return 0;
}

static void add_missing(struct row_writer *w, const struct function_assembly *assembly)
{
    const struct tally_error *missing = &assembly->missing;
    buf_printf(&w->rows->line, "# note: no instructions for %s: %s%s%s", w->whole->function->brief,
               missing->message, *missing->hint ? "; " : "", missing->hint);
    rows_end(w->rows, STYLE_WARNING, 0);
}

static int add_function(struct row_writer *w, const struct function_assembly *assembly)
{
    listing_add_title(&w->annotation->listing, w->whole, w->rows);
    if (!assembly->ranges.len) {
        add_missing(w, assembly);
        return 0;
    }
    vec_each(note, &assembly->notes)
        rows_add_note(w->rows, *note);
    if (w->annotation->skid)
        rows_add_note(w->rows, w->annotation->skid);
    vec_each(range, &assembly->ranges) {
        vec_each(loop, &range->loops) {
            hot_loop_describe(range, loop, w->whole->total, &w->rows->line);
            rows_end(w->rows, STYLE_GOOD, 0);
        }
    }
    buf_puts(&w->rows->line, "#   Self   Total  Samples  Address");
    rows_end(w->rows, STYLE_FAINT, 0);
    size_t known = w->sources.len;
    vec_each(range, &assembly->ranges) {
        if (range->is_host || assembly->ranges.len > 1) {
            buf_printf(&w->rows->line, "# %s%s", range->is_host ? "inlined into " : "",
                       range->name);
            rows_end(w->rows, STYLE_FAINT, 0);
        }
        TRY(add_range(w, range));
    }
    add_source_notes(w, known);
    return 0;
}

static int add_perf_range(struct row_writer *w, const struct code_range *range)
{
    buf_puts(&w->rows->line, "         :");
    rows_end(w->rows, STYLE_PLAIN, 0);
    buf_printf(&w->rows->line, "         : %-4d %016" PRIx64 " <%s>:", 0,
               range->decoded.items->address, range->name);
    rows_end(w->rows, STYLE_PLAIN, 0);
    const struct source_frame *last = NULL;
    for (size_t i = 0; i < range->decoded.len; i++) {
        const struct annotated_instruction *instruction = &range->instructions[i];
        const struct source_frame *frame = instruction->frames;
        if (instruction->is_foreign)
            continue;
        if (frame && (!last || !streq(last->function, frame->function))) {
            buf_printf(&w->rows->line, "         : %-4u %s():", frame->line, frame->function);
            rows_end(w->rows, STYLE_ACCENT, 0);
        }
        if (frame && frame->line && (!last || !same_place(last, frame))) {
            const char *text;
            TRY(source_text(w, frame, &text));
            buf_printf(&w->rows->line, "         : %-4u ", frame->line);
            rows_put_source(w->rows, text + strspn(text, " \t"));
            rows_end(w->rows, STYLE_ACCENT, 0);
        }
        last = frame;
        double percent = percent_of(instruction->self, w->whole->self);
        buf_printf(&w->rows->line, "%8.2f :   %" PRIx64 ":   %s", percent,
                   range->decoded.items[i].address, instruction->text);
        rows_end(w->rows, percent >= HOT_PERCENT ? STYLE_BAD : STYLE_PLAIN, instruction->total);
    }
    return 0;
}

static int add_perf_function(struct row_writer *w, const struct function_assembly *assembly)
{
    const struct listing *listing = &w->annotation->listing;
    if (!assembly->ranges.len) {
        add_missing(w, assembly);
        return 0;
    }
    buf_printf(&w->rows->line,
               " Percent |      Source code & Disassembly of %s for %s (%" PRIu64
               " samples, percent: local period)",
               w->whole->function->file, profile_event_name(listing->profile, listing->event),
               w->whole->samples);
    rows_end(w->rows, STYLE_STRONG, 0);
    buf_repeat(&w->rows->line, '-', PERF_RULE_COLUMNS);
    rows_end(w->rows, STYLE_FAINT, 0);
    size_t known = w->sources.len;
    vec_each(range, &assembly->ranges)
        TRY(add_perf_range(w, range));
    vec_each(note, &assembly->notes)
        rows_add_note(w->rows, *note);
    add_source_notes(w, known);
    return 0;
}

typedef int function_writer(struct row_writer *w, const struct function_assembly *assembly);

static int write_rows(const struct annotation *annotation, const struct listing_options *options,
                      function_writer *write, struct styled_rows *rows, struct tally_error *err)
{
    GUARD(row_writer_fini) struct row_writer w = {annotation, options, rows};
    for (size_t i = 0; i < annotation->functions.len; i++) {
        w.whole = &annotation->listing.functions.items[i].whole;
        int rc = write(&w, &annotation->functions.items[i]);
        if (rc < 0)
            return error_shortage(err, -rc);
    }
    return 0;
}

int annotation_to_rows(const struct annotation *annotation, const struct listing_options *options,
                       struct styled_rows *rows, struct tally_error *err)
{
    return write_rows(annotation, options, add_function, rows, err);
}

int annotation_to_perf_rows(const struct annotation *annotation,
                            const struct listing_options *options, struct styled_rows *rows,
                            struct tally_error *err)
{
    return write_rows(annotation, options, add_perf_function, rows, err);
}
