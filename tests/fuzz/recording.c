/* perf.data, through the replay and the profile to each writer. */
#include <dwarf.h>

#include "fuzz.h"
#include "program.h"
#include "stacks/native/arch.h"
#include "sys/file.h"
#include "views/contents/contents.h"
#include "views/diff/shares.h"
#include "views/export/export.h"
#include "views/histogram/histogram.h"
#include "views/picture/picture.h"
#include "views/report/report.h"
#include "views/script/script.h"
#include "views/why/why.h"

enum output_mode {
    MODE_TEXT,
    MODE_FLAT,
    MODE_COLUMNS,
    MODE_JSON,
    MODE_FOLDED,
    MODE_SVG,
    MODE_HTML,
    MODE_PPROF,
    MODE_FIREFOX,
    MODE_WHY,
    MODE_WHY_FOLDED,
    MODE_WHY_HTML,
    MODE_WHY_TRACE,
    MODE_SCRIPT,
    MODE_SCRIPT_RECORDS,
    MODE_SCRIPT_DETAILS,
    MODE_BRANCHES, /* this and the next three are in the order of enum histogram_view */
    MODE_MEMORY,
    MODE_GROUP,
    MODE_CACHE_LINES,
    MODE_DUMP,
    MODE_LISTINGS,
    MODE_SHARES,
    MODES
};

static const unsigned keeps[MODES] = {
    [MODE_FLAT] = KEEP_ONLY_LEAVES,
    [MODE_COLUMNS] = KEEP_THREADS | KEEP_CPUS,
    [MODE_HTML] = KEEP_THREADS | KEEP_SAMPLE_TIMES,
    [MODE_PPROF] = KEEP_THREADS | KEEP_ADDRESSES | KEEP_INLINED | KEEP_LINES,
    [MODE_FIREFOX] = KEEP_THREADS | KEEP_SAMPLE_TIMES,
};

static void check_locations(const struct location_table *table)
{
    vec_each(location, &table->locations) {
        CHECK((location->kind == LOCATION_CODE) == (location->line_count > 0));
        CHECK(location->first_line + location->line_count <= table->lines.len);
        if (location->mapping == NO_MAPPING)
            continue;
        CHECK(location->mapping < table->mappings.len);
        const struct profile_mapping *mapping = &table->mappings.items[location->mapping];
        CHECK(mapping->start <= location->address);
        CHECK(location->address < mapping->limit || mapping->limit == UINT64_MAX);
    }
    vec_each(line, &table->lines)
        CHECK(line->function < table->functions.len);
}

static void check_sums(const struct profile *profile)
{
    const struct stack_table *stacks = &profile->stacks;
    for (size_t i = 0; i < stacks->nodes.len; i++) {
        struct stack_node node = stacks->nodes.items[i];
        CHECK(node.frame < profile->table.locations.len &&
              (node.parent == NO_NODE || node.parent < i));
        CHECK((node.parent == NO_NODE) ==
              (profile_location(profile, node.frame).kind == LOCATION_ROOT));
    }
    struct stack_weight *sums = calloc(profile->events.len + 1, sizeof *sums);
    CHECK(sums);
    vec_each(weight, &stacks->weights) {
        sums[weight->event].samples += weight->samples;
        CHECK(!__builtin_add_overflow(sums[weight->event].period, weight->period,
                                      &sums[weight->event].period));
    }
    uint64_t samples = 0;
    for (size_t i = 0; i < profile->events.len; i++) {
        const struct event_total *total = &profile->events.items[i];
        CHECK(sums[i].samples == total->samples && sums[i].period == total->period);
        CHECK(total->unnamed <= total->period);
        samples += total->samples;
    }
    CHECK(!(profile->keep & KEEP_SAMPLE_TIMES) || profile->timed_samples.len == samples);
    free(sums);
}

static void check_folded(const struct buf *out, uint64_t period)
{
    for (struct cursor text = {buf_text(out), out->len}; text.left;) {
        struct cursor line = fuzz_part(&text, '\n');
        const char *figure = memrchr(line.at, ' ', line.left);
        CHECK(figure);
        period -= strtoull(figure, NULL, 10);
    }
    CHECK(period == 0);
}

static int write_text(const struct profile *profile, struct report_options options, struct buf *out)
{
    struct tally_error err = {0};
    options.header = true;
    TRY(report_text(profile, &options, out, &err));
    if (options.no_children || !profile->table.functions.len)
        return 0;
    options.callers = options.callees = vec_last(&profile->table.functions)->name;
    check_error(report_text(profile, &options, out, &err), &err);
    return 0;
}

