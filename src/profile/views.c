#include "profile/views.h"

#include <inttypes.h>

#include "base/escape.h"
#include "profile/trust.h"

enum {
    SCHEMA = 1
};

struct flat_row {
    const struct function *function;
    uint64_t samples, self, total;
    const struct weight *last; /* so that a function which recurses counts once in a stack */
};

/* One event's functions, or those of all the parts of --wall. */
struct flat {
    const struct profile *profile;
    uint32_t event;
    size_t name_width;
    uint64_t period;
    VEC(struct flat_row) rows;
};

static void flat_fini(struct flat *flat)
{
    vec_fini(&flat->rows);
}

static bool selected(const struct profile *profile, const struct weight *weight, uint32_t event)
{
    return weight->event == event || profile_is_wall(profile);
}

static int compare_rows(const void *left, const void *right, void *by_total)
{
    const struct flat_row *a = left;
    const struct flat_row *b = right;
    int self = COMPARE(b->self, a->self);
    int total = COMPARE(b->total, a->total);
    int order = by_total ? (total ? total : self) : (self ? self : total);
    return order ? order : COMPARE(a->function, b->function);
}

static int flat_build(struct flat *flat, bool children)
{
    const struct profile *profile = flat->profile;
    vec_each(function, &profile->functions)
        TRY(vec_push(&flat->rows, (struct flat_row){function}));
    const struct node *nodes = profile->stacks.nodes.items;
    vec_each(weight, &profile->stacks.weights) {
        if (!selected(profile, weight, flat->event) || !flat->rows.len)
            continue;
        flat->period += weight->period;
        flat->rows.items[nodes[weight->node].frame].self += weight->period;
        flat->rows.items[nodes[weight->node].frame].samples += weight->samples;
        for (uint32_t node = weight->node; nodes[node].parent != NO_NODE;
             node = nodes[node].parent) {
            struct flat_row *row = &flat->rows.items[nodes[node].frame];
            row->total += row->last == weight ? 0 : weight->period;
            row->last = weight;
        }
    }
    size_t kept = 0;
    vec_each(row, &flat->rows)
        if (children ? row->last != NULL : row->samples > 0)
            flat->rows.items[kept++] = *row;
    flat->rows.len = kept;
    /* Time off the CPU is the callers' own doing, so there the totals say more. */
    if (kept > 1)
        qsort_r(flat->rows.items, kept, sizeof *flat->rows.items, compare_rows,
                children && profile_is_wall(profile) ? flat : NULL);
    return 0;
}

enum field {
    SELF_SHARE,
    TOTAL_SHARE,
    SAMPLES,
    FILE_NAME,
    MODE,
    NAME,
    SELF,
    TOTAL,
    IN_KERNEL,
};

static double percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

static struct table_value get(void *context, size_t index, int field, struct buf *scratch)
{
    const struct flat *flat = context;
    const struct flat_row *row = &flat->rows.items[index];
    const struct function *function = row->function;
    switch (field) {
    case SELF_SHARE:
        return value_styled(value_real(percent(row->self, flat->period), 2),
                            row->self ? STYLE_STRONG : STYLE_FAINT);
    case TOTAL_SHARE:
        return value_real(percent(row->total, flat->period), 2);
    case SAMPLES:
        return value_whole(row->samples);
    case FILE_NAME:
        return value_styled(value_text(function->file), STYLE_FAINT);
    case MODE:
        return value_styled(value_text(!*function->file      ? ""
                                       : function->in_kernel ? "[k]"
                                                             : "[.]"),
                            STYLE_FAINT);
    case NAME:
        if (!flat->name_width || strlen(function->name) <= flat->name_width)
            return value_text(function->name);
        buf_printf(scratch, "%.*s...", (int)flat->name_width - 3, function->name);
        return value_text(buf_text(scratch));
    case IN_KERNEL:
        return value_flag(function->in_kernel);
    default:
        return value_whole(field == SELF ? row->self : row->total);
    }
}

