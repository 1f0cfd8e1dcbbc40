#include "cmd/list/listing.h"

#include "base/scratch.h"
#include "lib/counter/notes.h"

enum {
    SCHEMA = 1,
    EXAMPLES_WIDTH = 56,
};

enum catalog_field {
    NAME,
    ALIAS,
    SECTION,
    PMU,
    SCOPE,
    SCOPE_WORDS,
    UNIT,
    UNIT_IF_ANY,
    USABLE_FLAG,
    STATUS,
    STATUS_WORDS,
    REASON,
    DESCRIPTION,
    DESCRIPTION_AND_ALIAS,
};

static struct table_value get_entry(void *context, size_t row, int field, struct buf *out)
{
    const struct catalog_entry *entry = &((const struct catalog *)context)->entries.items[row];
    const struct event_trial *trial = &entry->trial;
    switch (field) {
    case NAME:
        return value_styled(value_text(entry->name), STYLE_STRONG);
    case ALIAS:
        return value_text(*entry->alias ? entry->alias : NULL);
    case SECTION:
        return value_text(section_name(entry->section));
    case PMU:
        return value_text(entry->pmu);
    case SCOPE:
        return value_text(trial->system_wide ? "cpu" : "task");
    case SCOPE_WORDS:
        return value_text(trial->system_wide ? "system-wide" : "task");
    case UNIT:
        return value_text(trial->unit);
    case UNIT_IF_ANY:
        return value_text(*trial->unit ? trial->unit : NULL);
    case USABLE_FLAG:
        return value_flag(trial->usability <= USABLE_IN_PART);
    case STATUS:
    case STATUS_WORDS:
        return trial_status(trial, field == STATUS_WORDS);
    case REASON:
        return trial_reason(trial, out);
    default:
        buf_puts(out, entry->description);
        if (field == DESCRIPTION_AND_ALIAS && *entry->alias && entry->section < SECTION_PMU)
            buf_printf(out, " (also: %s)", entry->alias);
        return value_text(out->len || field == DESCRIPTION ? buf_text(out) : NULL);
    }
}

static void add_note(const struct look *look, const char *label, const char *text, struct buf *out)
{
    look_text(look, STYLE_WARNING, label, out);
    buf_puts(out, ": ");
    look_text(look, STYLE_PLAIN, text, out);
    buf_putc(out, '\n');
}

/* Whether the overview omits this entry's reason, which concerns one event alone. */
static bool is_minor(const struct catalog_entry *entry)
{
    return entry->trial.usability == NEEDS_TERMS || after_prefix(entry->name, "ftrace:") ||
           (entry->trial.why.state == TALLY_NOT_SUPPORTED && !streq(entry->name, "cycles"));
}

static bool same_cause(const struct event_trial *a, const struct event_trial *b)
{
    if (a->usability == NEEDS_TERMS || b->usability == NEEDS_TERMS)
        return a->usability == b->usability;
    return a->usability != USABLE && streq(a->why.reason, b->why.reason) &&
           streq(a->why.fix, b->why.fix);
}

/* Prints why `first` is not usable, and marks every entry that has the same cause. */
static void add_cause(const struct catalog *catalog, const struct catalog_entry *first, bool *shown,
                      const struct look *look, struct buf *out)
{
    size_t count = 0;
    vec_each(entry, &catalog->entries) {
        if (same_cause(&entry->trial, &first->trial)) {
            shown[entry - catalog->entries.items] = true;
            count++;
        }
    }
    SCRATCH_BUF(label, out->failed);
    SCRATCH_BUF(text, out->failed);
    buf_puts(&label, first->name);
    if (count > 1)
        buf_printf(&label, " and %zu more", count - 1);
    if (first->trial.usability == NEEDS_TERMS)
        buf_printf(&text, "each '?' needs a value; %s", first->trial.why.fix);
    else
        trial_reason(&first->trial, &text);
    add_note(look, buf_text(&label), buf_text(&text), out);
}

