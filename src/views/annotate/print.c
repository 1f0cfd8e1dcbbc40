/* A listing as text and as JSON. */
#include <inttypes.h>

#include "base/escape.h"
#include "model/profile/summary.h"
#include "views/annotate/listing.h"
#include "views/annotate/source_file.h"

enum {
    SCHEMA = 1,
    HOT_PERCENT = 10, /* of the function's total */
};

/* The lines of one function that share a source file, or that have none. */
struct source_section {
    const struct line_cost *lines;
    size_t count;
    const char *path;
    struct source_file file;
};

/*
 * Frees the previous section and reads the next. Returns 1, or 0 at the end, or a negative errno.
 * Start with a zeroed struct, and go on until it returns no section.
 */
static int next_section(const struct listing *listing, const struct annotated_function *annotated,
                        const struct listing_options *options, struct source_section *section)
{
    const struct line_cost *first = &listing->lines.items[annotated->first];
    const struct line_cost *end = first + annotated->count;
    const struct line_cost *at = section->lines ? section->lines + section->count : first;
    source_file_fini(&section->file);
    while (at < end && !at->total)
        at++;
    if (at == end)
        return 0;
    const char *path = at->function->source;
    const struct function *function = at->function;
    *section = (struct source_section){at, 1, path};
    while (++at < end && (!path || (at->function->source && streq(at->function->source, path))))
        section->count++;
    if (path)
        TRY(source_file_read(&section->file, function, options->source_dir,
                             listing->profile->input));
    return 1;
}

static void add_comment(const char *text, struct styled_rows *rows)
{
    buf_printf(&rows->line, "# %s", text);
    rows_end(rows, STYLE_FAINT, 0);
}

/* A NULL cost makes it a line of context. */
static void add_row(const struct line_cost *cost, uint64_t whole, uint64_t number, const char *text,
                    struct styled_rows *rows)
{
    rows_put_share(rows, cost ? cost->self : 0, whole);
    rows_put_share(rows, cost ? cost->total : 0, whole);
    buf_printf(&rows->line, " %8.0" PRIu64 " %6.0" PRIu64, cost ? cost->samples : 0, number);
    if (text && *text) {
        buf_puts(&rows->line, "  ");
        rows_put_source(rows, text);
    }
    enum style style = !cost                                           ? STYLE_FAINT
                       : percent_of(cost->total, whole) >= HOT_PERCENT ? STYLE_BAD
                                                                       : STYLE_PLAIN;
    rows_end(rows, style, cost ? cost->total : 0);
}

static void add_context(const struct source_section *section, uint64_t from, uint64_t end,
                        struct styled_rows *rows)
{
    for (const char *text; from < end && (text = source_file_line(&section->file, from)); from++)
        add_row(NULL, 0, from, text, rows);
}

static void add_section(const struct source_section *section, uint64_t whole,
                        const struct listing_options *options, struct styled_rows *rows)
{
    if (section->path)
        add_comment(section->path, rows);
    if (section->file.note.len)
        rows_add_note(rows, buf_text(&section->file.note));
    uint64_t context = options->context;
    uint64_t last = 0;
    for (const struct line_cost *cost = section->lines; cost < section->lines + section->count;
         cost++) {
        uint64_t number = cost->line;
        if (!cost->total)
            continue;
        if (!number) {
            add_row(cost, whole, 0, "[code with no line]", rows);
            continue;
        }
        uint64_t from = number > context ? number - context : 1;
        if (last && from > last + context + 2 && section->file.lines.len) {
            add_context(section, last + 1, last + context + 1, rows);
            add_row(NULL, 0, 0, "...", rows);
        } else if (last) {
            from = last + 1;
        }
        add_context(section, from, number, rows);
        add_row(cost, whole, number, source_file_line(&section->file, number), rows);
        last = number;
    }
    add_context(section, last + 1, last ? last + context + 1 : 0, rows);
}