static void add_comment(const struct look *look, enum style style, const char *text,
                        struct buf *out)
{
    buf_puts(out, "# ");
    look_text(look, style, text, out);
    buf_putc(out, '\n');
}

static void add_heading(const struct flat *flat, const struct look *look, struct buf *out)
{
    static const char roles[][12] = {"", "on the CPU", "waiting", "preempted"};
    const struct profile *profile = flat->profile;
    const struct event_total *event = &profile->events.items[flat->event];
    GUARD(buf_fini) struct buf line = {0};
    if (profile_is_wall(profile)) {
        buf_printf(&line, "%.3f s of threads' wall time", (double)flat->period / NS_PER_SEC);
        vec_each(part, &profile->events)
            buf_printf(&line, "%s %.1f%% %s", part == event ? ":" : ",",
                       percent(part->period, flat->period), roles[part->role]);
    } else {
        buf_printf(&line, "%" PRIu64 " sample%s of %s, standing for ", event->samples,
                   plural(event->samples), event->name);
        if (event->is_time)
            buf_printf(&line, "%.3f s", (double)event->period / NS_PER_SEC);
        else
            buf_printf(&line, "%" PRIu64 " events", event->period);
    }
    add_comment(look, STYLE_STRONG, buf_text(&line), out);
}

static int add_table(const struct profile *profile, uint32_t event,
                     const struct view_options *options, const struct look *look, struct buf *out)
{
    enum {
        OTHER_COLUMNS = 32,
        LEAST_NAME = 24
    };
    GUARD(flat_fini) struct flat flat = {profile, event};
    TRY(flat_build(&flat, !options->no_children));
    size_t taken = OTHER_COLUMNS;
    vec_each(row, &flat.rows)
        taken = max_u64(taken, OTHER_COLUMNS + strlen(row->function->file));
    flat.name_width = options->width ? max_u64(options->width, taken + LEAST_NAME) - taken : 0;
    buf_puts(out, "#\n");
    add_heading(&flat, look, out);
    struct table table = {get, &flat, flat.rows.len};
    table_add(&table,
              (struct column){SELF_SHARE, .title = "#   Self", .suffix = "%", .right = true});
    if (!options->no_children)
        table_add(&table,
                  (struct column){TOTAL_SHARE, .title = "   Total", .suffix = "%", .right = true});
    table_add(&table, (struct column){SAMPLES, .title = "Samples", .right = true});
    table_add(&table, (struct column){FILE_NAME, .title = " File", .prefix = " "});
    table_add(&table, (struct column){MODE});
    table_add(&table, (struct column){NAME, .title = "Function"});
    struct look titled = *look;
    titled.titles = true;
    if (table.rows)
        table_to_text(&table, &titled, out);
    return 0;
}

static size_t view_count(const struct profile *profile)
{
    return profile_is_wall(profile) ? 1 : profile->events.len;
}

int view_text(const struct profile *profile, const struct view_options *options,
              const struct look *look, struct buf *out)
{
    GUARD(buf_fini) struct buf line = {0};
    trust_describe(profile->qualities, profile->lost, profile->throttled, &line);
    add_comment(look, STYLE_PLAIN, buf_text(&line), out);
    vec_each(note, &profile->notes.lines) {
        buf_clear(&line);
        buf_printf(&line, "note: %s", *note);
        add_comment(look, STYLE_WARNING, buf_text(&line), out);
    }
    for (uint32_t event = 0; event < view_count(profile); event++)
        TRY(add_table(profile, event, options, look, out));
    return 0;
}

/* A semicolon would start another frame. */
static void add_frame(const char *name, struct buf *out)
{
    size_t start = out->len;
    escape_terminal(out, name);
    for (size_t i = start; i < out->len; i++)
        if (out->data[i] == ';')
            out->data[i] = ':';
}

struct folded_line {
    const char *stack;
    uint64_t period;
};

static int compare_lines(const void *a, const void *b)
{
    return strcmp(((const struct folded_line *)a)->stack, ((const struct folded_line *)b)->stack);
}

