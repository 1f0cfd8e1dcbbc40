#include "cmd/compare/comparison.h"
#include <math.h>

static void commands_fini(compared_command_vec *commands, size_t quantities)
{
    vec_each(compared, commands)
        for (size_t i = 0; compared->measures && i < quantities; i++)
            vec_fini(&compared->measures[i].samples);
    vec_fini(commands);
}

void comparison_fini(struct comparison *comparison)
{
    commands_fini(&comparison->commands, comparison->quantities.len);
    commands_fini(&comparison->saved, comparison->quantities.len);
    vec_fini(&comparison->quantities);
    vec_fini(&comparison->gates);
    notes_fini(&comparison->notes);
    arena_fini(&comparison->arena);
}

int comparison_add_measures(struct comparison *comparison, struct compared_command *compared)
{
    compared->measures =
        arena_new(&comparison->arena, struct quantity_samples, comparison->quantities.len);
    return compared->measures ? 0 : -ENOMEM;
}

static bool has_values(const struct quantity_samples *measure)
{
    vec_each(sample, &measure->samples)
        if (!isnan(*sample))
            return true;
    return false;
}

static size_t count_intervals(const struct comparison *comparison)
{
    size_t count = 0;
    vec_each(command, &comparison->commands)
        for (size_t i = 0; command->reference && i < comparison->quantities.len; i++)
            count +=
                has_values(&command->measures[i]) && has_values(&command->reference->measures[i]);
    return count;
}

/*
 * A command with no reference is compared, unpaired, with its own samples. That predicts the
 * interval that it will give as a baseline.
 */
static int estimate_one(const struct comparison *comparison, const struct compared_command *command,
                        size_t quantity, struct estimate *estimate)
{
    const struct compared_command *reference = command->reference ? command->reference : command;
    struct ratio_input input = {
        .first = &reference->measures[quantity].samples,
        .later = &command->measures[quantity].samples,
        .paired = reference != command && !reference->saved,
        .step = comparison->quantities.items[quantity].step,
        .risk = estimate_risk(comparison->intervals),
    };
    return estimate_ratio(&input, estimate);
}

int comparison_estimate(struct comparison *comparison)
{
    comparison->intervals = count_intervals(comparison);
    vec_each(command, &comparison->commands)
        for (size_t i = 0; command->reference && i < comparison->quantities.len; i++)
            TRY(estimate_one(comparison, command, i, &command->measures[i].estimate));
    return 0;
}

/* The precision that a quantity needs, or 0 if it need not be tight. */
static double precision_of(const struct comparison *comparison, size_t quantity, double precision)
{
    bool matters = !comparison->gates.len && comparison->quantities.items[quantity].asked;
    vec_each(gate, &comparison->gates) {
        if (gate->quantity != quantity)
            continue;
        matters = true;
        if (gate->percent > 0 && gate->percent / 200 < precision)
            precision = gate->percent / 200;
    }
    return matters ? precision : 0;
}

int comparison_is_tight(struct comparison *comparison, double precision, bool *tight)
{
    comparison->intervals = count_intervals(comparison);
    *tight = true;
    vec_each(command, &comparison->commands) {
        if (!command->reference && comparison->commands.len > 1)
            continue;
        for (size_t i = 0; *tight && i < comparison->quantities.len; i++) {
            double needed = precision_of(comparison, i, precision);
            struct estimate estimate = {0};
            if (needed > 0)
                TRY(estimate_one(comparison, command, i, &estimate));
            *tight = !estimate.known || estimate_is_tight(&estimate, needed);
        }
    }
    return 0;
}

static int summarise(const struct comparison *comparison, const compared_command_vec *commands)
{
    vec_each(compared, commands)
        for (size_t i = 0; i < comparison->quantities.len; i++)
            TRY(estimate_summary(&compared->measures[i].samples,
                                 comparison->quantities.items[i].step,
                                 &compared->measures[i].summary));
    return 0;
}

static void add_notes(struct comparison *comparison)
{
    struct notes *notes = &comparison->notes;
    vec_each(quantity, &comparison->quantities)
        if (quantity->estimated)
            notes_add(notes, "%s is an estimate in some runs; with fewer events it may be exact",
                      quantity->name);
    vec_each(command, &comparison->commands) {
        if (command->failures)
            notes_add(notes, "command %s failed in %zu run%s, and the figures include them",
                      command->label, (size_t)command->failures, plural(command->failures));
        for (size_t i = 0; command->reference && i < comparison->quantities.len; i++)
            if (comparison->baseline && has_values(&command->measures[i]) &&
                !has_values(&command->reference->measures[i]))
                notes_add(notes, "%s is not in the baseline", comparison->quantities.items[i].name);
    }
    if (comparison->intervals && comparison->rounds > 1 && comparison->rounds < 4)
        notes_add(notes, "with fewer than 4 runs, bursts of load can pass for a difference");
    if (comparison->baseline)
        notes_add(notes, "the baseline's runs were not interleaved with these, so a change in the "
                         "machine's load or speed shows as a change in time");
}

int comparison_finish(struct comparison *comparison)
{
    TRY(comparison_estimate(comparison));
    TRY(summarise(comparison, &comparison->commands));
    TRY(summarise(comparison, &comparison->saved));
    add_notes(comparison);
    return comparison->arena.failed || comparison->notes.arena.failed ? -ENOMEM : 0;
}

enum gate_state gate_state(const struct gate *gate, const struct compared_command *command)
{
    const struct estimate *estimate = &command->measures[gate->quantity].estimate;
    /* Rounding must not trip the gate when an exact count rises by exactly the limit. */
    double limit = (1 + gate->percent / 100) * (1 + 1e-13);
    if (!estimate->known)
        return GATE_UNMEASURED;
    if (estimate->low > limit)
        return GATE_TRIPPED;
    return estimate->high > limit ? GATE_UNDECIDED : GATE_PASSED;
}

const char *gate_state_name(enum gate_state state)
{
    static const char *const names[] = {"passed", "undecided", "tripped", "unmeasured"};
    return names[state];
}

enum gate_state comparison_gate_state(const struct comparison *comparison)
{
    enum gate_state worst = GATE_PASSED;
    vec_each(gate, &comparison->gates)
        vec_each(command, &comparison->commands)
            if (command->reference && gate_state(gate, command) > worst)
                worst = gate_state(gate, command);
    return worst;
}
