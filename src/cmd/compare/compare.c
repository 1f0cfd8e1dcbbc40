#include "cmd/compare/compare.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/bounds.h"
#include "base/escape.h"
#include "cmd/compare/document.h"
#include "cmd/compare/print.h"
#include "cmd/compare/shell_words.h"
#include "io/sink.h"
#include "sys/file.h"
#include "sys/replace.h"
#include "target/launch/unfollowed.h"

#define DEFAULTS "page-faults,{cycles,instructions}:W"

enum {
    DEFAULT_EVENTS = 3,
};

void compare_init(struct compare *compare)
{
    *compare = (struct compare){
        .limits = {.warmups = 1, .budget_ns = 10 * NS_PER_SEC, .least_runs = 5, .precision = 0.01},
        .status = EXIT_TALLY_FAILED};
    selection_init(&compare->selection);
}

void compare_fini(struct compare *compare)
{
    comparison_fini(&compare->comparison);
    selection_fini(&compare->selection);
    metric_options_fini(&compare->metric_options);
    tables_fini(&compare->tables);
    vec_fini(&compare->events);
    vec_fini(&compare->prepares);
    buf_fini(&compare->errors);
}

static int check_options(const struct compare *compare, struct tally_error *err)
{
    size_t count = compare->line_count;
    if (!count)
        return error_set_hint(err, EINVAL, "as in: tally compare 'gzip -1 -c big' 'gzip -9 -c big'",
                              "compare needs commands, each as one argument");
    if (count > LIMIT_COMPARED)
        return error_set(err, E2BIG, "there are more than %d commands", LIMIT_COMPARED);
    if (compare->prepares.len > 1 && compare->prepares.len != count)
        return error_set_hint(err, EINVAL, "give it once for all, or once for each",
                              "--prepare is given %zu times for %zu command%s",
                              compare->prepares.len, count, plural(count));
    if (compare->comparison.gates.len && count == 1 && !compare->comparison.baseline)
        return error_set_hint(err, EINVAL, "give a second command, or a --baseline",
                              "--fail-above has nothing to compare with");
    return compare->save ? replace_check(compare->save, err) : 0;
}

static int add_commands(struct compare *compare, struct tally_error *err)
{
    struct comparison *comparison = &compare->comparison;
    struct arena *arena = &comparison->arena;
    for (size_t i = 0; i < compare->line_count; i++) {
        struct compared_command command = {.line = compare->lines[i]};
        snprintf(command.label, sizeof command.label, "%zu", i + 1);
        if (compare->shell)
            command.argv = words_for_shell(command.line, arena);
        else
            TRY(words_split(command.line, arena, &command.argv, err));
        if (compare->prepares.len) {
            command.prepare_line = compare->prepares.items[compare->prepares.len > 1 ? i : 0];
            command.prepare = words_for_shell(command.prepare_line, arena);
        }
        if (arena->failed || vec_push(&comparison->commands, command) < 0)
            return error_oom(err);
    }
    for (size_t i = 1; i < comparison->commands.len; i++)
        comparison->commands.items[i].reference = comparison->commands.items;
    return 0;
}

static int copy_strings(const string_vec *from, string_vec *to)
{
    vec_each(text, from)
        TRY(vec_push(to, *text));
    return 0;
}

static int copy_metric_options(struct compare *compare)
{
    struct metric_options *options = &compare->selection.metric_options;
    *options = compare->metric_options;
    options->names = options->definitions = (string_vec){0};
    TRY(copy_strings(&compare->metric_options.names, &options->names));
    TRY(copy_strings(&compare->metric_options.definitions, &options->definitions));
    options->no_threshold = true;
    return copy_strings(&compare->tables.paths, &compare->selection.tables.paths);
}

/* Plans the events and metrics that were named, or else the default ones, and then `extras`. */
static int make_selection(struct compare *compare, const string_vec *extras,
                          struct tally_error *err)
{
    struct selection *selection = &compare->selection;
    selection_fini(selection);
    selection_init(selection);
    selection->argv = compare->comparison.commands.items->argv;
    if (copy_metric_options(compare) < 0)
        return error_oom(err);
    bool named = compare->events.len || metric_options_any(&compare->metric_options);
    int rc =
        named ? 0 : vec_push(&selection->event_options, (struct event_option){.text = DEFAULTS});
    vec_each(list, &compare->events)
        rc |= vec_push(&selection->event_options, (struct event_option){.text = *list});
    vec_each(extra, extras)
        rc |= vec_push(&selection->event_options, (struct event_option){.text = *extra});
    if (rc < 0)
        return error_oom(err);
    TRY(selection_prepare(selection, (struct run_mode){0}, err));
    for (size_t i = 0; !named && i < DEFAULT_EVENTS; i++)
        selection->events.events.items[i].optional = true;
    return 0;
}

