#include <getopt.h>

#include "cmd/cli/input_options.h"
#include "cmd/cli/sampling_options.h"
#include "io/sink.h"
#include "model/latency/reader.h"
#include "sys/clock.h"
#include "trace/probes/hit_cost.h"
#include "trace/recorder/session.h"
#include "views/latency/latency.h"

enum {
    OPT_SLOWER_THAN = OPT_AFTER_SAMPLING,
    OPT_FORMAT,
    OPT_ROWS,
    USUAL_ROWS = 8,
    MOST_ROWS = 1000,
    USUAL_FREQUENCY = 1999, /* a slow call may still be over in a millisecond */
};

static const struct cli_choice format_choices[] = {{"text", false}, {"json", true}, {0}};

static const struct cli_option options[] = {
    {.help = "Target (by default the command, with its threads and descendants)"},
    TARGET_OPTIONS,
    {.help = "Recording"},
    {OPT_SLOWER_THAN, "slower-than", "TIME", "which calls are slow, such as 1500us"},
    {'F', "freq", "HZ", "samples a second of running code; by default 1999"},
    {OPT_CALL_GRAPH, "call-graph", "HOW", "dwarf[,BYTES] (the default), fp or none"},
    {'m', "mmap-pages", "N", "each CPU's ring, in pages or with K or M"},
    {.help = "Output"},
    {OPT_FORMAT, "format", "FORMAT", .choices = format_choices},
    {'j', "json", NULL, "the same as --format json"},
    OUTPUT_OPTION,
    {OPT_ROWS, "rows", "N", "up to N causes for each function; by default 8"},
    PLUMBING_OPTION,
};

static const struct cli_syntax syntax = {
    .command = "latency",
    .usage = "usage: tally latency [OPTION]... PATH:FUNCTION... [--] [COMMAND [ARGUMENT]...]\n\n"
             "Times each call of a function, and tells what the slow calls did that the others did "
             "not.\n",
    .examples =
        "  tally latency ./app:handle -- ./app\n"
        "  tally latency --slower-than 2ms './server:db::*' -p 1234 -- sleep 10\n"
        "  tally latency usdt:./app:app:query -- ./app    from query__start to query__done\n"
        "  tally latency region:./app:solve -- ./app      a region of libtally\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
    .stop_at_word = true,
};

struct latency_request {
    struct setup setup;
    struct probe_sites sites;
    struct extra_event *events; /* one for each of the sites' files */
    const char *output;
    unsigned is_json;
    bool shows_plumbing;
    uint64_t threshold_ns, rows;
};

static void request_fini(struct latency_request *request)
{
    setup_fini(&request->setup);
    probe_sites_fini(&request->sites);
}

static int parse_time(const char *text, uint64_t *ns, struct tally_error *err)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    char *unit;
    double value = strtod(text, &unit);
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        if (streq(unit, units[i]) && value >= 1 && value < 1e18) {
            *ns = (uint64_t)(value + 0.5);
            return 0;
        }
        value *= 1000;
    }
    return error_set_hint(err, EINVAL, "give a unit (ns, us, ms or s), as in 1500us",
                          "--slower-than: '%.100s' is not a time above zero", text);
}

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct latency_request *request = context;
    switch (option->id) {
    case OPT_SLOWER_THAN:
        return parse_time(text, &request->threshold_ns, err);
    case OPT_FORMAT:
        return cli_choose(option, text, &request->is_json, err);
    case 'j':
        request->is_json = true;
        return 0;
    case 'o':
        request->output = text;
        return 0;
    case OPT_SHOW_PLUMBING:
        request->shows_plumbing = true;
        return 0;
    case OPT_ROWS:
        return cli_number(option, text, 1, MOST_ROWS, &request->rows, err);
    default:
        return sampling_handle(&request->setup, option, text, err);
    }
}

/* Takes PATH:FUNCTION, usdt:PATH:SPAN or region:PATH:NAME. */
static int add_subject(struct latency_request *request, const char *word, struct tally_error *err)
{
    const char *usdt = after_prefix(word, "usdt:");
    const char *region = after_prefix(word, "region:");
    const char *start = usdt ?: region ?: after_prefix(word, "uprobe:") ?: word;
    const char *colon = strchr(start, ':');
    if (!colon || colon == start || !colon[1] || colon[1] == ':')
        return error_set_hint(err, EINVAL, "as in ./server:handle_request",
                              "'%.200s' does not name a file and then what to time in it", word);
    struct path path;
    const char *name = arena_strndup(&request->sites.arena, start, (size_t)(colon - start));
    TRY(request->sites.arena.failed ? error_oom(err) : probe_find_file(name, &path, err));
    return (usdt     ? probe_sites_add_usdt
            : region ? probe_sites_add_regions
                     : probe_sites_add_functions)(&request->sites, path.text, colon + 1, err);
}