static void add_reasons(const struct catalog *catalog, bool overview, const struct look *look,
                        struct buf *out)
{
    SCRATCH_ARENA(scratch, out->failed);
    bool *shown = arena_new(&scratch, bool, catalog->entries.len);
    size_t start = out->len;
    buf_putc(out, '\n');
    for (size_t i = 0; shown && i < catalog->entries.len; i++) {
        const struct catalog_entry *entry = &catalog->entries.items[i];
        if (entry->trial.usability != USABLE && !shown[i] && !(overview && is_minor(entry)))
            add_cause(catalog, entry, shown, look, out);
    }
    for (enum catalog_section section = 0; section < SECTIONS; section++) {
        SCRATCH_BUF(label, out->failed);
        buf_printf(&label, "%s events are not listed", section_name(section));
        if (catalog->missing[section] &&
            (overview || section != SECTION_VENDOR || !catalog->entries.len))
            add_note(look, buf_text(&label), catalog->missing[section], out);
    }
    vec_each(pmu, &catalog->pmus)
        if (pmu->damage)
            add_note(look, pmu->name, pmu->damage, out);
    if (catalog->tables->remark)
        add_note(look, "tables", catalog->tables->remark, out);
    if (out->len == start + 1)
        out->len = start;
}

static void add_joined(const struct look *look, const char *label, const string_vec *lines,
                       struct buf *out)
{
    for (size_t i = 0; i < lines->len; i++) {
        buf_puts(out, i ? "  " : label);
        look_text(look, STYLE_PLAIN, lines->items[i], out);
    }
    buf_repeat(out, '\n', lines->len > 0);
}

static void add_pmu_text(const struct pmu_entry *entry, const struct look *look, struct buf *out)
{
    const struct pmu *pmu = entry->pmu;
    if (!pmu)
        return;
    buf_puts(out, out->len ? "\nPMU " : "PMU ");
    look_text(look, STYLE_STRONG, pmu->name, out);
    buf_printf(out, ": type %u, %s", pmu->type,
               pmu->kind == PMU_SYSTEM ? "system-wide" : "follows tasks");
    if (pmu->cpus) {
        buf_puts(out, ", on CPUs ");
        cpuset_print(pmu->cpus, out);
    }
    buf_putc(out, '\n');
    add_joined(look, "  terms: ", &entry->terms, out);
    add_joined(look, "  caps:  ", &entry->caps, out);
}

void listing_text(const struct catalog *catalog, const struct look *look, struct buf *out)
{
    struct table table = {get_entry, (void *)catalog, catalog->entries.len};
    table_add(&table, (struct column){NAME, .title = "event"});
    table_add(&table, (struct column){SCOPE_WORDS, .title = " scope", .prefix = " "});
    table_add(&table, (struct column){UNIT_IF_ANY, .title = " unit", .prefix = " "});
    table_add(&table, (struct column){STATUS_WORDS, .title = " usable", .prefix = " "});
    table_add(&table,
              (struct column){DESCRIPTION_AND_ALIAS, .title = " description", .prefix = " "});
    struct look titled = *look;
    titled.titles = true;
    if (table.rows)
        table_to_text(&table, &titled, out);
    vec_each(pmu, &catalog->pmus)
        add_pmu_text(pmu, look, out);
    if (table.rows || catalog->pmus.len || !catalog->metrics.entries.len)
        add_reasons(catalog, false, look, out);
    metric_list_text(&catalog->metrics, look, out);
}

/* A section, or the instances of one PMU. */
struct overview_row {
    const char *name;
    size_t instances, events, usable;
    bool system_wide;
    struct buf examples;
};

typedef VEC(struct overview_row) overview_row_vec;

static struct table_value get_topic(void *context, size_t row, int field, struct buf *out)
{
    const struct overview_row *topic = &((const overview_row_vec *)context)->items[row];
    switch (field) {
    case NAME:
        buf_printf(out, topic->instances > 1 ? "%s (%zu)" : "%s", topic->name, topic->instances);
        return value_styled(value_text(buf_text(out)), STYLE_STRONG);
    case SCOPE_WORDS:
        return value_text(topic->system_wide ? "system-wide" : "task");
    case STATUS_WORDS:
        if (!topic->events)
            return value_text("-");
        buf_printf(out, "%zu of %zu", topic->usable, topic->events);
        return value_styled(value_text(buf_text(out)), topic->usable ? STYLE_GOOD : STYLE_BAD);
    default:
        return value_text(buf_text(&topic->examples));
    }
}