/* An event that only a gate names is counted too. */
static int plan_events(struct compare *compare, struct tally_error *err)
{
    const struct selection *selection = &compare->selection;
    GUARD(string_vec_fini) string_vec extras = {0};
    TRY(make_selection(compare, &extras, err));
    vec_each(gate, &compare->comparison.gates) {
        if (meter_find_quantity(selection, gate->name) != SIZE_MAX)
            continue;
        TRY(vec_push(&extras, gate->name) < 0 ? error_oom(err)
                                              : make_selection(compare, &extras, err));
    }
    vec_each(gate, &compare->comparison.gates) {
        gate->quantity = meter_find_quantity(selection, gate->name);
        if (gate->quantity == SIZE_MAX)
            return error_set(err, EINVAL, "--fail-above takes one event at a time, not '%.200s'",
                             gate->name);
    }
    return 0;
}

/* Refuses a gate that could never trip, before any command is run. */
static int check_gate(struct comparison *comparison, const struct gate *gate,
                      struct tally_error *err)
{
    const struct compared_quantity *quantity = &comparison->quantities.items[gate->quantity];
    if (quantity->absent.reason)
        return error_set_hint(err, ENOTSUP, quantity->absent.fix,
                              "--fail-above: %.100s cannot be counted: %s", quantity->name,
                              quantity->absent.reason);
    vec_each(command, &comparison->commands) {
        if (!comparison->baseline)
            break;
        struct sample_summary saved;
        if (estimate_summary(&command->reference->measures[gate->quantity].samples, 0, &saved) < 0)
            return error_oom(err);
        if (saved.count < 2)
            return error_set_hint(
                err, EINVAL, "save it again with the same events, as the same kind of user",
                "--fail-above: the baseline %.200s has no counts of %.100s to compare with",
                comparison->baseline, quantity->name);
    }
    return 0;
}

/* The read may wait on a pipe or a terminal, so signals must be able to end it. */
static int read_baseline(struct comparison *comparison, const struct signals *signals,
                         struct tally_error *err)
{
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, &signals->mask, &blocked);
    int rc = baseline_read(comparison, err);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    return rc;
}

static int prepare(struct compare *compare, struct meter *meter, struct tally_error *err)
{
    struct comparison *comparison = &compare->comparison;
    /* If one command needs the fallback, all get it, so that their figures are comparable. */
    vec_each(command, &comparison->commands)
        TRY(unfollowed_predict(&meter->selection->plan, command->argv[0], err));
    TRY(meter_init(meter, err));
    vec_each(command, &comparison->commands)
        if (comparison_add_measures(comparison, command) < 0)
            return error_oom(err);
    TRY(error_if_shortage(err, platform_describe(&comparison->platform, &comparison->arena)));
    if (comparison->baseline)
        TRY(read_baseline(comparison, meter->launcher.signals, err));
    vec_each(gate, &comparison->gates)
        TRY(check_gate(comparison, gate, err));
    return 0;
}

static void quote_errors(struct meter *meter, struct buf *out)
{
    struct buf *errors = &meter->errors;
    while (errors->len && errors->data[errors->len - 1] == '\n')
        errors->len--;
    if (!errors->len)
        return;
    size_t start = errors->len;
    for (size_t lines = 0;
         start && (errors->data[start - 1] != '\n' || ++lines < LIMIT_ERROR_LINES);)
        start--;
    buf_puts(out, start || meter->errors_cut ? "  its stderr ended with:\n" : "  its stderr:\n");
    errors->data[errors->len] = '\0';
    for (size_t len; start < errors->len; start += len + 1) {
        len = strcspn(errors->data + start, "\n");
        errors->data[start + len] = '\0';
        buf_puts(out, "    ");
        escape_terminal(out, errors->data + start);
        buf_putc(out, '\n');
    }
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return a && b && stat(a, &first) == 0 && stat(b, &second) == 0 && file_is_same(&first, &second);
}

/*
 * A saved file is not replaced by a partial result, nor a baseline by a run that failed its gate.
 */
static bool should_save(struct compare *compare)
{
    struct comparison *comparison = &compare->comparison;
    const char *why_not = NULL;
    if (comparison->end_reason >= ENDED_BY_SIGNAL)
        why_not = "the runs were cut short";
    else if (comparison_gate_state(comparison) >= GATE_TRIPPED &&
             is_same_file(compare->save, comparison->baseline))
        why_not = "it is the baseline, and a gate did not pass";
    if (compare->save && why_not)
        notes_add(&comparison->notes, "nothing is saved to %s: %s", compare->save, why_not);
    return compare->save && !why_not;
}

