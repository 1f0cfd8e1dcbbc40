#include "metrics/tables/cpu_model.h"

#include <regex.h>

#include "base/text.h"
#include "sys/cpuid.h"

enum {
    MIDR_REVISION = 0xf0000f, /* the variant and the revision */
};

const char *cpu_model_id(struct pmu_table *pmus, const struct pmu *core, struct arena *arena)
{
    const char *given = getenv("PERF_CPUID");
    if (given && *given)
        return given;
    char id[CPUID_MODEL_SIZE];
    struct path path;
    int cpu = core && core->cpus ? cpuset_next(core->cpus, -1) : 0;
    path_sysfs(&path, "devices/system/cpu/cpu%d/regs/identification/midr_el1", cpu);
    if (pmu_table_keep(pmus, file_read(AT_FDCWD, path.text, id, sizeof id)) < 0)
        cpuid_model(id);
    return arena_strdup(arena, id);
}

static bool as_midr(const char *text, uint64_t *midr)
{
    return after_prefix(text, "0x") && text_to_u64(text, midr);
}

const char *cpu_model_architecture(const char *id)
{
    uint64_t midr;
    return as_midr(id, &midr) ? "arm64" : "x86";
}

/*
 * glibc can take minutes, or all memory, over a short pattern with counted repeats, back
 * references, anchors in its middle, or repeats of groups and of other repeats.
 */
static bool is_plain(const char *pattern)
{
    for (const char *at = pattern; *at; at++) {
        bool first = at == pattern;
        if (char_in(*at, "{\\") || (*at == '$' && at[1]) ||
            (*at == '^' && !first && at[-1] != '[') ||
            (char_in(*at, "*+") && !first && char_in(at[-1], ")*+?")))
            return false;
    }
    return strlen(pattern) <= LIMIT_TABLE_PATTERN;
}

int cpu_model_regex_matches(const char *pattern, const char *text)
{
    /* The whole text must match anyway, and an anchor makes glibc copy all that can follow it. */
    pattern += *pattern == '^';
    regex_t regex;
    /* glibc's result does not always tell a lack of memory from a mismatch, but errno does. */
    errno = 0;
    if (!is_plain(pattern) || regcomp(&regex, pattern, REG_EXTENDED) != 0)
        return errno == ENOMEM ? -ENOMEM : -EINVAL;
    regmatch_t match;
    bool whole = regexec(&regex, text, 1, &match, 0) == 0 && !match.rm_so && !text[match.rm_eo];
    int rc = errno == ENOMEM ? -ENOMEM : whole;
    regfree(&regex);
    return rc;
}

int cpu_model_matches(const char *pattern, const char *id)
{
    uint64_t wanted;
    uint64_t midr;
    if (as_midr(pattern, &wanted) && as_midr(id, &midr))
        return !((wanted ^ midr) & ~(uint64_t)MIDR_REVISION) && midr >= wanted;
    int rc = cpu_model_regex_matches(pattern, id);
    const char *stepping = strrchr(id, '-');
    if (rc || !stepping)
        return rc;
    struct path model;
    return cpu_model_regex_matches(pattern, path_printf(&model, "%.*s", (int)(stepping - id), id));
}
