#include "cmd/compare/rounds.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>

#include "cmd/compare/schedule.h"
#include "sys/clock.h"

void rounds_show_progress(void *context)
{
    struct rounds *rounds = context;
    const struct comparison *comparison = rounds->meter->comparison;
    const struct run_limits *limits = rounds->limits;
    if (!rounds->progress.wanted)
        return;
    uint64_t elapsed = clock_now() - rounds->start_ns;
    uint64_t planned = rounds->warm ? limits->runs : limits->warmups;
    uint64_t least = planned ? planned : limits->least_runs;
    double share = (double)rounds->runs / (double)(least * comparison->commands.len);
    if (!planned && (double)elapsed < share * (double)limits->budget_ns)
        share = (double)elapsed / (double)limits->budget_ns;
    char text[80];
    int len = snprintf(text, sizeof text, "%s %zu", rounds->warm ? "round" : "warm-up",
                       (rounds->warm ? comparison->rounds : comparison->warmups) + 1);
    if (planned)
        snprintf(text + len, sizeof text - (size_t)len, " of %" PRIu64, planned);
    progress_show(&rounds->progress, share, text);
}

static bool is_interrupted(struct rounds *rounds)
{
    signals_drain(rounds->meter->launcher.signals, &rounds->signal);
    return rounds->signal;
}

static int report_failure(struct rounds *rounds, const char *line, bool prepares,
                          struct tally_error *err)
{
    const struct comparison *comparison = rounds->meter->comparison;
    int status = rounds->meter->wait_status;
    char how[80];
    if (WIFSIGNALED(status))
        snprintf(how, sizeof how, "was killed by signal %d (%s)", WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else
        snprintf(how, sizeof how, "failed with status %d", WEXITSTATUS(status));
    rounds->status = prepares ? EXIT_TALLY_FAILED : exit_status_of(status);
    return error_set_hint(err, ECANCELED,
                          prepares ? "" : "--ignore-failure measures runs that fail too",
                          "%s'%.200s' %s in %s %zu", prepares ? "--prepare " : "", line, how,
                          rounds->warm ? "run" : "warm-up run",
                          (rounds->warm ? comparison->rounds : comparison->warmups) + 1);
}

/* Runs the command or, if `values` is NULL, its --prepare line. */
static int run_step(struct rounds *rounds, struct compared_command *command, double *values,
                    struct tally_error *err)
{
    struct meter *meter = rounds->meter;
    int rc = meter_run(meter, values ? command->argv : command->prepare, values, err);
    if (meter->exec_failed)
        rounds->status = spawn_failure_status(rc);
    TRY(rc);
    rounds->signal = meter->signal;
    if (rounds->signal || !meter->wait_status || is_interrupted(rounds))
        return 0;
    if (!values || !rounds->limits->ignore_failure)
        return report_failure(rounds, values ? command->line : command->prepare_line, !values, err);
    command->failures += rounds->warm;
    return 0;
}

/* `values` has a row of quantities for each command. */
static int run_round(struct rounds *rounds, struct schedule *schedule, double *values,
                     struct tally_error *err)
{
    struct comparison *comparison = rounds->meter->comparison;
    size_t order[LIMIT_COMPARED];
    schedule_order(schedule, order, comparison->commands.len);
    for (size_t turn = 0; turn < comparison->commands.len && !rounds->signal; turn++) {
        struct compared_command *command = &comparison->commands.items[order[turn]];
        rounds_show_progress(rounds);
        if (command->prepare)
            TRY(run_step(rounds, command, NULL, err));
        if (!rounds->signal)
            TRY(run_step(rounds, command, values + order[turn] * comparison->quantities.len, err));
        rounds->runs++;
    }
    return 0;
}

static int keep_round(struct comparison *comparison, const double *values)
{
    vec_each(command, &comparison->commands)
        for (size_t i = 0; i < comparison->quantities.len; i++)
            TRY(vec_push(&command->measures[i].samples, *values++));
    comparison->rounds++;
    return 0;
}

/* Returns 1 and sets the reason for ending if there have been enough rounds. */
static int is_enough(const struct rounds *rounds, struct schedule *schedule)
{
    struct comparison *comparison = rounds->meter->comparison;
    const struct run_limits *limits = rounds->limits;
    size_t done = comparison->rounds;
    comparison->end_reason = ENDED_BY_RUNS;
    if (limits->runs || done == LIMIT_COMPARE_RUNS)
        return done >= limits->runs;
    if (schedule_should_check(schedule, done)) {
        bool tight;
        TRY(comparison_is_tight(comparison, limits->precision, &tight));
        schedule_record_check(schedule, done, tight);
    }
    comparison->end_reason = schedule_is_done(schedule, done) ? ENDED_BY_PRECISION : ENDED_BY_TIME;
    return comparison->end_reason == ENDED_BY_PRECISION ||
           (done >= limits->least_runs && clock_now() - rounds->start_ns >= limits->budget_ns);
}

static int run_all(struct rounds *rounds, struct tally_error *err)
{
    struct comparison *comparison = rounds->meter->comparison;
    double *values = arena_new(&comparison->arena, double,
                               comparison->commands.len * comparison->quantities.len);
    if (!values)
        return error_oom(err);
    struct schedule schedule = {.random = clock_now()};
    while (comparison->warmups < rounds->limits->warmups && !rounds->signal) {
        TRY(run_round(rounds, &schedule, values, err));
        comparison->warmups += !rounds->signal;
    }
    schedule = (struct schedule){.random = schedule.random};
    rounds->warm = true;
    rounds->runs = 0;
    rounds->start_ns = clock_now();
    for (int enough = 0; !enough;) {
        TRY(run_round(rounds, &schedule, values, err));
        if (rounds->signal)
            break;
        enough = keep_round(comparison, values) < 0 ? -ENOMEM : is_enough(rounds, &schedule);
        if (enough < 0)
            return error_oom(err);
    }
    return 0;
}

int rounds_run(struct rounds *rounds, struct tally_error *err)
{
    struct comparison *comparison = rounds->meter->comparison;
    progress_start(&rounds->progress);
    rounds->progress.wanted &= rounds->meter->launcher.errors >= 0;
    rounds->start_ns = clock_now();
    int rc = run_all(rounds, err);
    progress_hide(&rounds->progress);
    comparison->elapsed_ns = clock_now() - rounds->start_ns;
    if (rc < 0 || rounds->signal)
        comparison->end_reason = rc < 0 ? ENDED_BY_FAILURE : ENDED_BY_SIGNAL;
    return rc;
}