static void note_memory_floor(struct comparison *comparison, uint64_t floor_bytes)
{
    vec_each(command, &comparison->commands)
        if (command->measures[PEAK_MEMORY].summary.median <= (double)floor_bytes)
            notes_add(&comparison->notes,
                      "the peak memory of command %s is an upper bound: the kernel reports no less "
                      "than that of the process that starts it",
                      command->label);
}

/* Repeats warnings and failed gates on stderr, for when the report goes to a file or a program. */
static void say_warnings(const struct comparison *comparison)
{
    vec_each(note, &comparison->notes.lines)
        if (after_prefix(*note, "warning: "))
            say("tally: %s", *note);
    vec_each(gate, &comparison->gates) {
        vec_each(command, &comparison->commands) {
            if (!command->reference || gate_state(gate, command) == GATE_PASSED)
                continue;
            char storage[LIMIT_SAID_LINE];
            GUARD(buf_fini) struct buf text = BUF_IN(storage);
            print_gate(comparison, gate, command, &text);
            say("tally: %s", buf_text(&text));
        }
    }
}

static int report(struct compare *compare, const struct meter *meter, struct sink *sink,
                  struct tally_error *err)
{
    struct comparison *comparison = &compare->comparison;
    if (comparison_finish(comparison) < 0)
        return error_oom(err);
    note_memory_floor(comparison, meter->floor_bytes);
    bool saves = should_save(compare);
    GUARD(buf_fini) struct buf out = {0};
    if (compare->format == COMPARE_JSON)
        document_write(comparison, &out);
    else if (compare->format == COMPARE_MARKDOWN)
        print_markdown(comparison, &out);
    else
        print_text(comparison, look_wants_colour(sink->fd), &out);
    if (out.failed || comparison->notes.arena.failed)
        return error_oom(err);
    sink_flush(sink, &out);
    if (compare->format != COMPARE_TEXT || sink->owned)
        say_warnings(comparison);
    if (!saves)
        return 0;
    document_write(comparison, &out);
    return out.failed ? error_oom(err) : replace_file(compare->save, &out, err);
}

static int run_and_report(struct compare *compare, struct rounds *rounds, struct sink *sink,
                          struct tally_error *err)
{
    struct comparison *comparison = &compare->comparison;
    TRY(prepare(compare, rounds->meter, err));
    int rc = rounds_run(rounds, err);
    if (rc == -ECANCELED)
        quote_errors(rounds->meter, &compare->errors);
    /* Results that may be incomplete go to stderr, and do not replace an earlier file. */
    if (sink->stale && error_is_shortage(-rc))
        sink->failure = -rc;
    int reported = comparison->rounds ? report(compare, rounds->meter, sink, rc ? NULL : err) : 0;
    if (rc < 0 || reported < 0) {
        compare->status = rounds->status ? rounds->status : EXIT_TALLY_FAILED;
        return rc < 0 ? rc : reported;
    }
    if (rounds->signal) {
        compare->status = 128 + rounds->signal;
        return comparison->rounds ? 0 : error_set(err, EINTR, "stopped before any round was whole");
    }
    enum gate_state gates = comparison_gate_state(comparison);
    if (gates == GATE_UNMEASURED)
        return error_set(err, ENODATA, "--fail-above: a gate had no values to check");
    compare->status = gates == GATE_TRIPPED ? EXIT_GATE_TRIPPED : 0;
    return 0;
}

static int launch(struct compare *compare, const struct signals *signals, struct sink *sink,
                  struct tally_error *err)
{
    struct rounds rounds = {.limits = &compare->limits};
    struct meter meter = {&compare->comparison, &compare->selection, rounds_show_progress, &rounds};
    rounds.meter = &meter;
    int rc = launcher_start(&meter.launcher, signals, compare->show_output, err);
    if (rc == 0)
        rc = plan_events(compare, err);
    pid_t probe_cleaner =
        rc == 0 && plan_defines_probes(&compare->selection.plan) ? spawn_probe_cleaner() : 0;
    if (rc == 0)
        rc = run_and_report(compare, &rounds, sink, err);
    meter_fini(&meter);
    spawn_stop_probe_cleaner(probe_cleaner);
    return rc;
}

int compare_run(struct compare *compare, struct tally_error *err)
{
    TRY(check_options(compare, err));
    TRY(add_commands(compare, err));
    GUARD(signals_fini) struct signals signals;
    TRY(signals_init(&signals, err));
    struct sink sink;
    int rc = sink_open_masked(&sink, compare->output, STDOUT_FILENO, false, &signals.mask, err);
    if (rc == 0)
        rc = launch(compare, &signals, &sink, err);
    int closed = sink_close(&sink, rc < 0 ? NULL : err);
    if (rc == 0 && closed < 0)
        compare->status = EXIT_TALLY_FAILED;
    return rc < 0 ? rc : closed;
}
