#include "lib/event/pmu.h"

#include <linux/perf_event.h>

#include "base/text.h"

#define DEVICES "bus/event_source/devices"

void pmu_table_fini(struct pmu_table *table)
{
    vec_fini(&table->loaded);
    vec_fini(&table->names);
    vec_fini(&table->cores);
}

int pmu_table_check(const struct pmu_table *table, struct tally_error *err)
{
    return table->arena->failed ? error_oom(err) : error_if_shortage(err, -table->shortage);
}

int pmu_table_keep(struct pmu_table *table, int rc)
{
    return error_keep_shortage(&table->shortage, rc);
}

const struct pmu *pmu_fixed(uint32_t type)
{
    static const struct pmu fixed[] = {
        {.name = "software", .type = PERF_TYPE_SOFTWARE},
        {.name = "tracepoint", .type = PERF_TYPE_TRACEPOINT},
        {.name = "breakpoint", .type = PERF_TYPE_BREAKPOINT},
    };
    array_each(pmu, fixed)
        if (pmu->type == type)
            return pmu;
    return NULL;
}

const char *pmu_path(struct path *path, const char *pmu, const char *folder, const char *file)
{
    return path_sysfs(path, DEVICES "/%s/%s%s%s", pmu, folder ? folder : "", folder ? "/" : "",
                      file);
}

const string_vec *pmu_names(struct pmu_table *table)
{
    struct path path;
    if (!table->names_known)
        pmu_table_keep(
            table, file_list(AT_FDCWD, path_sysfs(&path, DEVICES), table->arena, &table->names));
    table->names_known = true;
    return &table->names;
}

bool pmu_exists(const char *name)
{
    struct path path;
    errno = ENOENT;
    return name[0] != '.' && file_exists(pmu_path(&path, name, NULL, ""));
}

bool pmu_has_file(struct pmu_table *table, const char *pmu, const char *folder, const char *file)
{
    struct path path;
    return pmu_table_keep(table, file_exists(pmu_path(&path, pmu, folder, file)) ? 0 : -errno) == 0;
}

bool pmu_table_has(struct pmu_table *table, const char *name)
{
    return pmu_table_keep(table, pmu_exists(name) ? 0 : -errno) == 0;
}

/* Leaves *cpus alone if the PMU has no such file. */
static int read_cpus(struct pmu_table *table, const char *pmu, const char *file,
                     const struct cpuset **cpus, struct tally_error *err)
{
    struct path path;
    struct cpuset set;
    if (!file_exists(pmu_path(&path, pmu, NULL, file)))
        return error_if_shortage(err, -errno);
    TRY(cpuset_read(&set, path.text, err));
    *cpus = arena_copy(table->arena, &set, sizeof set);
    return *cpus ? 0 : error_oom(err);
}

static int load(struct pmu_table *table, struct pmu *pmu, struct tally_error *err)
{
    struct path path;
    int64_t type = 0;
    int rc = file_read_int(AT_FDCWD, pmu_path(&path, pmu->name, NULL, "type"), &type);
    TRY(error_if_shortage(err, rc));
    if (rc < 0 || type < 0 || type > UINT32_MAX)
        return error_set(err, EBADMSG, "cannot use %s: %s", path.text,
                         rc < 0 ? file_strerror(rc) : "it is not a 32-bit PMU type");
    pmu->type = (uint32_t)type;

    TRY(read_cpus(table, pmu->name, "cpumask", &pmu->cpus, err));
    if (pmu->cpus) {
        pmu->kind = PMU_SYSTEM;
        return 0;
    }
    TRY(read_cpus(table, pmu->name, "cpus", &pmu->cpus, err));
    if (pmu->cpus || streq(pmu->name, "cpu"))
        pmu->kind = PMU_CORE;
    else if (pmu_fixed(pmu->type) || streq(pmu->name, "uprobe") || streq(pmu->name, "kprobe"))
        pmu->kind = PMU_SOFTWARE;
    else
        pmu->kind = PMU_TASK;
    pmu->has_slots = pmu->kind == PMU_CORE && pmu_has_file(table, pmu->name, "events", "slots");
    return 0;
}