static const char *fold(const struct profile *profile, uint32_t leaf, struct arena *arena)
{
    GUARD(string_vec_fini) string_vec names = {0};
    GUARD(buf_fini) struct buf text = {0};
    for (uint32_t node = leaf; node != NO_NODE; node = profile->stacks.nodes.items[node].parent)
        arena->failed |=
            vec_push(&names,
                     profile->functions.items[profile->stacks.nodes.items[node].frame].name) < 0;
    for (size_t i = names.len; i-- > 0;) {
        add_frame(names.items[i], &text);
        buf_repeat(&text, ';', i > 0);
    }
    return arena_strdup(arena, buf_text(&text));
}

int view_folded(const struct profile *profile, struct buf *out)
{
    uint32_t event = 0;
    while (event < profile->events.len && !profile->events.items[event].samples)
        event++;
    GUARD(arena_fini) struct arena arena = {0};
    VEC(struct folded_line) lines = {0};
    vec_each(weight, &profile->stacks.weights)
        if (selected(profile, weight, event))
            arena.failed |=
                vec_push(&lines, (struct folded_line){fold(profile, weight->node, &arena),
                                                      weight->period}) < 0;
    /* Functions of one name in different files read the same here. */
    vec_sort(&lines, compare_lines);
    vec_each(line, &lines) {
        if (line < vec_last(&lines) && streq(line->stack, line[1].stack))
            line[1].period += line->period;
        else
            buf_printf(out, "%s %" PRIu64 "\n", line->stack, line->period);
    }
    vec_fini(&lines);
    return arena.failed ? -ENOMEM : 0;
}

static int add_functions_json(const struct profile *profile, uint32_t event, struct json *json)
{
    GUARD(flat_fini) struct flat flat = {profile, event};
    TRY(flat_build(&flat, true));
    struct table table = {get, &flat, flat.rows.len};
    const struct column columns[] = {{NAME, "name"},        {FILE_NAME, "file"},
                                     {IN_KERNEL, "kernel"}, {SAMPLES, "samples"},
                                     {SELF, "self"},        {TOTAL, "total"}};
    array_each(column, columns)
        table_add(&table, *column);
    json_open_object(json, NULL, JSON_LINES);
    json_put_string(json, "event",
                    profile_is_wall(profile) ? "wall" : profile->events.items[event].name);
    json_put_u64(json, "period", flat.period);
    table_to_json(&table, "functions", json);
    json_close_object(json);
    return 0;
}

int view_json(const struct profile *profile, struct buf *out)
{
    struct json json = {.out = out};
    json_open_object(&json, NULL, JSON_LINES);
    json_put_u64(&json, "schema", SCHEMA);
    json_put_u64(&json, "lost", profile->lost);
    json_put_u64(&json, "throttled", profile->throttled);
    json_put_bool(&json, "incomplete", profile->damage != NULL);
    json_open_object(&json, "stacks", JSON_FLAT);
    json_put_u64(&json, "complete", profile->qualities[STACK_COMPLETE]);
    json_put_u64(&json, "joined", profile->qualities[STACK_JOINED]);
    json_put_u64(&json, "cut", profile->qualities[STACK_CUT]);
    json_close_object(&json);
    json_open_array(&json, "events", JSON_LINES);
    vec_each(event, &profile->events) {
        json_open_object(&json, NULL, JSON_FLAT);
        json_put_string(&json, "event", event->name);
        json_put_u64(&json, "samples", event->samples);
        json_put_u64(&json, "period", event->period);
        json_put_string(&json, "unit", event->is_time ? "ns" : "");
        json_close_object(&json);
    }
    json_close_array(&json);
    json_open_array(&json, "profiles", JSON_LINES);
    for (uint32_t event = 0; event < view_count(profile); event++)
        TRY(add_functions_json(profile, event, &json));
    json_close_array(&json);
    json_put_strings(&json, "notes", &profile->notes.lines);
    json_close_object(&json);
    return 0;
}
