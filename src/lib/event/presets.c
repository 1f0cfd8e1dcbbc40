#include "lib/event/presets.h"

#include <stdio.h>

#include "lib/event/format.h"

enum core_vendor {
    VENDOR_OTHER,
    VENDOR_ARM,
    VENDOR_AMD,
};

/* The drivers of these vendors give some generic events another meaning than Intel's does. */
static const struct preset_variant {
    enum core_vendor vendor;
    const char *name, *event, *difference;
} variants[] = {
    {VENDOR_ARM, "PAPI_BR_MSP", "branch-misses", "on Arm includes branches that never retire"},
    {VENDOR_ARM, "PAPI_L1_DCR", "L1-dcache-loads", "on most Arm cores includes stores"},
    {VENDOR_ARM, "PAPI_L1_LDM", "L1-dcache-load-misses", "on most Arm cores includes stores"},
    {VENDOR_ARM, "PAPI_L3_TCA", "LLC-loads", "leaves out stores"},
    {VENDOR_ARM, "PAPI_L3_TCM", "LLC-load-misses", "leaves out stores"},
    {VENDOR_ARM, "PAPI_TLB_DM", "dTLB-load-misses", "on Arm is the first-level TLB's refills"},
    {VENDOR_ARM, "PAPI_TLB_IM", "iTLB-load-misses", "on Arm is the first-level TLB's refills"},
    {VENDOR_AMD, "PAPI_L1_DCR", "L1-dcache-loads", "on AMD includes stores"},
    {VENDOR_AMD, "PAPI_L1_LDM", "L1-dcache-load-misses", "on AMD includes stores"},
    {VENDOR_AMD, "PAPI_L3_TCA", "cache-references", "on AMD is of the level 2 cache"},
    {VENDOR_AMD, "PAPI_L3_TCM", "cache-misses", "on AMD is of the level 2 cache"},
};

static enum core_vendor vendor_of(struct pmu_table *pmus)
{
    const pmu_vec *cores;
    if (pmu_table_keep(pmus, pmu_cores(pmus, &cores, NULL)) < 0)
        return VENDOR_OTHER;
    const char *name = cores->items[0]->name;
    if (after_prefix(name, "arm"))
        return VENDOR_ARM;
    /* Only AMD splits the event's number: bits 0-7 and 32-35. */
    struct pmu_format format;
    bool known = pmu_table_keep(pmus, format_read(name, "event", &format, NULL)) == 0;
    return known && format.mask == 0xf000000ffULL ? VENDOR_AMD : VENDOR_OTHER;
}

void preset_adapt(struct pmu_table *pmus, struct builtin *builtin)
{
    array_each(variant, variants) {
        if (!streq(variant->name, builtin->name) || variant->vendor != vendor_of(pmus))
            continue;
        builtin_find(variant->event, builtin);
        builtin->kind = BUILTIN_PRESET;
        builtin->alias = "";
        builtin->approximates =
            arena_printf(pmus->arena, "%s, which %s", variant->event, variant->difference);
        snprintf(builtin->name, sizeof builtin->name, "%s", variant->name);
        snprintf(builtin->description, sizeof builtin->description,
                 "PAPI's preset, approximated by %s", builtin->approximates);
        return;
    }
}