int pmu_get(struct pmu_table *table, const char *name, const struct pmu **pmu,
            struct tally_error *err)
{
    vec_each(known, &table->loaded) {
        if (streq((*known)->name, name)) {
            *pmu = *known;
            return 0;
        }
    }
    struct pmu *fresh = arena_new(table->arena, struct pmu, 1);
    if (!fresh)
        return error_oom(err);
    fresh->name = arena_strdup(table->arena, name);
    TRY(pmu_table_keep(table, load(table, fresh, err)));
    *pmu = fresh;
    return vec_push(&table->loaded, fresh) < 0 ? error_oom(err) : 0;
}

static int compare_types(const void *a, const void *b)
{
    const struct pmu *const *x = a;
    const struct pmu *const *y = b;
    int order = COMPARE((*x)->type, (*y)->type);
    return order ? order : strverscmp((*x)->name, (*y)->name);
}

typedef bool pmu_test(struct pmu_table *table, const char *pmu, const void *wanted);

/* Loads only the PMUs that pass the test, so that damage to another does no harm. */
static int collect(struct pmu_table *table, pmu_test *test, const void *wanted, pmu_vec *found,
                   struct tally_error *err)
{
    const string_vec *names = pmu_names(table);
    vec_each(name, names) {
        if (!test(table, *name, wanted))
            continue;
        const struct pmu *pmu = NULL;
        TRY(pmu_get(table, *name, &pmu, err));
        if (vec_push(found, pmu) < 0)
            return error_oom(err);
    }
    vec_sort(found, compare_types);
    return pmu_table_check(table, err);
}

static int collect_one(struct pmu_table *table, const char *name, pmu_vec *found,
                       struct tally_error *err)
{
    const struct pmu *pmu = NULL;
    TRY(pmu_get(table, name, &pmu, err));
    return vec_push(found, pmu) < 0 ? error_oom(err) : 0;
}

static bool has_type(struct pmu_table *table, const char *pmu, const void *wanted)
{
    struct path path;
    int64_t type;
    int rc = file_read_int(AT_FDCWD, pmu_path(&path, pmu, NULL, "type"), &type);
    return pmu_table_keep(table, rc) == 0 && type == *(const uint32_t *)wanted;
}

int pmu_by_type(struct pmu_table *table, uint32_t type, const struct pmu **pmu,
                struct tally_error *err)
{
    GUARD(pmu_vec_fini) pmu_vec found = {0};
    TRY(collect(table, has_type, &type, &found, err));
    *pmu = found.len ? found.items[0] : NULL;
    return 0;
}

static bool has_cpus(struct pmu_table *table, const char *pmu, const void *wanted)
{
    return pmu_has_file(table, pmu, NULL, "cpus") && !pmu_has_file(table, pmu, NULL, "cpumask");
}

int pmu_cores(struct pmu_table *table, const pmu_vec **cores, struct tally_error *err)
{
    static const struct pmu absent = {"cpu", PERF_TYPE_RAW, PMU_CORE, .absent = true};
    *cores = &table->cores;
    if (table->cores.len)
        return 0;
    int rc = pmu_table_has(table, "cpu") ? collect_one(table, "cpu", &table->cores, err)
                                         : collect(table, has_cpus, NULL, &table->cores, err);
    if (rc < 0)
        table->cores.len = 0;
    else if (!table->cores.len && vec_push(&table->cores, &absent) < 0)
        return error_oom(err);
    return rc;
}

bool pmu_is_hybrid(const struct pmu_table *table, const struct pmu *pmu)
{
    return pmu->kind == PMU_CORE && pmu->cpus && table->cores.len > 1;
}

/* What follows a family's name in an instance's: "_3", "1", or an address such as "_a0f0". */
static bool is_instance_suffix(const char *suffix)
{
    bool separated = *suffix == '_';
    suffix += separated;
    size_t len = strlen(suffix);
    if (!len)
        return !separated;
    return strspn(suffix, "0123456789") == len ||
           (separated && len >= 3 && strspn(suffix, "0123456789abcdefABCDEF") == len);
}