static int write_profile(const struct profile *profile, enum output_mode mode, uint32_t event,
                         struct buf *out)
{
    static const struct filter none;
    struct report_options options = {
        .event = EVERY_EVENT,
        .percent_limit = -1,
        .no_children = mode == MODE_FLAT,
        .keys = {{KEY_COMM, KEY_TID, KEY_CPU, KEY_FILE, KEY_SYMBOL}, 5},
        .graph = {.shape = profile->table.functions.len % GRAPH_NONE, .threshold = 0.5},
        .hierarchy = profile->table.locations.len % 2,
        .show_modes = true,
        .row_filter = &none,
        .filter = &none,
    };
    switch (mode) {
    case MODE_COLUMNS:
        return report_columns(profile, &options, out);
    case MODE_JSON:
        return report_json(profile, &options, out);
    case MODE_FOLDED:
        return report_folded(profile, event, out);
    case MODE_SVG:
        return picture_svg(profile, event, out);
    case MODE_HTML:
        return picture_html(profile, event, &(struct page_options){0}, out);
    case MODE_PPROF:
        return export_pprof(profile, event, out);
    case MODE_FIREFOX:
        return export_firefox(profile, event, out);
    default:
        return write_text(profile, options, out);
    }
}

static int report(const struct replay_options *source, enum output_mode mode,
                  struct tally_error *err)
{
    GUARD(profile_fini) struct profile profile = {0};
    TRY(profile_read(&profile, source, keeps[mode], err));
    check_locations(&profile.table);
    check_sums(&profile);
    uint32_t event = profile_next_event(&profile, 0);
    event = event < profile.events.len ? event : 0;
    GUARD(buf_fini) struct buf out = {0};
    CHECK(write_profile(&profile, mode, event, &out) == 0);
    if (mode == MODE_JSON || mode == MODE_FIREFOX)
        check_json(&out);
    else if (mode != MODE_PPROF)
        check_text(&out);
    if (mode == MODE_FOLDED)
        check_folded(&out, profile_total(&profile, event).period);
    return 0;
}

static void check_times(const struct time_summary *summary)
{
    const struct timeline *timeline = summary->timeline;
    uint64_t on_path = 0;
    vec_each(row, &summary->path.rows)
        on_path += row->ns;
    CHECK(on_path == timeline->end - timeline->start || !summary->path.rows.len);
    vec_each(site, &summary->waits) {
        uint64_t blamed = 0;
        vec_each(row, &site->blame.rows)
            blamed += row->ns;
        CHECK(blamed == site->total_ns);
    }
    for (size_t i = 0; i < timeline->threads.len; i++) {
        const struct timeline_thread *thread = &timeline->threads.items[i];
        const uint64_t *ns = summary->threads.items[i].ns;
        CHECK(ns[STATE_RUNNING] + ns[STATE_RUNNABLE] + ns[STATE_BLOCKED] + ns[STATE_UNKNOWN] ==
              thread->end - thread->start);
    }
}

static int why(const struct replay_options *source, enum output_mode mode, struct tally_error *err)
{
    GUARD(timeline_fini) struct timeline timeline = {0};
    GUARD(time_summary_fini) struct time_summary summary = {0};
    int rc = timeline_read(&timeline, source, 0, err);
    if (rc < 0)
        return rc == -ENODATA ? 0 : rc;
    CHECK(time_summary_init(&summary, &timeline) == 0);
    check_times(&summary);
    why_add_notes(&summary, &timeline.profile.notes);
    GUARD(buf_fini) struct buf text = {0};
    CHECK(why_text(&summary, &(struct why_options){.width = 80}, &text) == 0);
    check_text(&text);
    GUARD(buf_fini) struct buf out = {0};
    if (mode == MODE_WHY_FOLDED) {
        CHECK(timeline_weigh_path(&timeline) == 0);
        CHECK(report_folded(&timeline.profile, 0, &out) == 0);
        check_folded(&out, summary.path.rows.len ? timeline.end - timeline.start : 0);
        CHECK(picture_svg(&timeline.profile, 0, &out) == 0);
        check_text(&out);
    } else if (mode == MODE_WHY_HTML) {
        CHECK(picture_html_timeline(&timeline, &summary, buf_text(&text), &out) == 0);
        check_text(&out);
    } else {
        CHECK((mode == MODE_WHY ? why_json(&summary, &out)
                                : export_trace(&timeline, &timeline.profile.notes, &out)) == 0);
        check_json(&out);
    }
    return 0;
}

static int script(const struct replay_options *source, enum output_mode mode, size_t size,
                  struct tally_error *err)
{
    /* One at a time, since a field that the recording lacks is an error. */
    static const char *const details[] = {
        "+addr",    "+data_src",   "+weight,+ins_lat", "+uregs",
        "+brstack", "+brstacksym", "+brstackoff",      "+srcline,+misc,+cut",
    };
    struct script_options options = {.max_frames = UINT64_MAX};
    if (mode == MODE_SCRIPT_RECORDS) {
        options.show = REPLAY_TASK | REPLAY_MAPPING | REPLAY_SWITCH | REPLAY_LOSS;
        options.header = options.nanoseconds = options.hide_stacks = true;
        options.times = TIME_SINCE_PREVIOUS;
    } else if (mode == MODE_SCRIPT_DETAILS) {
        CHECK(fields_parse(&options.fields, details[size % ARRAY_LEN(details)], err) == 0);
    }
    int rc = script_run(&options, source, err);
    GUARD(buf_fini) struct buf out = {0};
    fuzz_take_stdout(&out);
    check_text(&out);
    return rc;
}

