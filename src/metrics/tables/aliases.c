/*
 * Turns an event of a vendor's table into a PMU alias: finds the PMUs that it applies to, and
 * builds its terms.
 */
#include <ctype.h>
#include <inttypes.h>

#include "base/scratch.h"
#include "base/text.h"
#include "metrics/tables/cpu_model.h"
#include "metrics/tables/tables.h"

const char *tables_unit(const struct pmu_json_entry *entry, struct arena *arena)
{
    static const char *const renamed[][2] = {
        {"", "cpu"},         {"default_core", "cpu"}, {"CBO", "cbox"},        {"SBO", "sbox"},
        {"QPI LL", "qpi"},   {"UPI LL", "upi"},       {"iMPH-U", "arb"},      {"L3PMC", "amd_l3"},
        {"DFPMC", "amd_df"}, {"UMCPMC", "amd_umc"},   {"CPU-M-CF", "cpum_cf"}};
    const char *unit = pmu_json_text(entry, "Unit");
    array_each(pair, renamed)
        if (text_same(unit, (*pair)[0]))
            return (*pair)[1];
    /* "hisi_sccl,ddrc" matches PMUs such as hisi_sccl3_ddrc1. */
    SCRATCH_BUF(name, arena->failed);
    for (const char *c = unit; *c; c++)
        buf_putc(&name, (char)(*c == ',' ? '*' : tolower((unsigned char)*c)));
    buf_repeat(&name, '*', strchr(unit, ',') != NULL);
    return arena_strdup(arena, buf_text(&name));
}

static bool has_identifier(struct pmu_table *pmus, const char *pmu, const char *pattern)
{
    struct path path;
    char identifier[128];
    pmu_path(&path, pmu, NULL, "identifier");
    int rc = file_read(AT_FDCWD, path.text, identifier, sizeof identifier);
    return pmu_table_keep(pmus, rc < 0 ? rc : cpu_model_regex_matches(pattern, identifier)) > 0;
}

bool tables_is_compatible(struct tables *tables, const struct pmu_json_entry *entry)
{
    const char *pattern = pmu_json_text(entry, "Compat");
    if (!*pattern)
        return true;
    const string_vec *names = pmu_names(tables->pmus);
    vec_each(name, names)
        if (has_identifier(tables->pmus, *name, pattern))
            return true;
    return false;
}

static bool applies_to_pmu(struct pmu_table *pmus, const struct pmu_json_entry *entry,
                           const char *unit, const struct pmu *pmu)
{
    const char *compat = pmu_json_text(entry, "Compat");
    if (streq(unit, "cpu"))
        return pmu->kind == PMU_CORE && (!entry->core || streq(entry->core, pmu->name));
    return pmu_name_matches(pmu->name, unit) &&
           (!*compat || has_identifier(pmus, pmu->name, compat));
}

/* Reads the first number of a list such as "0xB7, 0xBB". An absent key gives 0. */
static int read_number(const struct pmu_json_entry *entry, const char *key, uint64_t *value,
                       struct tally_error *err)
{
    const char *text = pmu_json_text(entry, key);
    text += strspn(text, " ");
    struct path first;
    *value = 0;
    if (!*text || text_same(text, "null") ||
        text_to_u64(path_printf(&first, "%.*s", (int)strcspn(text, ", "), text), value))
        return 0;
    return pmu_json_error(entry, key, err, "'%.60s' is not a decimal or 0x number", text);
}

static int add_selector(const struct pmu_json_entry *entry, struct buf *terms,
                        struct tally_error *err)
{
    static const char *const keys[][2] = {
        {"ConfigCode", "config"}, {"EventidCode", "eventid"}, {"EventCode", "event"}};
    size_t kind = 0;
    while (kind + 1 < ARRAY_LEN(keys) && !*pmu_json_text(entry, keys[kind][0]))
        kind++;
    uint64_t code;
    uint64_t extension;
    TRY(read_number(entry, keys[kind][0], &code, err));
    TRY(read_number(entry, "ExtSel", &extension, err));
    buf_printf(terms, "%s=%#" PRIx64, keys[kind][1], code | extension << 8);
    return 0;
}

