#include "sys/cpuset.h"

#include <sched.h>

#include "base/text.h"
#include "sys/file.h"

int cpuset_next(const struct cpuset *set, int after)
{
    for (int cpu = after + 1; cpu < LIMIT_CPUS; cpu = (cpu | 63) + 1) {
        uint64_t rest = set->bits[cpu / 64] >> (cpu % 64);
        if (rest)
            return cpu + __builtin_ctzll(rest);
    }
    return -1;
}

size_t cpuset_count(const struct cpuset *set)
{
    size_t count = 0;
    array_each(word, set->bits)
        count += *word ? (size_t)__builtin_popcountll(*word) : 0;
    return count;
}

void cpuset_intersect(struct cpuset *set, const struct cpuset *other)
{
    for (size_t i = 0; i < ARRAY_LEN(set->bits); i++)
        set->bits[i] &= other->bits[i];
}

void cpuset_unite(struct cpuset *set, const struct cpuset *other)
{
    for (size_t i = 0; i < ARRAY_LEN(set->bits); i++)
        set->bits[i] |= other->bits[i];
}

/* Reads a CPU number and the spaces round it; -1 if there is none or it is too large. */
static int take_cpu(const char **text)
{
    const char *digits = *text + strspn(*text, TEXT_SPACES);
    const char *end = digits + strspn(digits, TEXT_DIGITS);
    unsigned long cpu = end > digits ? strtoul(digits, NULL, 10) : ULONG_MAX;
    *text = end + strspn(end, TEXT_SPACES);
    return cpu < LIMIT_CPUS ? (int)cpu : -1;
}

bool cpuset_parse(struct cpuset *set, const char *text)
{
    *set = (struct cpuset){0};
    while (*text) {
        int first = take_cpu(&text);
        int last = first;
        if (*text == '-') {
            text++;
            last = take_cpu(&text);
        }
        if (first < 0 || last < first || (*text && *text != ','))
            return false;
        for (int cpu = first; cpu <= last; cpu++)
            cpuset_add(set, cpu);
        text += *text == ',';
    }
    return true;
}

void cpuset_print(const struct cpuset *set, struct buf *out)
{
    const char *comma = "";
    for (int first = cpuset_next(set, -1); first >= 0; comma = ",") {
        int last = first;
        while (cpuset_has(set, last + 1))
            last++;
        buf_printf(out, "%s%d", comma, first);
        if (last > first)
            buf_printf(out, "-%d", last);
        first = cpuset_next(set, last);
    }
}

int cpuset_read(struct cpuset *set, const char *path, struct tally_error *err)
{
    char text[LIMIT_SYSFS_FILE + 1];
    int rc = file_read(AT_FDCWD, path, text, sizeof text);
    if (rc < 0)
        return error_set(err, -rc, "cannot read %s: %s", path, file_strerror(rc));
    if (!cpuset_parse(set, text))
        return error_set(err, EBADMSG, "%s is damaged: '%.60s' is not a list of CPUs below %d",
                         path, text, LIMIT_CPUS);
    return 0;
}

int cpuset_online(struct cpuset *set, struct tally_error *err)
{
    struct path path;
    int rc = cpuset_read(set, path_sysfs(&path, "devices/system/cpu/online"), err);
    if (rc == 0 && cpuset_next(set, -1) < 0)
        return error_set(err, EBADMSG, "%s is damaged: it lists no CPU", path.text);
    if (rc != -ENOENT || sysfs_is_substituted())
        return rc;
    /* Without /sys, as in a chroot, the affinity mask is the only list of CPUs. */
    *set = (struct cpuset){0};
    return sched_getaffinity(0, sizeof *set, (cpu_set_t *)(void *)set) == 0 ? 0 : rc;
}

int cpuset_take(struct cpuset *set, const char *text, struct tally_error *err)
{
    if (!cpuset_parse(set, text) || cpuset_next(set, -1) < 0)
        return error_set_hint(err, EINVAL, "write it like 0,2-3",
                              "'%.100s' is not a list of CPUs below %d", text, LIMIT_CPUS);
    return 0;
}

int cpuset_choose(struct cpuset *set, const char *text, struct tally_error *err)
{
    TRY(cpuset_take(set, text, err));
    struct cpuset online = {0};
    TRY(cpuset_online(&online, err));
    cpuset_each(cpu, set) {
        if (cpuset_has(&online, cpu))
            continue;
        GUARD(buf_fini) struct buf list = {0};
        cpuset_print(&online, &list);
        if (list.failed)
            return error_oom(err);
        error_write(err, ENODEV, "CPU %d is offline or does not exist", cpu);
        error_hint(err, "the online CPUs are %s", buf_text(&list));
        return -ENODEV;
    }
    return 0;
}