static int histogram(struct replay_options *source, enum output_mode mode, size_t size,
                     struct tally_error *err)
{
    struct histogram_options options = {1U << (mode - MODE_BRANCHES), .json = size / 8 % 2};
    for (enum histogram_key key = 0; key < BY_PHYS_ADDRESS && size / 16 % 2; key++)
        if (histogram_key_info[key].views & options.view && key != BY_SAMPLED_CPU)
            options.keys.items[options.keys.len++] = key;
    GUARD(histogram_fini) struct histogram made = {0};
    int rc = histogram_read(&made, &options, source, err);
    if (rc < 0)
        return rc == -ENODATA ? 0 : rc;
    uint64_t count = 0;
    vec_each(row, &made.rows)
        count += row->sums.count;
    vec_each(table, &made.tables)
        count -= table->sums.count;
    CHECK(count == 0);
    GUARD(buf_fini) struct buf out = {0};
    CHECK(histogram_write(&made, &out) == 0);
    (options.json ? check_json : check_text)(&out);
    return 0;
}

static int dump(struct replay_options *source, struct tally_error *err)
{
    source->as_perf = true;
    int rc = contents_dump(source, true, true, err);
    GUARD(buf_fini) struct buf out = {0};
    fuzz_take_stdout(&out);
    check_text(&out);
    return rc;
}

static int listings(struct replay_options *source, struct tally_error *err)
{
    GUARD(replay_close) struct replay events = {0};
    GUARD(replay_close) struct replay ids = {0};
    GUARD(replay_close) struct replay tasks = {0};
    GUARD(buf_fini) struct buf out = {0};
    struct replay_options with_tasks = *source;
    with_tasks.kinds = REPLAY_TASK;
    TRY(replay_open(&events, source, err));
    TRY(contents_events(&events, &(struct event_listing){true, true, true, true}, &out, err));
    TRY(replay_open(&ids, source, err));
    TRY(contents_build_ids(&ids, true, &out, err));
    TRY(replay_open(&tasks, &with_tasks, err));
    TRY(contents_tasks(&tasks, &out, err));
    TRY(contents_thread_counts(source, &out, err));
    check_text(&out);
    return 0;
}

static int shares(const struct replay_options *source, size_t size, struct tally_error *err)
{
    GUARD(profile_fini) struct profile profile = {0};
    TRY(profile_read(&profile, source, KEEP_THREADS | KEEP_ONLY_LEAVES, err));
    uint32_t event = profile_next_event(&profile, 0);
    if (event == profile.events.len)
        return 0;
    const struct diff_run runs[] = {{profile, event}, {profile, event}, {profile, NO_EVENT}};
    struct share_options options = {{{KEY_TID, KEY_FILE, KEY_SYMBOL}, 3},
                                    size / 8 % (COMPUTE_WEIGHTED + 1),
                                    {1, 2},
                                    1,
                                    &source->filter,
                                    .periods = true,
                                    .formula = true};
    GUARD(buf_fini) struct buf out = {0};
    CHECK(shares_write(runs, ARRAY_LEN(runs), &options, &out) == 0);
    check_text(&out);
    return 0;
}

static bool run(struct cursor input, unsigned mode)
{
    struct path kallsyms;
    path_printf(&kallsyms, "%s/kallsyms", fuzz_folder());
    struct replay_options source = {
        .input = fuzz_file("perf.data", input),
        .names = {.symfs = fuzz_folder(), .kallsyms = kallsyms.text},
    };
    struct tally_error err = {0};
    int rc = mode == MODE_SHARES     ? shares(&source, input.left, &err)
             : mode == MODE_LISTINGS ? listings(&source, &err)
             : mode == MODE_DUMP     ? dump(&source, &err)
             : mode >= MODE_BRANCHES ? histogram(&source, mode, input.left, &err)
             : mode >= MODE_SCRIPT   ? script(&source, mode, input.left, &err)
             : mode >= MODE_WHY      ? why(&source, mode, &err)
                                     : report(&source, mode, &err);
    check_error(rc, &err);
    return rc == 0;
}

/* What a recording can name: a program to unwind, a kernel, and a process's generated code. */
static void prepare(void)
{
    const struct cursor functions[PROGRAM_FUNCTIONS] = {
        cursor_of((const char[]){DW_CFA_undefined, ARCH_RA, 0}), cursor_of(""), cursor_of(""),
        cursor_of("")};
    GUARD(buf_fini) struct buf program = {0};
    program_make(functions, &program);
    fuzz_file("kallsyms", cursor_of("ffffffff81000000 T _text\nffffffff81000010 T _stext\n"
                                    "ffffffff81400000 T _etext\nffffffff82000000 t f\t[xfs]\n"));
    fuzz_file("app", (struct cursor){program.data, program.len});
    fuzz_file("tmp/perf-10.map",
              cursor_of("7000 100 py::</script>\x1b;\xff\n7100 100 _Z1fIiEvT_\n"));
}

const struct fuzz_target recording_target = {"recording", run, MODES, prepare};
