#include "cmd/list/metric_list.h"

#include "base/scratch.h"
#include "base/text.h"
#include "lib/counter/notes.h"
#include "metrics/metric/library.h"

struct tried_event {
    const char *name;
    struct event_trial trial;
};

struct metric_lister {
    struct metric_list *list;
    struct metric_library library;
    char *const *patterns;
    size_t pattern_count;
    VEC(struct tried_event) trials;
    struct interner trial_index; /* by the event's name */
};

void metric_list_fini(struct metric_list *list)
{
    vec_fini(&list->entries);
    vec_fini(&list->groups);
    arena_fini(&list->arena);
}

static bool asks_for_groups(const char *pattern)
{
    return text_same(pattern, "metricgroup") || text_same(pattern, "metricgroups");
}

bool metric_list_is_kind(const char *pattern)
{
    return text_same(pattern, "metric") || text_same(pattern, "metrics") ||
           asks_for_groups(pattern);
}

static bool is_wanted(const struct metric_lister *l, const struct metric_definition *definition)
{
    for (size_t i = 0; i < l->pattern_count; i++) {
        const char *pattern = l->patterns[i];
        if (metric_list_is_kind(pattern) || metric_groups_have(definition->groups, pattern) ||
            text_search(pattern, definition->name))
            return true;
    }
    return !l->pattern_count;
}

static int try_event(struct metric_lister *l, const char *name, struct event_trial *trial)
{
    uint64_t key = hash_text(name);
    uint32_t index = interner_find(&l->trial_index, key, i, streq(l->trials.items[i].name, name));
    if (index < l->trials.len) {
        *trial = l->trials.items[index].trial;
        return 0;
    }
    *trial = trial_event(l->library.events, name, TARGET_SELF, NULL);
    TRY(vec_push(&l->trials, (struct tried_event){name, *trial}));
    return interner_add(&l->trial_index, key, (uint32_t)l->trials.len - 1);
}

/* A metric is as usable as the worst of its events. */
static int try_inputs(struct metric_lister *l, struct metric_entry *entry)
{
    bool system_wide = false;
    for (size_t i = 0; i < entry->metric.value_inputs; i++) {
        struct event_trial trial;
        TRY(try_event(l, entry->metric.inputs[i].name, &trial));
        system_wide |= trial.system_wide;
        if (trial.usability > entry->trial.usability)
            entry->trial = trial;
    }
    entry->trial.system_wide = system_wide;
    return 0;
}

static int count_in_groups(struct metric_lister *l, const struct metric_entry *entry)
{
    struct metric_list *list = l->list;
    size_t len;
    for (const char *name, *at = entry->metric.groups; (name = metric_groups_next(&at, &len));) {
        name = arena_strndup(&list->arena, name, len);
        size_t i = 0;
        while (i < list->groups.len && !text_same(list->groups.items[i].name, name))
            i++;
        if (i == list->groups.len)
            TRY(vec_push(&list->groups, (struct metric_group){
                                            name, tables_describe_group(l->library.tables, name)}));
        list->groups.items[i].members++;
        list->groups.items[i].usable += entry->trial.usability <= USABLE_IN_PART;
    }
    return 0;
}

static int add_entry(struct metric_lister *l, struct metric_definition *definition)
{
    struct tally_error err;
    struct metric_entry entry = {{definition->name, "", "", ""}, definition->origin == BUILT_IN};
    int rc = library_is_picked(&l->library, definition, &err);
    if (rc == 0)
        return 0;
    if (rc > 0)
        rc = library_bind(&l->library, definition, true, &entry.metric, &err);
    entry.invalid = pmu_table_keep(&l->library.events->pmus, rc) < 0;
    if (entry.invalid)
        entry.metric.unavailable = arena_strdup(&l->list->arena, err.message);
    if (entry.metric.unavailable)
        entry.trial = (struct event_trial){
            UNUSABLE, .why = {TALLY_NOT_SUPPORTED, entry.metric.unavailable, ""}};
    else
        TRY(try_inputs(l, &entry));
    TRY(count_in_groups(l, &entry));
    return vec_push(&l->list->entries, entry);
}

static int compare_groups(const void *a, const void *b)
{
    return strcasecmp(((const struct metric_group *)a)->name,
                      ((const struct metric_group *)b)->name);
}

int metric_list_build(struct metric_list *list, struct tables *tables, struct event_list *events,
                      char *const *patterns, size_t count, struct tally_error *err)
{
    struct metric_lister l = {.list = list, .patterns = patterns, .pattern_count = count};
    list->only_groups = count == 1 && asks_for_groups(patterns[0]);
    int rc =
        library_open(&l.library, &list->arena, &(struct metric_options){0}, tables, events, err);
    vec_each(definition, &l.library.definitions)
        if (rc == 0 && definition_is_public(definition) && is_wanted(&l, definition) &&
            add_entry(&l, definition) < 0)
            rc = error_oom(err);
    vec_sort(&list->groups, compare_groups);
    rc = library_check(&l.library, err) ?: rc;
    library_close(&l.library);
    vec_fini(&l.trials);
    interner_fini(&l.trial_index);
    return rc;
}

