#include "lib/event/builtin.h"

#include <stdio.h>

#include "base/text.h"
#include "sys/perf.h"

struct plain_event {
    uint8_t kind, number;
    const char *name, *alias, *description;
};

#define HARDWARE(id, ...)                                 \
    {                                                     \
        BUILTIN_HARDWARE, PERF_COUNT_HW_##id, __VA_ARGS__ \
    }
#define SOFTWARE(id, ...)                                 \
    {                                                     \
        BUILTIN_SOFTWARE, PERF_COUNT_SW_##id, __VA_ARGS__ \
    }

static const struct plain_event plain_events[] = {
    HARDWARE(CPU_CYCLES, "cycles", "cpu-cycles", "core clock cycles while not halted"),
    HARDWARE(INSTRUCTIONS, "instructions", "", "instructions retired"),
    HARDWARE(CACHE_REFERENCES, "cache-references", "", "cache accesses, usually of the last level"),
    HARDWARE(CACHE_MISSES, "cache-misses", "", "cache misses, usually of the last level"),
    HARDWARE(BRANCH_INSTRUCTIONS, "branches", "branch-instructions", "branch instructions retired"),
    HARDWARE(BRANCH_MISSES, "branch-misses", "", "mispredicted branches"),
    HARDWARE(BUS_CYCLES, "bus-cycles", "", "bus clock cycles"),
    HARDWARE(STALLED_CYCLES_FRONTEND, "stalled-cycles-frontend", "idle-cycles-frontend",
             "cycles in which the front end delivered nothing"),
    HARDWARE(STALLED_CYCLES_BACKEND, "stalled-cycles-backend", "idle-cycles-backend",
             "cycles in which the back end accepted nothing"),
    HARDWARE(REF_CPU_CYCLES, "ref-cycles", "",
             "cycles of a clock that frequency scaling leaves alone"),
    SOFTWARE(CPU_CLOCK, "cpu-clock", "", "time on a CPU, by that CPU's clock"),
    SOFTWARE(TASK_CLOCK, "task-clock", "", "time that the counted tasks ran"),
    SOFTWARE(PAGE_FAULTS, "page-faults", "faults", "page faults of every kind"),
    SOFTWARE(CONTEXT_SWITCHES, "context-switches", "cs", "times that a task left its CPU"),
    SOFTWARE(CPU_MIGRATIONS, "cpu-migrations", "migrations",
             "times that a task moved to another CPU"),
    SOFTWARE(PAGE_FAULTS_MIN, "minor-faults", "", "page faults served from memory"),
    SOFTWARE(PAGE_FAULTS_MAJ, "major-faults", "", "page faults that waited for I/O"),
    SOFTWARE(ALIGNMENT_FAULTS, "alignment-faults", "", "unaligned accesses that the kernel fixed"),
    SOFTWARE(EMULATION_FAULTS, "emulation-faults", "", "instructions that the kernel emulated"),
    SOFTWARE(DUMMY, "dummy", "", "counts nothing"),
    SOFTWARE(BPF_OUTPUT, "bpf-output", "", "a channel for BPF programs' output"),
    {BUILTIN_SOFTWARE, PERF_SW_CGROUP_SWITCHES, "cgroup-switches", "",
     "context switches to a task of another cgroup"},
    {BUILTIN_TOOL, SOURCE_DURATION, "duration_time", "", "wall-clock time"},
    {BUILTIN_TOOL, SOURCE_USER_TIME, "user_time", "", "CPU time in user mode"},
    {BUILTIN_TOOL, SOURCE_SYSTEM_TIME, "system_time", "", "CPU time in the kernel"},
};

static const struct papi_preset {
    const char *name, *event;
    bool exact;
} presets[] = {
    {"PAPI_TOT_INS", "instructions", true},
    {"PAPI_TOT_CYC", "cycles", true},
    {"PAPI_REF_CYC", "ref-cycles", true},
    {"PAPI_BR_INS", "branches", true},
    {"PAPI_BR_MSP", "branch-misses", true},
    {"PAPI_L1_DCM", "L1-dcache-load-misses", false},
    {"PAPI_L1_DCR", "L1-dcache-loads", true},
    {"PAPI_L1_DCW", "L1-dcache-stores", true},
    {"PAPI_L1_LDM", "L1-dcache-load-misses", true},
    {"PAPI_L1_STM", "L1-dcache-store-misses", true},
    {"PAPI_L1_ICM", "L1-icache-load-misses", true},
    {"PAPI_L1_ICR", "L1-icache-loads", true},
    {"PAPI_L3_TCA", "cache-references", false},
    {"PAPI_L3_TCM", "cache-misses", false},
    {"PAPI_L3_DCR", "LLC-loads", false},
    {"PAPI_L3_DCW", "LLC-stores", false},
    {"PAPI_L3_LDM", "LLC-load-misses", false},
    {"PAPI_L3_STM", "LLC-store-misses", false},
    {"PAPI_TLB_DM", "dTLB-load-misses", false},
    {"PAPI_TLB_IM", "iTLB-load-misses", true},
    {"PAPI_STL_ICY", "stalled-cycles-frontend", false},
    {"PAPI_RES_STL", "stalled-cycles-backend", false},
};

enum {
    SPELLINGS = 4,
    LOAD = 1 << PERF_COUNT_HW_CACHE_OP_READ,
    STORE = 1 << PERF_COUNT_HW_CACHE_OP_WRITE,
    PREFETCH = 1 << PERF_COUNT_HW_CACHE_OP_PREFETCH,
};