/* `module_term` is the PMU's name for the off-module response registers. */
static int add_fields(const struct pmu_json_entry *entry, const char *module_term,
                      struct buf *terms, struct tally_error *err)
{
    static const char *const fields[][2] = {
        {"UMask", "umask"},           {"CounterMask", "cmask"},       {"Invert", "inv"},
        {"EdgeDetect", "edge"},       {"AnyThread", "any"},           {"PortMask", "ch_mask"},
        {"FCMask", "fc_mask"},        {"NodeType", "type"},           {"RdWrMask", "rdwrmask"},
        {"EnAllCores", "enallcores"}, {"EnAllSlices", "enallslices"}, {"SliceId", "sliceid"},
        {"ThreadMask", "threadmask"}};
    uint64_t value;
    array_each(field, fields) {
        TRY(read_number(entry, (*field)[0], &value, err));
        if (value)
            buf_printf(terms, ",%s=%#" PRIx64, (*field)[1], value);
    }
    if (*pmu_json_text(entry, "Filter") && !text_same(pmu_json_text(entry, "Filter"), "na"))
        buf_join(terms, ",", pmu_json_text(entry, "Filter"));

    uint64_t msr;
    TRY(read_number(entry, "MSRIndex", &msr, err));
    TRY(read_number(entry, "MSRValue", &value, err));
    if (msr == 0x1a6 || msr == 0x1a7)
        buf_printf(terms, ",offcore_rsp=%#" PRIx64, value);
    else if (msr >= 0x3e0 && msr <= 0x3e3)
        buf_printf(terms, ",%s=%#" PRIx64, module_term, value);
    else if (msr == 0x3f6 || msr == 0x3f7)
        buf_printf(terms, ",%s=%#" PRIx64, msr == 0x3f6 ? "ldlat" : "frontend", value);
    else if (msr)
        return pmu_json_error(entry, "MSRIndex", err, "no term is known for the register %#" PRIx64,
                              msr);
    return 0;
}

/* Intel lists these under their fixed counters' numbers; the kernel knows them by these codes. */
static const char *fixed_terms(const char *name)
{
    static const char *const fixed[][2] = {{"inst_retired.any", "event=0xc0"},
                                           {"inst_retired.any_p", "event=0xc0"},
                                           {"cpu_clk_unhalted.thread", "event=0x3c"},
                                           {"cpu_clk_unhalted.core", "event=0x3c"},
                                           {"cpu_clk_unhalted.thread_any", "event=0x3c,any=1"},
                                           {"cpu_clk_unhalted.ref", "event=0,umask=3"}};
    array_each(pair, fixed)
        if (text_same(name, (*pair)[0]))
            return (*pair)[1];
    return NULL;
}

static int describe(struct tables *tables, const struct table_event *event, const struct pmu *pmu,
                    struct pmu_alias *alias, struct tally_error *err)
{
    struct arena *arena = &tables->arena;
    const struct pmu_json_entry *entry = &event->entry;
    SCRATCH_BUF(terms, arena->failed);
    if (fixed_terms(event->name)) {
        buf_puts(&terms, fixed_terms(event->name));
    } else {
        TRY(add_selector(entry, &terms, err));
        bool renamed = *pmu_json_text(entry, "MSRIndex") &&
                       pmu_has_file(tables->pmus, pmu->name, "format", "offmodule_rsp");
        TRY(add_fields(entry, renamed ? "offmodule_rsp" : "offcore_rsp", &terms, err));
    }
    alias->terms = arena_strdup(arena, buf_text(&terms));
    alias->file = entry->json_file->path;
    uint64_t per_package;
    TRY(read_number(entry, "PerPkg", &per_package, err));
    alias->per_package = per_package != 0;
    return pmu_json_scale(entry, &alias->scale, &alias->unit, err);
}

static int find_alias(struct tables *tables, const struct pmu *pmu, const char *name,
                      struct pmu_alias *alias, struct tally_error *err)
{
    for (uint32_t i = tables_find_event(tables, name); i != INTERNER_NONE;
         i = tables->events.items[i].next) {
        const struct table_event *event = &tables->events.items[i];
        SCRATCH_ARENA(scratch, tables->arena.failed);
        const char *unit = tables_unit(&event->entry, &scratch);
        if (pmu && !applies_to_pmu(tables->pmus, &event->entry, unit, pmu))
            continue;
        *alias = (struct pmu_alias){.family = arena_strdup(&tables->arena, unit)};
        if (pmu)
            TRY(describe(tables, event, pmu, alias, err));
        return 1;
    }
    return 0;
}

static int find(struct alias_source *source, const struct pmu *pmu, const char *name,
                struct pmu_alias *alias, struct tally_error *err)
{
    struct tables *tables = (struct tables *)source;
    TRY(tables_load(tables, err));
    int rc = find_alias(tables, pmu, name, alias, err);
    return tables->arena.failed ? error_oom(err) : rc;
}

static const char *offer(struct alias_source *source, struct nearest *nearest)
{
    struct tables *tables = (struct tables *)source;
    vec_each(event, &tables->events)
        nearest_offer(nearest, event->name);
    return tables->remark;
}

struct alias_source tables_alias_source(void)
{
    return (struct alias_source){find, offer};
}