static bool name_matches(const char *name, const char *pattern)
{
    if (text_has_glob(pattern))
        return text_glob(pattern, name);
    const char *suffix = text_after(name, pattern);
    /* imc_1 names one instance, and must not match imc_10. */
    char last = pattern[strlen(pattern) - 1];
    if (suffix && *suffix && *suffix != '_' && last >= '0' && last <= '9')
        return false;
    return suffix && is_instance_suffix(suffix);
}

bool pmu_name_matches(const char *pmu, const char *pattern)
{
    const char *short_name = after_prefix(pmu, "uncore_");
    return name_matches(pmu, pattern) || (short_name && name_matches(short_name, pattern));
}

static bool has_name(struct pmu_table *table, const char *pmu, const void *pattern)
{
    return pmu_name_matches(pmu, pattern);
}

static bool has_alias(struct pmu_table *table, const char *pmu, const void *pattern)
{
    struct path path;
    char alias[256];
    int rc = file_read(AT_FDCWD, pmu_path(&path, pmu, NULL, "alias"), alias, sizeof alias);
    return pmu_table_keep(table, rc) == 0 && has_name(table, alias, pattern);
}

int pmu_match(struct pmu_table *table, const char *pattern, pmu_vec *found, struct tally_error *err)
{
    if (pmu_table_has(table, pattern))
        return collect_one(table, pattern, found, err);
    TRY(collect(table, has_name, pattern, found, err));
    return found->len ? 0 : collect(table, has_alias, pattern, found, err);
}

static bool has_event(struct pmu_table *table, const char *pmu, const void *event)
{
    return pmu_find_event(table, pmu, event) != NULL;
}

int pmu_with_event(struct pmu_table *table, const char *event, pmu_vec *found,
                   struct tally_error *err)
{
    return collect(table, has_event, event, found, err);
}

int pmu_find_alias(struct pmu_table *table, const struct pmu *pmu, const char *name,
                   struct pmu_alias *alias, struct tally_error *err)
{
    struct alias_source *source = table->aliases;
    return source ? pmu_table_keep(table, source->find(source, pmu, name, alias, err)) : 0;
}

/* A damaged entry passes, so that encoding it gives the error. */
static bool is_given_alias(struct pmu_table *table, const char *name, const void *event)
{
    const struct pmu *pmu = NULL;
    struct pmu_alias alias;
    return pmu_table_keep(table, pmu_get(table, name, &pmu, NULL)) == 0 &&
           pmu_find_alias(table, pmu, event, &alias, NULL);
}

int pmu_with_alias(struct pmu_table *table, const char *name, pmu_vec *found,
                   struct tally_error *err)
{
    return collect(table, is_given_alias, name, found, err);
}

static bool is_companion(const char *file)
{
    const char *dot = strrchr(file, '.');
    return dot && (streq(dot, ".scale") || streq(dot, ".unit") || streq(dot, ".snapshot") ||
                   streq(dot, ".per-pkg"));
}

int pmu_list_events(const char *pmu, struct arena *arena, string_vec *names)
{
    struct path path;
    GUARD(string_vec_fini) string_vec files = {0};
    pmu_path(&path, pmu, NULL, "events");
    TRY(error_if_shortage(NULL, file_list(AT_FDCWD, path.text, arena, &files)));
    vec_each(file, &files)
        if (!is_companion(*file))
            TRY(vec_push(names, *file));
    return 0;
}

const char *pmu_find_event(struct pmu_table *table, const char *pmu, const char *event)
{
    struct path path;
    if (event[0] == '.' || is_companion(event))
        return NULL;
    if (pmu_has_file(table, pmu, "events", event))
        return event;
    GUARD(dir_close) DIR *dir = opendir(pmu_path(&path, pmu, NULL, "events"));
    for (const struct dirent *entry; dir && (entry = dir_next(dir));)
        if (text_same(entry->d_name, event) && !is_companion(entry->d_name))
            return arena_strdup(table->arena, entry->d_name);
    pmu_table_keep(table, -errno);
    return NULL;
}
