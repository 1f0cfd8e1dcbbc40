/* Metrics of the summed counts. A mean of the ranks' own would weigh an idle rank as a busy one. */
#include <ctype.h>
#include <math.h>

#include "cmd/merge/merge.h"

/* The quantities of the whole run, or of one region. */
struct scope_reader {
    const struct merge *merge;
    const struct merged_quantity *first, *end;
    const char *cgroup;
    bool estimated, of_hosts;
};

static const struct merged_quantity *find(const struct scope_reader *reader, const char *event)
{
    const struct merged_quantity *user_only = NULL;
    for (const struct merged_quantity *quantity = reader->first; quantity < reader->end;
         quantity++) {
        const char *rest = after_prefix(quantity->event, event);
        if (!rest || (*quantity->cgroup && !streq(quantity->cgroup, reader->cgroup)))
            continue;
        if (!*rest)
            return quantity;
        /* stat adds :u where an unprivileged user may count only user mode. */
        user_only = !user_only && (streq(rest, ":u") || streq(rest, "u")) ? quantity : user_only;
    }
    return user_only;
}

static struct metric_count read_sum(void *context, const struct metric_input *input)
{
    struct scope_reader *reader = context;
    const struct merged_quantity *quantity = find(reader, input->name);
    if (!quantity)
        return (struct metric_count){.missing = "no file has this event"};
    if (!quantity->points.len)
        return (struct metric_count){.missing =
                                         *quantity->reason ? quantity->reason : "not counted"};
    if (merge_count_missing(reader->merge, quantity))
        return (struct metric_count){.missing = "only some of the ranks have counted it"};
    reader->estimated |= quantity->estimated;
    reader->of_hosts |= !streq(quantity->scope, "task") && reader->merge->hosts > 1;
    return (struct metric_count){(double)quantity->spread.sum *
                                 (streq(quantity->unit, "msec") ? (double)NS_PER_MS : 1)};
}

static int evaluate_all(struct merge *merge, struct scope_reader reader)
{
    const char *region = reader.first->region;
    reader.cgroup = "";
    const struct merged_quantity *elapsed = find(&reader, region ? "duration_time" : "elapsed_ns");
    double elapsed_ns = elapsed && elapsed->points.len ? (double)elapsed->spread.max : NAN;
    for (uint32_t i = 0; i < merge->origins.len; i++) {
        reader.cgroup = merge->origins.items[i].cgroup;
        reader.estimated = reader.of_hosts = false;
        struct metric_value result = metric_evaluate(&merge->metrics.chosen.items[i], read_sum,
                                                     &reader, elapsed_ns, &merge->arena);
        bool adds_hosts = reader.of_hosts && !result.reason &&
                          strstr(merge->metrics.chosen.items[i].text, "duration_time");
        /* Regions often count fewer events than the whole run does. */
        if (!region || !result.reason)
            TRY(vec_push(&merge->values,
                         (struct merged_metric){i, region, result, reader.estimated, adds_hosts}));
    }
    return 0;
}

int merge_evaluate(struct merge *merge)
{
    for (size_t at = 0; at < merge->quantities.len;) {
        const struct merged_quantity *first = &merge->quantities.items[at];
        const struct merged_quantity *end = merge_end_of_region(merge, first);
        TRY(evaluate_all(merge, (struct scope_reader){merge, first, end}));
        at += (size_t)(end - first);
    }
    return 0;
}

/* The longest name of an event that the text begins with. */
static const char *event_at(const struct merge *merge, const char *text, size_t *len)
{
    const char *found = NULL;
    *len = 0;
    vec_each(quantity, &merge->quantities) {
        size_t stem = strlen(quantity->event);
        if (stem > 2 && streq(quantity->event + stem - 2, ":u") &&
            !after_prefix(text, quantity->event))
            stem -= 2;
        if (stem > *len && strncmp(text, quantity->event, stem) == 0 &&
            !formula_is_name_char(text[stem])) {
            found = quantity->event;
            *len = stem;
        }
    }
    return found;
}

/*
 * Writes the name at the start of the text in a stored formula's syntax. Returns its length in the
 * text.
 */
static size_t add_name(struct merge *merge, const char *text, struct buf *formula)
{
    const char *after = after_prefix(text, "duration_time");
    if (after && !formula_is_name_char(*after))
        return 0;
    /* As in stat, an event needs no escapes, and these two times are in seconds. */
    size_t len;
    const char *event = event_at(merge, text, &len);
    if (event && (streq(event, "user_time") || streq(event, "system_time"))) {
        buf_printf(formula, "(%s / 1e9)", event);
        return len;
    }
    /* An event that no file has is kept whole, so that the reason names it. */
    if (!event && isalpha((unsigned char)*text)) {
        while (formula_is_name_char(text[len]) ||
               (text[len] == '-' && isalpha((unsigned char)text[len + 1])))
            len++;
        event = memchr(text, '-', len) ? arena_strndup(&merge->arena, text, len) : NULL;
    }
    if (event)
        formula_print_name(event, formula);
    return event ? len : 0;
}

int merge_define(struct merge *merge, const char *definition, struct tally_error *err)
{
    const char *equals = strchr(definition, '=');
    const char *name = arena_trimmed(&merge->arena, definition, strcspn(definition, "="));
    if (merge->arena.failed)
        return error_oom(err);
    if (!equals || !*name)
        return metric_refuse_definition(definition, err);
    GUARD(buf_fini) struct buf formula = {0};
    for (const char *at = equals + 1; *at;) {
        bool within = formula_is_name_char(at[-1]) || at[-1] == '\\';
        size_t len = within ? 0 : add_name(merge, at, &formula);
        if (!len)
            buf_putc(&formula, *at);
        at += len ? len : 1;
    }
    struct tally_error cause;
    int rc = formula.failed || merge->arena.failed
                 ? error_oom(&cause)
                 : metrics_restore(&merge->metrics, name, "", buf_text(&formula), &cause);
    if (rc < 0)
        return error_set_hint(err, -rc, cause.hint, "--metric %.100s: %s", name, cause.message);
    return vec_push(&merge->origins, (struct metric_subject){"", ""}) < 0 ? error_oom(err) : 0;
}
