/* Reading a saved comparison. */
#include <math.h>
#include <stdio.h>

#include "base/scratch.h"
#include "base/text.h"
#include "cmd/compare/document.h"
#include "io/jsonfile.h"

#define MAKE_ONE "make a baseline with 'tally compare --save FILE COMMAND'"
/* No count comes near it, and the squares of larger samples would overflow. */
#define LARGEST_SAMPLE 1e60

static const struct member_rule event_rules[] = {
    {"event", MEMBER_ANY},
    {"unit", MEMBER_TEXT},
    {"state", MEMBER_TEXT, state_names},
    {"samples", MEMBER_ANY},
    {NULL},
};
static const struct member_rule command_rules[] = {
    {"command", MEMBER_ANY},
    {"events", MEMBER_ANY, .members = event_rules},
    {NULL},
};
static const struct member_rule baseline_rules[] = {
    {"machine", MEMBER_OBJECT},
    {"commands", MEMBER_ANY, .members = command_rules},
    {NULL},
};

static int damaged(const struct comparison *comparison, const char *what, struct tally_error *err)
{
    return error_set_hint(err, EBADMSG, MAKE_ONE, "the baseline %.200s %s", comparison->baseline,
                          what);
}

static int parse(const struct comparison *comparison, json_t **document, struct tally_error *err)
{
    const char *path = comparison->baseline;
    int rc = jsonfile_load(path, JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES, document, err);
    if (rc < 0) {
        if (!err->hint[0] && !error_is_shortage(-rc))
            error_hint(err, MAKE_ONE);
        return rc;
    }
    double schema = json_number_at(*document, "schema");
    if (!streq(json_text_at(*document, "kind"), "compare") || schema < 1)
        return damaged(comparison, "is not a result of tally compare", err);
    if (schema > COMPARE_SCHEMA)
        return error_set_hint(err, EBADMSG, "use a newer tally, or save the baseline again",
                              "the baseline %.200s has version %g, and this tally reads up to %d",
                              path, schema, COMPARE_SCHEMA);
    struct tally_error why;
    if (jsonfile_check(*document, baseline_rules, &why) < 0)
        return error_set_hint(err, EBADMSG, MAKE_ONE, "in the baseline %.200s, %s", path,
                              why.message);
    return 0;
}

static void check_machine(struct comparison *comparison, const json_t *machine)
{
    SCRATCH_BUF(differences, comparison->notes.arena.failed);
    for (size_t i = 0; i < PLATFORM_TRAITS; i++) {
        const char *there = json_text_at(machine, platform_trait_name(i));
        const char *here = comparison->platform.traits[i];
        if (streq(there, here) || text_is_word(there, here))
            continue;
        buf_join(&differences, "; ", platform_trait_name(i));
        buf_printf(&differences, " %.100s there, %s here", *there ? there : "unknown", here);
    }
    if (differences.len)
        notes_add(&comparison->notes, "warning: the baseline is from another kind of machine: %s",
                  buf_text(&differences));
}

static int read_samples(const struct comparison *comparison, const json_t *list,
                        sample_vec *samples, struct tally_error *err)
{
    if (!json_is_array(list))
        return damaged(comparison, "has an event with no list of samples", err);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *sample = json_array_get(list, i);
        double value = json_is_number(sample) ? json_number_value(sample) : NAN;
        if (!json_is_null(sample) && !(fabs(value) < LARGEST_SAMPLE))
            return damaged(comparison, "has a sample that is not a count", err);
        if (vec_push(samples, value) < 0)
            return error_oom(err);
    }
    return 0;
}

static int read_events(struct comparison *comparison, const json_t *events,
                       struct compared_command *saved, struct tally_error *err)
{
    for (size_t i = 0; i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        const char *name = json_text_at(event, "event");
        const char *unit = json_text_at(event, "unit");
        const char *state = json_text_at(event, "state");
        if (!*name)
            return damaged(comparison, "has an event with no name", err);
        for (size_t j = 0; j < comparison->quantities.len; j++) {
            const struct compared_quantity *quantity = &comparison->quantities.items[j];
            if (!text_is_word(name, quantity->name) || saved->measures[j].samples.len ||
                quantity->absent.reason)
                continue;
            if (*unit && !text_is_word(unit, quantity->unit))
                return error_set(err, EBADMSG, "the baseline has %.100s in '%.20s', not in '%s'",
                                 name, unit, quantity->unit);
            if (text_is_word(state, state_name(TALLY_ESTIMATED)))
                notes_add(&comparison->notes, "%s is an estimate in the baseline", quantity->name);
            TRY(read_samples(comparison, json_object_get(event, "samples"),
                             &saved->measures[j].samples, err));
        }
    }
    return 0;
}

static bool has_line(const json_t *list, size_t index, const char *line)
{
    return streq(json_text_at(json_array_get(list, index), "command"), line);
}

/*
 * Finds the saved command to compare with: the one with the same line, else the one at the same
 * index if the lists are equally long, else the first.
 */
static size_t find_counterpart(const json_t *list, const compared_command_vec *commands,
                               size_t index)
{
    const char *line = commands->items[index].line;
    if (has_line(list, index, line))
        return index;
    for (size_t i = 0; i < json_array_size(list); i++)
        if (has_line(list, i, line))
            return i;
    return json_array_size(list) == commands->len ? index : 0;
}

static int add_saved(struct comparison *comparison, const json_t *list, size_t index,
                     struct tally_error *err)
{
    const json_t *command = json_array_get(list, index);
    const json_t *events = json_object_get(command, "events");
    if (!json_is_string(json_object_get(command, "command")) || !json_array_size(events))
        return damaged(comparison, "has a command with no line or no events", err);
    struct compared_command saved = {
        .line = arena_strdup(&comparison->arena, json_text_at(command, "command")), .saved = true};
    snprintf(saved.label, sizeof saved.label, "saved %zu", index + 1);
    if (comparison_add_measures(comparison, &saved) < 0 || vec_push(&comparison->saved, saved) < 0)
        return error_oom(err);
    return read_events(comparison, events, vec_last(&comparison->saved), err);
}

int baseline_read(struct comparison *comparison, struct tally_error *err)
{
    GUARD(json_release) json_t *document = NULL;
    TRY(parse(comparison, &document, err));
    const json_t *list = json_object_get(document, "commands");
    if (!json_array_size(list) || json_array_size(list) > LIMIT_COMPARED)
        return damaged(comparison, "has no commands, or too many", err);
    check_machine(comparison, json_object_get(document, "machine"));
    for (size_t i = 0; i < json_array_size(list); i++)
        TRY(add_saved(comparison, list, i, err));
    for (size_t i = 0; i < comparison->commands.len; i++)
        comparison->commands.items[i].reference =
            &comparison->saved.items[find_counterpart(list, &comparison->commands, i)];
    return 0;
}
