#include <inttypes.h>

#include "base/scratch.h"
#include "cmd/stat/explain/decode.h"
#include "cmd/stat/explain/explain.h"
#include "cmd/stat/explain/explanation.h"

enum explain_field {
    EVENT,
    SCOPE,
    PMU,
    TYPE,
    ENCODING,
    CPUS,
    GROUP,
    REMARK,
};

static void add_encoding(const struct planned_open *planned, struct buf *out)
{
    const struct perf_event_attr *attr = &planned->member->attr.f;
    const struct probe *probe = planned->part->probe;
    if (probe) {
        buf_printf(out, "%s+0x%" PRIx64, probe->where, probe->offset);
        return;
    }
    if (attr->type == PERF_TYPE_BREAKPOINT) {
        buf_printf(out, "addr=0x%llx len=%llu access=%s%s%s", attr->bp_addr, attr->bp_len,
                   attr->bp_type & 1 ? "r" : "", attr->bp_type & 2 ? "w" : "",
                   attr->bp_type & 4 ? "x" : "");
        return;
    }
    buf_printf(out, "config=0x%" PRIx64, planned_open_config(planned, 0));
    for (unsigned i = 1; i < PERF_CONFIGS; i++)
        if (planned_open_config(planned, i))
            buf_printf(out, " config%u=0x%" PRIx64, i, planned_open_config(planned, i));
}

static void add_cpus(const struct explanation *explanation, const struct planned_open *planned,
                     struct buf *out)
{
    struct cpuset cpus;
    planned_open_cpus(explanation, planned, &cpus);
    bool per_cpu = plan_group_per_cpu(planned->group);
    if (!per_cpu && !memcmp(&cpus, &explanation->request->selection.plan.online, sizeof cpus)) {
        buf_puts(out, "any");
        return;
    }
    if (!per_cpu)
        buf_puts(out, "any of ");
    cpuset_print(&cpus, out);
    buf_puts(out, out->len ? "" : "none");
}

static void add_remark(const struct explanation *explanation, const struct planned_open *planned,
                       struct buf *out)
{
    const struct series *series = planned->series;
    unsigned levels = series->modifiers.flags & (MOD_USER | MOD_KERNEL);
    if (series->absent.reason) {
        buf_puts(out,
                 series->absent.state == TALLY_NOT_PERMITTED ? "not permitted" : "not supported");
        return;
    }
    if (series->caveats & CAVEAT_RUSAGE)
        buf_join(out, ", ", "from rusage");
    if (levels == MOD_USER || levels == MOD_KERNEL)
        buf_join(out, ", ", levels == MOD_USER ? "user only" : "kernel only");
    if (planned->group && (planned->group->leader_flags & MOD_PINNED))
        buf_join(out, ", ", "pinned");
    if (planned_open_multiplexing(explanation, planned) == MULTIPLEXING_YES)
        buf_join(out, ", ", "multiplexed");
    if (planned_open_pass(explanation, planned))
        buf_printf(out, "%spass %u", out->len ? ", " : "", planned_open_pass(explanation, planned));
    if (planned->part && planned->part->snapshot)
        buf_join(out, ", ", "a level");
    if (*series_unit(series))
        buf_printf(out, "%sin %s", out->len ? ", " : "", series_unit(series));
    if (series->event->filter)
        buf_printf(out, "%sif %s", out->len ? ", " : "", series->event->filter);
}

static void add_scope(const struct series *series, struct buf *out)
{
    if (!series->part || series->event->source == SOURCE_DURATION)
        buf_puts(out, "-");
    else if (series_is_system_wide(series))
        buf_puts(out, "system-wide");
    else if (series->cgroup)
        buf_printf(out, "cgroup %s", series->cgroup->name);
    else
        buf_puts(out, scope_name(series->scope));
}