static void count_entry(struct overview_row *topic, const struct catalog_entry *entry)
{
    bool usable = entry->trial.usability <= USABLE_IN_PART;
    if (usable && !topic->usable)
        buf_clear(&topic->examples);
    topic->events++;
    topic->usable += usable;
    const char *name = entry->section == SECTION_PMU ? entry->alias : entry->name;
    if ((usable || !topic->usable) && !strstr(buf_text(&topic->examples), name) &&
        (!topic->examples.len || topic->examples.len + strlen(name) < EXAMPLES_WIDTH))
        buf_join(&topic->examples, ", ", name);
}

/* "uncore_imc_3" and "gfx1" are instances of "uncore_imc" and "gfx". */
static size_t family_length(const char *name)
{
    size_t len = strlen(name);
    while (len && name[len - 1] >= '0' && name[len - 1] <= '9')
        len--;
    return len - (len && name[len - 1] == '_');
}

static int add_pmu_topic(const struct catalog *catalog, const struct pmu_entry *pmu,
                         overview_row_vec *topics, struct arena *arena)
{
    size_t len = family_length(pmu->name);
    const char *before = pmu > catalog->pmus.items ? pmu[-1].name : "";
    if (topics->len && vec_last(topics)->instances && family_length(before) == len &&
        !strncmp(before, pmu->name, len))
        vec_last(topics)->name = arena_printf(arena, "%.*s*", (int)len, pmu->name);
    else
        TRY(vec_push(topics, (struct overview_row){pmu->name}));
    struct overview_row *topic = vec_last(topics);
    topic->instances++;
    topic->system_wide = pmu->pmu && pmu->pmu->kind == PMU_SYSTEM;
    vec_each(entry, &catalog->entries)
        if (entry->section == SECTION_PMU && streq(entry->pmu, pmu->name))
            count_entry(topic, entry);
    if (topic->examples.len)
        return 0;
    if (streq(pmu->name, "uprobe") || streq(pmu->name, "kprobe"))
        buf_puts(&topic->examples, pmu->name[0] == 'u' ? "uprobe:PATH:SYMBOL" : "kprobe:SYMBOL");
    else if (streq(pmu->name, "breakpoint"))
        buf_puts(&topic->examples, "mem:ADDRESS[/LENGTH][:rwx]");
    else
        buf_printf(&topic->examples, "%s/TERM=VALUE/", pmu->name);
    return 0;
}

static int add_topics(const struct catalog *catalog, overview_row_vec *topics, struct arena *arena)
{
    for (enum catalog_section section = 0; section < SECTIONS; section++) {
        if (section == SECTION_PMU || catalog->missing[section])
            continue;
        TRY(vec_push(topics, (struct overview_row){section_name(section)}));
        vec_each(entry, &catalog->entries)
            if (entry->section == section)
                count_entry(vec_last(topics), entry);
    }
    TRY(vec_push(topics, (struct overview_row){"metric"}));
    vec_each(entry, &catalog->metrics.entries)
        count_entry(vec_last(topics),
                    &(struct catalog_entry){SECTIONS, entry->metric.name, .trial = entry->trial});
    vec_each(pmu, &catalog->pmus)
        if (!streq(pmu->name, "software") && !streq(pmu->name, "tracepoint"))
            TRY(add_pmu_topic(catalog, pmu, topics, arena));
    if (catalog->has_power_pmu)
        return 0;
    vec_each(entry, &catalog->entries) {
        if (entry->section != SECTION_PMU || !streq(entry->pmu, "power"))
            continue;
        if (!streq(vec_last(topics)->name, "power"))
            TRY(vec_push(topics, (struct overview_row){"power", .system_wide = true}));
        count_entry(vec_last(topics), entry);
    }
    return 0;
}