enum metric_list_field {
    NAME,
    LABEL,
    PMU,
    UNIT,
    GROUPS,
    SOURCE,
    USABLE_FLAG,
    STATUS,
    STATUS_WORDS,
    REASON,
    FORMULA,
    THRESHOLD,
    DESCRIPTION,
    MEMBERS,
};

static struct table_value get_metric(void *context, size_t row, int field, struct buf *out)
{
    const struct metric_entry *entry = &((const struct metric_list *)context)->entries.items[row];
    const struct metric *metric = &entry->metric;
    switch (field) {
    case NAME:
        return value_text(metric->name);
    case LABEL:
        return value_styled(value_text(metric_label(metric, out)), STYLE_STRONG);
    case PMU:
        return value_text(metric->pmu);
    case UNIT:
        return value_text(metric->unit);
    case GROUPS:
        return value_text(metric->groups);
    case SOURCE:
        return value_text(entry->built_in ? "built-in" : "table");
    case USABLE_FLAG:
        return value_flag(entry->trial.usability <= USABLE_IN_PART);
    case STATUS:
    case STATUS_WORDS:
        return entry->invalid ? value_styled(value_text("invalid"), STYLE_BAD)
                              : trial_status(&entry->trial, field == STATUS_WORDS);
    case REASON:
        return trial_reason(&entry->trial, out);
    case FORMULA:
        return value_text(metric->text);
    case THRESHOLD:
        if (metric->text && metric->threshold)
            formula_print(metric->threshold, out);
        return value_text(out->len ? buf_text(out) : NULL);
    default:
        return value_text(metric->description);
    }
}

static struct table_value get_group(void *context, size_t row, int field, struct buf *out)
{
    const struct metric_group *group = &((const struct metric_list *)context)->groups.items[row];
    switch (field) {
    case NAME:
        return value_styled(value_text(group->name), STYLE_STRONG);
    case STATUS_WORDS:
        buf_printf(out, "%zu of %zu", group->usable, group->members);
        return value_styled(value_text(buf_text(out)), group->usable ? STYLE_GOOD : STYLE_BAD);
    case MEMBERS:
    case USABLE_FLAG:
        return value_whole(field == MEMBERS ? group->members : group->usable);
    default:
        return value_text(*group->description ? group->description : NULL);
    }
}

static void add_reasons(const struct metric_list *list, const struct look *look, struct buf *out)
{
    GUARD(notes_fini) struct notes notes = {0};
    GUARD(string_vec_fini) string_vec shown = {0};
    vec_each(first, &list->entries) {
        const struct absence *why = &first->trial.why;
        if (first->trial.usability == USABLE || string_vec_has(&shown, why->reason))
            continue;
        GUARD(string_vec_fini) string_vec names = {0};
        out->failed |= vec_push(&shown, why->reason) < 0;
        vec_each(entry, &list->entries) {
            SCRATCH_BUF(label, out->failed);
            if (entry->trial.usability != USABLE && streq(entry->trial.why.reason, why->reason))
                out->failed |=
                    vec_push(&names,
                             arena_strdup(&notes.arena, metric_label(&entry->metric, &label))) < 0;
        }
        notes_add_about(&notes, &names, absence_text(why, &notes.arena));
    }
    out->failed |= notes.arena.failed;
    buf_repeat(out, '\n', notes.lines.len > 0);
    vec_each(line, &notes.lines) {
        look_text(look, STYLE_PLAIN, *line, out);
        buf_putc(out, '\n');
    }
}

void metric_list_text(const struct metric_list *list, const struct look *look, struct buf *out)
{
    if (!list->entries.len)
        return;
    struct look titled = *look;
    titled.titles = true;
    struct table table = {get_metric, (void *)list, list->entries.len};
    if (list->only_groups) {
        table = (struct table){get_group, (void *)list, list->groups.len};
        table_add(&table, (struct column){NAME, .title = "group"});
    } else {
        table_add(&table, (struct column){LABEL, .title = "metric"});
        table_add(&table, (struct column){UNIT, .title = " unit", .prefix = " "});
    }
    table_add(&table, (struct column){STATUS_WORDS, .title = " usable", .prefix = " "});
    table_add(&table, (struct column){DESCRIPTION, .title = " description", .prefix = " "});
    buf_repeat(out, '\n', out->len > 0);
    table_to_text(&table, &titled, out);
    if (!list->only_groups)
        add_reasons(list, look, out);
}

void metric_list_json(const struct metric_list *list, struct json *json)
{
    struct table table = {get_metric, (void *)list, list->entries.len};
    const struct column columns[] = {
        {NAME, "name"},
        {PMU, "pmu"},
        {UNIT, "unit"},
        {GROUPS, "groups"},
        {SOURCE, "source"},
        {USABLE_FLAG, "usable"},
        {STATUS, "status"},
        {REASON, "reason"},
        {FORMULA, "formula"},
        {THRESHOLD, "threshold"},
        {DESCRIPTION, "description"},
    };
    array_each(column, columns)
        table_add(&table, *column);
    table_to_json(&table, "metrics", json);
    table = (struct table){get_group, (void *)list, list->groups.len};
    table_add(&table, (struct column){NAME, "name"});
    table_add(&table, (struct column){MEMBERS, "metrics"});
    table_add(&table, (struct column){USABLE_FLAG, "usable"});
    table_add(&table, (struct column){DESCRIPTION, "description"});
    table_to_json(&table, "metric_groups", json);
}