static struct table_value get(void *context, size_t row, int field, struct buf *out)
{
    const struct explanation *explanation = context;
    const struct planned_open *planned = &explanation->opens.items[row];
    const struct series *series = planned->series;
    bool repeated = row && planned[-1].series == series;
    if (field == EVENT)
        return repeated ? value_none() : value_styled(value_text(series->name), STYLE_STRONG);
    if (field == SCOPE && !repeated)
        add_scope(series, out);
    else if (field == REMARK && !repeated)
        add_remark(explanation, planned, out);
    else if (field == PMU && planned->part)
        buf_puts(out, planned->member || planned->part->zone ? planned->part->pmu->name
                                                             : "tally itself");
    else if (field == ENCODING && planned->part && planned->part->zone)
        buf_puts(out, planned->part->zone->energy_path);
    else if (field == TYPE && planned->member)
        return value_whole(planned->member->attr.f.type);
    else if (field == ENCODING && planned->part && planned->member)
        add_encoding(planned, out);
    else if (field == CPUS && planned->member)
        add_cpus(explanation, planned, out);
    else if (field == GROUP && planned->group_number)
        buf_printf(out, "%zu%s", planned->group_number,
                   planned->member == planned->group->members.items ? " (leader)" : "");
    enum style style = field == REMARK && series->absent.reason ? STYLE_BAD : STYLE_PLAIN;
    return value_styled(value_text(out->len ? buf_text(out) : NULL), style);
}

static void add_line(const struct look *look, const char *label, const char *text, struct buf *out)
{
    enum {
        LABEL_WIDTH = 14
    };
    look_text(look, STYLE_STRONG, label, out);
    buf_repeat(out, ' ', LABEL_WIDTH - min_u64(strlen(label), LABEL_WIDTH - 1));
    look_text(look, STYLE_PLAIN, text, out);
    buf_putc(out, '\n');
}

static void add_multiplexing(const struct explanation *explanation, const struct look *look,
                             struct buf *out)
{
    const char *label = "Multiplexing:";
    vec_each(demand, &explanation->demands) {
        if (demand->multiplexing == MULTIPLEXING_NO)
            continue;
        SCRATCH_BUF(text, out->failed);
        buf_printf(&text, "%s: %zu events need counters of %s",
                   demand->multiplexing == MULTIPLEXING_YES ? "yes" : "possible", demand->needed,
                   demand->pmu->name);
        if (demand->counters)
            buf_printf(&text, ", which has %u", demand->counters);
        else
            buf_puts(&text, ", and the kernel does not say how many it has");
        if (demand->watchdog)
            buf_puts(&text, "; the NMI watchdog holds one");
        add_line(look, label, buf_text(&text), out);
        label = "";
    }
    if (*label)
        add_line(look, label,
                 explanation->demands.len ? "no, unless something else holds counters"
                                          : "no; no event needs a counter",
                 out);
}

static void add_descriptors(const struct explanation *explanation, const struct look *look,
                            struct buf *out)
{
    SCRATCH_BUF(text, out->failed);
    buf_printf(&text, "%zu", explanation->descriptors);
    if (explanation->own_descriptors)
        buf_printf(&text, ", with %zu for tally to keep track of tasks",
                   explanation->own_descriptors);
    buf_printf(&text, "; the limit is %" PRIu64 "%s", explanation->descriptor_limit,
               explanation->descriptors > explanation->descriptor_limit ? ", so that is too many"
                                                                        : "");
    add_line(look, "Descriptors:", buf_text(&text), out);
}

static bool repeats_earlier(const struct explanation *explanation,
                            const struct planned_open *planned)
{
    for (const struct planned_open *other = explanation->opens.items; other < planned; other++)
        if (other->part && planned->part && other->part->pmu == planned->part->pmu &&
            !other->series->hidden &&
            streq(other->series->event->term, planned->series->event->term))
            return true;
    return false;
}

