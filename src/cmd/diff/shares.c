#include "cmd/diff/shares.h"

#include "base/bounds.h"
#include "base/text.h"
#include "io/sink.h"

const struct cli_choice share_bases[] = {{"absolute", false}, {"relative", true}, {0}};

static bool parse_weights(const char *text, uint64_t weights[SIDES])
{
    char storage[32];
    GUARD(buf_fini) struct buf first = BUF_IN(storage);
    size_t len = strcspn(text, ",");
    buf_add(&first, text, min_u64(len, sizeof storage - 1));
    return text[len] && text_to_u64(buf_text(&first), &weights[BEFORE]) &&
           text_to_u64(text + len + 1, &weights[AFTER]) && weights[BEFORE] && weights[AFTER];
}

static int parse_computation(struct share_options *shares, const char *text,
                             struct tally_error *err)
{
    static const char *const names[] = {"delta-abs", "delta", "ratio"};
    const char *weights = after_prefix(text, "wdiff:");
    for (shares->computation = 0; shares->computation < COMPUTE_WEIGHTED; shares->computation++)
        if (streq(text, names[shares->computation]))
            return 0;
    if (weights && parse_weights(weights, shares->weights))
        return 0;
    return error_set(err, EINVAL,
                     "--compute is delta-abs, delta, ratio or wdiff:WEIGHT,WEIGHT, not '%.100s'",
                     text);
}

static int parse_keys(struct share_options *shares, const char *text, struct tally_error *err)
{
    TRY(keys_parse(&shares->keys, text, err));
    return shares->keys.len ? 0 : error_set(err, EINVAL, "--sort needs a key besides overhead");
}

int shares_handle(struct share_options *shares, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    if (streq(option->name, "compute"))
        return parse_computation(shares, text, err) ?: 1;
    if (streq(option->name, "order"))
        return cli_number(option, text, 0, INT32_MAX, &shares->order, err) ?: 1;
    unsigned relative;
    switch (option->id) {
    case 's':
        return parse_keys(shares, text, err) ?: 1;
    case 't':
        return input_take_separator(text, &shares->separator, err) ?: 1;
    case OPT_PERCENTAGE:
        TRY(cli_choose(option, text, &relative, err));
        shares->relative = relative;
        return 1;
    case 'b':
        return shares->baseline_only = true;
    case 'p':
        return shares->periods = true;
    case 'F':
        return shares->formula = true;
    case 'q':
        return shares->quiet = true;
    default:
        return 0;
    }
}

/* The runs are all on one side, the baseline first. */
static int load_runs(struct diff *diff, const struct share_options *shares,
                     struct input_options *input, char **paths, size_t count,
                     struct tally_error *err)
{
    unsigned keep = input->keep | keys_keep(&shares->keys) | KEEP_ONLY_LEAVES;
    for (size_t i = 0; i < max_u64(count, SIDES); i++) {
        if (vec_push(&diff->sides[BEFORE], (struct diff_run){.event = 0}) < 0)
            return error_oom(err);
        struct diff_run *run = vec_last(&diff->sides[BEFORE]);
        input->replay.input = i < count ? paths[i] : i ? "perf.data" : "perf.data.old";
        TRY(input_load(input, NULL, keep, &run->profile, err));
        TRY(input_choose_event(&run->profile, input->event, &run->event, err));
        if (keys_have(&shares->keys, KEY_CPU) && !profile_total(&run->profile, run->event).has_cpus)
            return error_set_hint(err, EINVAL, NO_CPUS_FIX, NO_CPUS_ERROR, run->profile.input);
        vec_each(note, &run->profile.notes.lines)
            if (!shares->quiet)
                say("tally: note: %s: %s", run->profile.input, *note);
    }
    return 0;
}

/* Gives each run the baseline's event. Returns false if no other run has it. */
static bool pair_events(struct diff *diff, bool is_quiet)
{
    struct diff_run *baseline = diff->sides[BEFORE].items;
    bool is_paired = false;
    for (size_t i = 1; i < diff->sides[BEFORE].len; i++) {
        struct diff_run *run = &baseline[i];
        if (!diff_find_counterpart(baseline, run, &diff->arena))
            run->event = NO_EVENT;
        is_paired |= run->event != NO_EVENT;
        if (run->event == NO_EVENT && !is_quiet)
            say("tally: warning: %s has no event %s", run->profile.input,
                profile_event_name(&baseline->profile, baseline->event));
    }
    return is_paired;
}

int shares_compare(struct share_options *shares, struct input_options *input, char **paths,
                   size_t count, struct tally_error *err)
{
    if (shares->order >= max_u64(count, SIDES))
        return error_set(err, EINVAL, "--order takes the number of a recording, from 0 to %zu",
                         (size_t)max_u64(count, SIDES) - 1);
    shares->filter = &input->replay.filter;
    GUARD(diff_fini) struct diff diff = {0};
    TRY(load_runs(&diff, shares, input, paths, count, err));
    struct diff_run *baseline = diff.sides[BEFORE].items;
    GUARD(buf_fini) struct buf out = {0};
    bool is_paired = false;
    for (size_t tables = 0; baseline->event < baseline->profile.events.len; tables++) {
        if (tables == LIMIT_DIFF_EVENTS)
            return error_set_hint(err, E2BIG, "'tally diff -e' picks an event",
                                  "%.100s has over %d events", baseline->profile.input,
                                  LIMIT_DIFF_EVENTS);
        is_paired |= pair_events(&diff, shares->quiet);
        buf_puts(&out, tables && !shares->quiet ? "\n" : "");
        if (diff.arena.failed || shares_write(baseline, diff.sides[BEFORE].len, shares, &out) < 0)
            return error_oom(err);
        if (input->event)
            break;
        baseline->event = profile_next_event(&baseline->profile, baseline->event + 1);
    }
    if (!is_paired)
        return error_set_hint(err, EINVAL, "record all with the same -e or --wall",
                              "no other recording has an event of %.100s", baseline->profile.input);
    return cli_write(input->output, &out, err);
}

static const struct cli_option perf_options[] = {
    {.help = "Options"},
    SHARE_OPTIONS('c', 'o'),
    FILTER_OPTIONS_WITH('C', OPT_FILTERS + FILTER_CPUS),
    NAME_OPTIONS,
};

static const struct cli_syntax perf_syntax = {
    .command = "diff",
    .usage = "usage: perf diff [OPTION]... [BASELINE [FILE]...]\n\n"
             "Shows how each function's share changed from a baseline, by default from\n"
             "perf.data.old to perf.data.\n",
    .examples = "  perf diff old.data new.data newer.data\n"
                "  perf diff -c ratio -s comm,sym\n",
    .options = perf_options,
    .option_count = ARRAY_LEN(perf_options),
};

struct perf_diff_request {
    struct input_options input;
    struct share_options shares;
};

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct perf_diff_request *request = context;
    int taken = shares_handle(&request->shares, option, text, err);
    return taken < 0 ? taken : taken ? 0 : input_handle(&request->input, option, text, err);
}

int command_perf_diff(int argc, char **argv)
{
    struct tally_error err;
    struct perf_diff_request request = {.shares = SHARE_DEFAULTS};
    input_init(&request.input);
    int words = argc;
    int rc = cli_parse(&perf_syntax, argc, argv, handle, &request, &words, &err);
    if (rc == 0)
        rc = shares_compare(&request.shares, &request.input, argv + words, (size_t)(argc - words),
                            &err);
    input_fini(&request.input);
    return rc < 0 ? cli_fail(&err, NULL) : 0;
}