void listing_add_heading(const struct listing *listing, struct styled_rows *rows)
{
    const struct profile *profile = listing->profile;
    GUARD(buf_fini) struct buf line = {0};
    summary_origin(profile, &line);
    add_comment(buf_text(&line), rows);
    buf_clear(&line);
    summary_event(profile, listing->event, &line);
    buf_puts(&line, "; ");
    summary_trust(profile, listing->event, &line);
    add_comment(buf_text(&line), rows);
    vec_each(note, &profile->notes.lines)
        rows_add_note(rows, *note);
    rows->arena.failed |= line.failed;
}

void listing_add_title(const struct listing *listing, const struct line_cost *whole,
                       struct styled_rows *rows)
{
    if (rows->rows.len)
        rows_end(rows, STYLE_PLAIN, 0);
    buf_printf(&rows->line, "%s in %s: %.2f%% self, %.2f%% total. Below, that total is 100%%.",
               whole->function->brief, whole->function->file,
               percent_of(whole->self, listing->period), percent_of(whole->total, listing->period));
    rows_end(rows, STYLE_STRONG, 0);
}

int listing_to_rows(const struct listing *listing, const struct listing_options *options,
                    struct styled_rows *rows, struct tally_error *err)
{
    vec_each(annotated, &listing->functions) {
        listing_add_title(listing, &annotated->whole, rows);
        add_comment("  Self   Total  Samples   Line", rows);
        struct source_section section = {0};
        int rc;
        while ((rc = next_section(listing, annotated, options, &section)) > 0)
            add_section(&section, annotated->whole.total, options, rows);
        if (rc < 0)
            return error_shortage(err, -rc);
    }
    return 0;
}

static void put_cost(const struct line_cost *cost, struct json *json)
{
    json_put_u64(json, "samples", cost->samples);
    json_put_u64(json, "self", cost->self);
    json_put_u64(json, "total", cost->total);
}

static void put_section(const struct source_section *section, struct json *json)
{
    json_open_object(json, NULL, JSON_LINES);
    json_put_string(json, "path", section->path);
    if (section->file.note.len)
        json_put_string(json, "note", buf_text(&section->file.note));
    json_open_array(json, "lines", JSON_LINES);
    for (const struct line_cost *cost = section->lines; cost < section->lines + section->count;
         cost++) {
        if (!cost->total)
            continue;
        json_open_object(json, NULL, JSON_FLAT);
        json_put_u64(json, "line", cost->line);
        put_cost(cost, json);
        json_put_string(json, "text", source_file_line(&section->file, cost->line));
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

int listing_to_json(const struct listing *listing, const struct listing_options *options,
                    struct buf *out, struct tally_error *err)
{
    struct json json = {.out = out};
    json_open_object(&json, NULL, JSON_LINES);
    json_put_u64(&json, "schema", SCHEMA);
    json_put_string(&json, "event", profile_event_name(listing->profile, listing->event));
    json_put_u64(&json, "period", listing->period);
    json_open_array(&json, "functions", JSON_LINES);
    vec_each(annotated, &listing->functions) {
        json_open_object(&json, NULL, JSON_LINES);
        json_put_string(&json, "name", annotated->whole.function->name);
        json_put_string(&json, "file", annotated->whole.function->file);
        put_cost(&annotated->whole, &json);
        json_open_array(&json, "sources", JSON_LINES);
        struct source_section section = {0};
        int rc;
        while ((rc = next_section(listing, annotated, options, &section)) > 0)
            put_section(&section, &json);
        if (rc < 0)
            return error_shortage(err, -rc);
        json_close_array(&json);
        if (options->put_more)
            options->put_more(options->more, (size_t)(annotated - listing->functions.items), &json);
        json_close_object(&json);
    }
    json_close_array(&json);
    json_put_strings(&json, "notes", &listing->profile->notes.lines);
    json_close_object(&json);
    return 0;
}
