#include "cmd/cli/sampling_options.h"
#include "cmd/serve/serve.h"

#define DEFAULT_ADDRESS "127.0.0.1:9753"

enum {
    OPT_LISTEN = OPT_AFTER_SAMPLING,
    OPT_TEXTFILE,
    OPT_MAX_SERIES,
    OPT_PROFILE,
    DEFAULT_INTERVAL_MS = 15000,
    DEFAULT_PROFILE_HZ = 19, /* a prime, so that it does not keep step with periodic work */
};

static const struct cli_option options[] = {
    EVENT_OPTIONS,
    METRIC_OPTIONS,
    {.help = "Target (by default every CPU)"},
    TASK_AND_CPU_OPTIONS,
    {'G', "cgroup", "GLOB,...", "every event in each cgroup that matches, now or later"},
    {OPT_EACH_CGROUP, "for-each-cgroup", "GLOB,...", "the same"},
    BREAKDOWN_OPTIONS("a series"),
    {.help = "Serving"},
    {OPT_LISTEN, "listen", "ADDR:PORT", "answer /metrics there; by default " DEFAULT_ADDRESS},
    {OPT_TEXTFILE, "textfile", "FILE", "write FILE for node_exporter instead"},
    {'I', "interval", "MS", "write it every MS milliseconds; by default 15000"},
    {OPT_MAX_SERIES, "max-series", "N", "leave out the cgroups beyond N series; by default 100000"},
    {.help = "Profiles"},
    {OPT_PROFILE, "profile", NULL, "also answer /debug/pprof/profile?seconds=N"},
    {'F', "freq", "HZ", "samples a second; by default 19"},
    {OPT_SAMPLER, "sampler", "HOW", .choices = sampler_choices},
};

static const struct cli_syntax syntax = {
    .command = "serve",
    .usage = "usage: tally serve [OPTION]...\n\n"
             "Counts until it is told to end, and gives the running totals to Prometheus.\n",
    .examples = "  tally serve -M ipc,watts --per-socket             each socket of the machine\n"
                "  tally serve -G '/,system.slice/*.service'         the machine and each service\n"
                "  tally serve --listen 127.0.0.1:9000 -p 1234       one process\n"
                "  tally serve --profile -p 1234                     and its profiles, for pprof\n"
                "  tally serve --textfile tally.prom                 for node_exporter\n",
    .options = options,
    .option_count = ARRAY_LEN(options),
};

static int handle(void *context, const struct cli_option *option, const char *text,
                  struct tally_error *err)
{
    struct serve_options *serve = context;
    switch (option->id) {
    case OPT_LISTEN:
        serve->listen = text;
        return 0;
    case OPT_TEXTFILE:
        serve->textfile = text;
        return *text ? 0 : error_set(err, EINVAL, "--textfile names no file");
    case 'I':
        return cli_number(option, text, 10, UINT32_MAX, &serve->interval_ms, err);
    case OPT_MAX_SERIES:
        return cli_number(option, text, 1, UINT32_MAX, &serve->max_series, err);
    case OPT_PROFILE:
        serve->profiles = true;
        return 0;
    case 'F':
        return cli_number(option, text, 1, UINT32_MAX, &serve->profile.frequency, err);
    case OPT_SAMPLER:
        return cli_choose(option, text, &serve->profile.sampler, err);
    case 'G':
    case OPT_EACH_CGROUP:
        serve->selection.has_cgroups = true;
        return vec_push(&serve->cgroups, text) < 0 ? error_oom(err) : 0;
    default:
        return selection_options_handle(&serve->selection, option, text, err);
    }
}

static int parse(struct serve_options *serve, int argc, char **argv, struct tally_error *err)
{
    struct selection *selection = &serve->selection;
    int words = argc;
    int rc = cli_parse(&syntax, argc, argv, handle, serve, &words, err);
    if (rc)
        return rc;
    if (words < argc)
        return error_set_hint(err, EINVAL, "start it yourself, and name it with -p or -G",
                              "serve runs no command, such as '%.100s'", argv[words]);
    if (serve->interval_ms && !serve->textfile)
        return error_set_hint(err, EINVAL, "over HTTP, the counters are read at each scrape",
                              "-I needs --textfile");
    if (!serve->profiles && (serve->profile.frequency || serve->profile.sampler != SAMPLER_AUTO))
        return error_set(err, EINVAL, "%s needs --profile",
                         serve->profile.frequency ? "-F" : "--sampler");
    if (!serve->profile.frequency)
        serve->profile.frequency = DEFAULT_PROFILE_HZ;
    if (!serve->interval_ms)
        serve->interval_ms = DEFAULT_INTERVAL_MS;
    if (!serve->listen && (!serve->textfile || serve->profiles))
        serve->listen = DEFAULT_ADDRESS;
    return selection_prepare(selection, (struct run_mode){0}, err);
}

int command_serve(int argc, char **argv)
{
    struct tally_error err;
    struct serve_options serve = {.max_series = LIMIT_SERIES,
                                  .profile = {.sampler = SAMPLER_AUTO, .command_line = argv - 1}};
    selection_init(&serve.selection);
    int rc = parse(&serve, argc, argv, &err);
    if (rc == 0)
        rc = serve_run(&serve, &err);
    int status = rc < 0 ? cli_fail(&err, serve.selection.failed_text) : 0;
    selection_fini(&serve.selection);
    vec_fini(&serve.cgroups);
    return status;
}
