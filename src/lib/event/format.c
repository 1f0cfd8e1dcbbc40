#include "lib/event/format.h"

bool format_parse(const char *text, struct pmu_format *format)
{
    const char *at = after_prefix(text, "config");
    if (!at)
        return false;
    format->config = *at > '0' && *at < '0' + PERF_CONFIGS ? (unsigned)(*at++ - '0') : 0;
    /* Bit ranges have the notation of CPU lists. */
    struct cpuset bits;
    if (*at != ':' || !cpuset_parse(&bits, at + 1) || cpuset_next(&bits, 63) >= 0)
        return false;
    format->mask = bits.bits[0];
    return format->mask != 0;
}

int format_read(const char *pmu, const char *term, struct pmu_format *format,
                struct tally_error *err)
{
    struct path path;
    char text[LIMIT_SYSFS_FILE];
    if (term[0] == '.')
        return -ENOENT;
    int rc = file_read(AT_FDCWD, pmu_path(&path, pmu, "format", term), text, sizeof text);
    if (rc == -ENOENT || rc == -ENAMETOOLONG)
        return -ENOENT;
    TRY(error_if_shortage(err, rc));
    if (rc < 0)
        return error_set(err, EBADMSG, "cannot use %s: %s", path.text, file_strerror(rc));
    if (!format_parse(text, format))
        return error_set(err, EBADMSG, "%s is damaged: '%.60s' is not like config1:0-7,32-35",
                         path.text, text);
    return 0;
}

int format_list(const char *pmu, struct arena *arena, string_vec *terms)
{
    struct path path;
    int rc = file_list(AT_FDCWD, pmu_path(&path, pmu, NULL, "format"), arena, terms);
    return error_if_shortage(NULL, rc);
}

unsigned format_width(struct pmu_format format)
{
    return (unsigned)__builtin_popcountll(format.mask);
}

uint64_t format_largest(struct pmu_format format)
{
    return UINT64_MAX >> (64 - format_width(format));
}

void format_put(struct pmu_format format, uint64_t value, union perf_attr *attr)
{
    uint64_t *word = &attr->words[perf_config_word(format.config)];
    *word &= ~format.mask;
    for (uint64_t rest = format.mask; rest; rest &= rest - 1, value >>= 1)
        if (value & 1)
            *word |= rest & -rest;
}

uint64_t format_get(struct pmu_format format, const union perf_attr *attr)
{
    uint64_t word = perf_config(attr, format.config);
    uint64_t value = 0;
    unsigned bit = 0;
    for (uint64_t rest = format.mask; rest; rest &= rest - 1, bit++)
        if (word & rest & -rest)
            value |= 1ULL << bit;
    return value;
}