/* Options and subjects come in any order. "--", or a word with no colon, begins the command. */
static int parse(struct latency_request *request, int argc, char **argv, struct tally_error *err)
{
    for (int at = 0;; optind = at + 1) {
        int rc = cli_parse(&syntax, argc, argv, handle, request, &at, err);
        if (rc)
            return rc;
        if (at < argc && !streq(argv[at - 1], "--") && strchr(argv[at], ':')) {
            TRY(add_subject(request, argv[at], err));
            continue;
        }
        request->setup.selection.argv = at < argc ? argv + at : NULL;
        break;
    }
    const struct selection *s = &request->setup.selection;
    if (!request->sites.files.len)
        return error_set_hint(err, EINVAL, "as in 'tally latency ./app:handle -- ./app'",
                              "there is no function to time");
    if (!s->argv && !s->pids.len && !s->tids.len && !s->all_cpus && !s->cpu_list && !s->has_cgroups)
        return error_set_hint(err, EINVAL, "give a command after --, or -p PID",
                              "there is nothing to run or attach to");
    return 0;
}

static int add_events(struct latency_request *request, struct tally_error *err)
{
    struct probe_sites *sites = &request->sites;
    request->events = arena_new(&sites->arena, struct extra_event, sites->files.len);
    for (size_t i = 0; request->events && i < sites->files.len; i++) {
        const struct probe *probe = &sites->files.items[i].probe;
        request->events[i] = (struct extra_event){
            arena_printf(&sites->arena, "uprobe:%s:0/name=latency/", probe->where), .probe = probe};
        TRY(selection_add_extra(&request->setup.selection, &request->events[i], err));
    }
    return sites->arena.failed ? error_oom(err) : 0;
}

static int find_events(const struct latency_request *request, struct latency_reader *reader,
                       struct tally_error *err)
{
    const struct plan *plan = &request->setup.selection.plan;
    for (size_t i = 0; i < request->sites.files.len; i++)
        for (size_t series = 0; series < plan->series.len; series++)
            if (plan->series.items[series].event == request->events[i].event &&
                vec_push(&reader->events, request->setup.event_of_series[series]) < 0)
                return error_oom(err);
    return 0;
}

static int follow(struct latency_request *request, struct recording *recording,
                  struct latency *latency, struct tally_error *err)
{
    struct replay_options replay = {"the recording", request->setup.live, REPLAY_TASK | REPLAY_LOSS,
                                    .shows_plumbing = request->shows_plumbing};
    GUARD(latency_reader_fini) struct latency_reader reader = {latency, &request->sites};
    int rc = find_events(request, &reader, err) ?: latency_reader_open(&reader, &replay, err);
    while (rc == 0 && !recording_is_over(recording))
        rc = recording_step(recording, NEVER, err) ?: latency_reader_run(&reader, err);
    int finished = recording_finish(recording, rc ? NULL : err);
    rc = rc ?: finished ?: latency_reader_finish(&reader, err);
    if (rc)
        recording->status = EXIT_TALLY_FAILED;
    return rc;
}

/* Returns 1 if a signal came before anything had run. */
static int record(struct latency_request *request, struct latency *latency, int *status,
                  struct tally_error *err)
{
    struct setup *setup = &request->setup;
    struct record_stream stream = {0};
    struct recording recording;
    setup->wall = setup->without_wakeups = true;
    setup->live = &stream;
    setup->frequency = setup->frequency ?: USUAL_FREQUENCY;
    int rc = recording_start(&recording, setup, &(struct spawn_options){{-1, -1, -1}}, err)
                 ?: follow(request, &recording, latency, err);
    int closed = recording_close(&recording, rc < 0 ? NULL : err);
    *status = recording.status;
    setup->live = NULL;
    buf_fini(&stream.bytes);
    return rc ?: closed;
}

static int answer(const struct latency_request *request, struct latency *latency, struct sink *sink,
                  struct tally_error *err)
{
    TRY(error_if_shortage(err, latency->hits ? probe_hit_cost(&latency->hit_ns) : 0));
    latency_add_notes(latency);
    GUARD(buf_fini) struct buf out = {0};
    int rc = request->is_json ? latency_json(latency, &out)
                              : latency_text(latency, (unsigned)request->rows, &out);
    if (rc < 0 || out.failed || latency->profile.notes.arena.failed)
        return error_oom(err);
    sink_flush(sink, &out);
    return 0;
}

int command_latency(int argc, char **argv)
{
    struct tally_error err;
    GUARD(request_fini) struct latency_request request = {.rows = USUAL_ROWS};
    setup_init(&request.setup);
    request.setup.command_line = argv - 1;
    int rc = parse(&request, argc, argv, &err) ?: add_events(&request, &err);
    if (rc)
        return rc == CLI_HELPED ? 0 : cli_fail(&err, NULL);
    GUARD(latency_fini) struct latency latency = {.threshold_ns = request.threshold_ns};
    struct sink sink;
    int status = 0;
    rc = sink_open(&sink, request.output, STDOUT_FILENO, false, &err)
             ?: record(&request, &latency, &status, &err);
    bool has_run = rc == 0;
    if (has_run)
        rc = answer(&request, &latency, &sink, &err);
    int closed = sink_close(&sink, rc < 0 ? NULL : &err);
    if (rc >= 0 && closed == 0)
        return status;
    cli_fail(&err, NULL);
    return !has_run && status ? status : EXIT_TALLY_FAILED;
}