static int add_decoded(struct stat_request *request, const struct explanation *explanation,
                       const struct planned_open *planned, const struct look *look, struct buf *out,
                       struct tally_error *err)
{
    GUARD(decoded_fini) struct decoded_event decoded = {0};
    int rc = decode_raw(&request->selection.events, planned->series->event, planned->part, &decoded,
                        err);
    if (rc <= 0 || repeats_earlier(explanation, planned))
        return rc;
    buf_putc(out, '\n');
    look_text(look, STYLE_STRONG, planned->series->event->term, out);
    buf_puts(out, " on ");
    look_text(look, STYLE_PLAIN, planned->part->pmu->name, out);
    buf_puts(out, ":\n");
    SCRATCH_BUF(line, out->failed);
    vec_each(field, &decoded.fields) {
        buf_clear(&line);
        buf_printf(&line, "  %-8s 0x%" PRIx64 "%s%s", field->name, field->value,
                   *field->meaning ? "   " : "", field->meaning);
        look_text(look, STYLE_PLAIN, buf_text(&line), out);
        buf_putc(out, '\n');
    }
    if (decoded.unknown)
        buf_printf(out, "  the bits 0x%" PRIx64 " belong to no field of this PMU\n",
                   decoded.unknown);
    buf_clear(&line);
    buf_printf(&line, "  the equivalent event is %s%s%s", decoded.equivalent,
               decoded.known_as ? ", known as " : "", decoded.known_as ? decoded.known_as : "");
    look_text(look, STYLE_PLAIN, buf_text(&line), out);
    buf_putc(out, '\n');
    if (decoded.has_control_bits)
        buf_puts(
            out,
            "  the kernel ignores usr, os, int and en here, and sets them from the modifiers\n");
    return 0;
}

static void add_metrics(const struct metrics *metrics, const struct look *look, struct buf *out)
{
    buf_repeat(out, '\n', metrics->chosen.len > 0);
    vec_each(metric, &metrics->chosen) {
        SCRATCH_BUF(label, out->failed);
        metric_label(metric, &label);
        buf_printf(&label, *metric->unit ? " (%s)" : "%s", metric->unit);
        look_text(look, STYLE_STRONG, buf_text(&label), out);
        buf_puts(out, metric->unavailable ? " has no value: " : " = ");
        look_text(look, STYLE_PLAIN, metric->unavailable ? metric->unavailable : metric->text, out);
        buf_putc(out, '\n');
    }
}

int explain_text(struct stat_request *request, const struct look *look, struct buf *out,
                 struct tally_error *err)
{
    GUARD(explanation_fini) struct explanation explanation;
    TRY(explanation_build(&explanation, request, err));
    add_line(look, "Counted:", explanation.counted, out);
    add_line(look, "Duration:", explanation.duration, out);
    add_multiplexing(&explanation, look, out);
    if (explanation.passes)
        add_line(look, "Passes:",
                 arena_printf(&explanation.arena, "%u%s", explanation.passes,
                              explanation.passes > 1 ? ", each a run of its own" : ""),
                 out);
    add_descriptors(&explanation, look, out);
    buf_putc(out, '\n');

    static const char *const titles[] = {"event",     " scope", " PMU",   " type",
                                         " encoding", " CPUs",  " group", ""};
    struct table table = {get, &explanation, explanation.opens.len};
    for (int field = EVENT; field <= REMARK; field++)
        table_add(&table, (struct column){field, .title = titles[field],
                                          .prefix = field == EVENT ? "" : " "});
    struct look titled = *look;
    titled.titles = true;
    if (table.rows || !request->selection.metrics.chosen.len)
        table_to_text(&table, &titled, out);
    add_metrics(&request->selection.metrics, look, out);

    vec_each(planned, &explanation.opens)
        if (!planned->series->hidden)
            TRY(add_decoded(request, &explanation, planned, look, out, err));
    buf_repeat(out, '\n', explanation.notes.lines.len > 0);
    vec_each(line, &explanation.notes.lines) {
        look_text(look, STYLE_WARNING, "note: ", out);
        look_text(look, STYLE_PLAIN, *line, out);
        buf_putc(out, '\n');
    }
    return explanation_check(&explanation, err);
}