/* Each table is in the order of the kernel's numbers, with the usual spelling first. */
typedef const char *spellings[SPELLINGS];

static const spellings caches[] = {
    {"L1-dcache", "l1-d", "l1d", "L1-data"},
    {"L1-icache", "l1-i", "l1i", "L1-instruction"},
    {"LLC", "L2"},
    {"dTLB", "d-tlb", "Data-TLB"},
    {"iTLB", "i-tlb", "Instruction-TLB"},
    {"branch", "bpu", "btb", "bpc"},
    {"node"},
};
static const spellings operations[] = {
    {"load", "loads", "read"},
    {"store", "stores", "write"},
    {"prefetch", "prefetches", "speculative-read", "speculative-load"},
};
static const spellings results[] = {{"refs", "Reference", "ops", "access"}, {"misses", "miss"}};

static const struct {
    uint8_t operations;
    const char *title;
} cache_facts[] = {
    {LOAD | STORE | PREFETCH, "level 1 data cache"},
    {LOAD | PREFETCH, "level 1 instruction cache"},
    {LOAD | STORE | PREFETCH, "last-level cache"},
    {LOAD | STORE | PREFETCH, "data TLB"},
    {LOAD, "instruction TLB"},
    {LOAD, "branch predictor"},
    {LOAD | STORE | PREFETCH, "local memory node"},
};

static void from_plain(const struct plain_event *event, struct builtin *builtin)
{
    *builtin = (struct builtin){.kind = event->kind, .alias = event->alias};
    if (event->kind == BUILTIN_TOOL) {
        builtin->source = event->number;
    } else {
        builtin->type = event->kind == BUILTIN_HARDWARE ? PERF_TYPE_HARDWARE : PERF_TYPE_SOFTWARE;
        builtin->config = event->number;
    }
    snprintf(builtin->name, sizeof builtin->name, "%s", event->name);
    snprintf(builtin->description, sizeof builtin->description, "%s", event->description);
}

static bool from_cache(unsigned cache, unsigned operation, unsigned result, struct builtin *builtin)
{
    if (!(cache_facts[cache].operations >> operation & 1))
        return false;
    *builtin = (struct builtin){.kind = BUILTIN_CACHE,
                                .type = PERF_TYPE_HW_CACHE,
                                .config = cache | operation << 8 | result << 16,
                                .alias = ""};
    snprintf(builtin->name, sizeof builtin->name, "%s-%s%s", caches[cache][0],
             operations[operation][!result], result ? "-misses" : "");
    snprintf(builtin->description, sizeof builtin->description, "%s %s the %s",
             operations[operation][1], result ? "that missed" : "that used",
             cache_facts[cache].title);
    return true;
}

/* Skips one spelling from the table and the hyphen after it; returns its row, or -1. */
static int take_spelling(const char **text, const spellings *table, size_t rows)
{
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; i < SPELLINGS && table[row][i]; i++) {
            const char *rest = text_after(*text, table[row][i]);
            if (rest && (!*rest || (*rest == '-' && rest[1]))) {
                *text = rest + (*rest == '-');
                return (int)row;
            }
        }
    }
    return -1;
}

static bool find_cache(const char *name, struct builtin *builtin)
{
    int cache = take_spelling(&name, caches, ARRAY_LEN(caches));
    if (cache < 0 || !*name)
        return false;
    int operation = take_spelling(&name, operations, ARRAY_LEN(operations));
    int result = take_spelling(&name, results, ARRAY_LEN(results));
    return !*name && from_cache((unsigned)cache, operation < 0 ? 0 : (unsigned)operation,
                                result == 1, builtin);
}

static bool find_generic(const char *name, struct builtin *builtin)
{
    array_each(event, plain_events) {
        if (text_same(name, event->name) || (event->alias[0] && text_same(name, event->alias))) {
            from_plain(event, builtin);
            return true;
        }
    }
    return find_cache(name, builtin);
}

static bool from_preset(const struct papi_preset *preset, struct builtin *builtin)
{
    if (!find_generic(preset->event, builtin))
        return false;
    builtin->kind = BUILTIN_PRESET;
    builtin->alias = "";
    builtin->approximates = preset->exact ? NULL : preset->event;
    snprintf(builtin->name, sizeof builtin->name, "%s", preset->name);
    snprintf(builtin->description, sizeof builtin->description, "PAPI's %s %s",
             preset->exact ? "name for" : "preset, approximated by", preset->event);
    return true;
}

bool builtin_find(const char *name, struct builtin *builtin)
{
    if (find_generic(name, builtin))
        return true;
    array_each(preset, presets)
        if (text_same(name, preset->name))
            return from_preset(preset, builtin);
    *builtin = (struct builtin){.kind = BUILTIN_RAW, .type = PERF_TYPE_RAW, .alias = ""};
    return (name[0] == 'r' || name[0] == 'R') && text_to_hex(name + 1, &builtin->config);
}

bool builtin_at(size_t index, struct builtin *builtin)
{
    if (index < ARRAY_LEN(plain_events)) {
        from_plain(&plain_events[index], builtin);
        return true;
    }
    index -= ARRAY_LEN(plain_events);
    for (unsigned cache = 0; cache < ARRAY_LEN(caches); cache++)
        for (unsigned pair = 0; pair < 2 * ARRAY_LEN(operations); pair++)
            if (from_cache(cache, pair / 2, pair % 2, builtin) && index-- == 0)
                return true;
    return index < ARRAY_LEN(presets) && from_preset(&presets[index], builtin);
}