void listing_overview(const struct catalog *catalog, const struct look *look, struct buf *out)
{
    SCRATCH_ARENA(arena, out->failed);
    overview_row_vec topics = {0};
    out->failed |= add_topics(catalog, &topics, &arena) < 0;
    struct table table = {get_topic, &topics, topics.len};
    table_add(&table, (struct column){NAME, .title = "kind or PMU"});
    table_add(&table, (struct column){SCOPE_WORDS, .title = " scope", .prefix = " "});
    table_add(&table,
              (struct column){STATUS_WORDS, .title = "usable", .prefix = " ", .right = true});
    table_add(&table, (struct column){DESCRIPTION, .title = " such as", .prefix = " "});
    struct look titled = *look;
    titled.titles = true;
    table_to_text(&table, &titled, out);
    vec_each(topic, &topics) {
        out->failed |= topic->examples.failed;
        buf_fini(&topic->examples);
    }
    vec_fini(&topics);
    add_reasons(catalog, true, look, out);
    buf_puts(out, "\n'tally list WORD' shows a kind or a PMU, or searches names and descriptions; "
                  "'*' shows all.\n");
}

static void add_pairs_json(const char *key, const string_vec *lines, struct json *json)
{
    SCRATCH_ARENA(scratch, json->out->failed);
    json_open_object(json, key, JSON_FLAT);
    vec_each(line, lines) {
        size_t len = strcspn(*line, "=");
        json_put_string(json, arena_strndup(&scratch, *line, len), *line + len + 1);
    }
    json_close_object(json);
}

static void add_pmu_json(const struct pmu_entry *entry, struct json *json)
{
    const struct pmu *pmu = entry->pmu;
    json_open_object(json, NULL, JSON_FLAT);
    json_put_string(json, "name", entry->name);
    if (entry->damage)
        json_put_string(json, "error", entry->damage);
    if (pmu) {
        json_put_u64(json, "type", pmu->type);
        json_put_string(json, "scope", pmu->kind == PMU_SYSTEM ? "cpu" : "task");
    }
    if (pmu && pmu->cpus) {
        json_open_array(json, "cpus", JSON_FLAT);
        cpuset_each(cpu, pmu->cpus)
            json_put_int(json, NULL, cpu);
        json_close_array(json);
    }
    add_pairs_json("terms", &entry->terms, json);
    add_pairs_json("caps", &entry->caps, json);
    json_close_object(json);
}

void listing_json(const struct catalog *catalog, struct buf *out)
{
    struct json json = {.out = out};
    json_open_object(&json, NULL, JSON_LINES);
    json_put_u64(&json, "schema", SCHEMA);
    struct table table = {get_entry, (void *)catalog, catalog->entries.len};
    const struct column columns[] = {
        {NAME, "event"},         {ALIAS, "alias"},
        {SECTION, "kind"},       {PMU, "pmu"},
        {SCOPE, "scope"},        {UNIT, "unit"},
        {USABLE_FLAG, "usable"}, {STATUS, "status"},
        {REASON, "reason"},      {DESCRIPTION, "description"},
    };
    array_each(column, columns)
        table_add(&table, *column);
    table_to_json(&table, "events", &json);
    metric_list_json(&catalog->metrics, &json);
    json_open_array(&json, "pmus", JSON_LINES);
    vec_each(pmu, &catalog->pmus)
        add_pmu_json(pmu, &json);
    json_close_array(&json);
    GUARD(notes_fini) struct notes notes = {0};
    for (enum catalog_section section = 0; section < SECTIONS; section++)
        if (catalog->missing[section])
            notes_add(&notes, "%s events are not listed: %s", section_name(section),
                      catalog->missing[section]);
    if (catalog->tables->remark)
        notes_add(&notes, "%s", catalog->tables->remark);
    json_put_strings(&json, "notes", &notes.lines);
    out->failed |= notes.arena.failed;
    json_close_object(&json);
}
