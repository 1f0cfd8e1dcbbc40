#include "cmd/serve/exporter.h"

#include <malloc.h>

#include "cmd/serve/labels.h"
#include "io/sink.h"
#include "lib/counter/hotplug.h"
#include "sys/clock.h"

/* For the event loop, the listener, listings and the textfile. */
enum {
    SPARE_DESCRIPTORS = 16
};

void exporter_fail(struct exporter *exporter, enum failure failure, const struct tally_error *err)
{
    uint64_t count = ++exporter->failures[failure];
    if (!(count & (count - 1)))
        say("tally: %s%s%s", err->message, err->hint[0] ? "; " : "", err->hint);
}

static void tell_notes(struct exporter *exporter)
{
    const string_vec *lines = &exporter->context.notes.lines;
    for (; exporter->notes_told < lines->len; exporter->notes_told++)
        say("tally: note: %s", lines->items[exporter->notes_told]);
}

static void tenant_free(struct tenant *tenant)
{
    ledger_fini(&tenant->ledger);
    free(tenant->name);
    free(tenant);
}

static void count_footprint(struct footprint *sum, const struct ledger *ledger)
{
    sum->series += ledger_series(ledger);
    sum->descriptors += ledger_descriptors(ledger);
}

static void retire(struct exporter *exporter, struct tenant *tenant)
{
    tenant_vec *removed = &exporter->removed;
    ledger_close(&tenant->ledger);
    if (removed->len == LIMIT_REMOVED_CGROUPS) {
        tenant_free(removed->items[0]);
        memmove(removed->items, removed->items + 1, --removed->len * sizeof(struct tenant *));
    }
    if (!tenant->ledger.rows.len || vec_push(removed, tenant) < 0)
        tenant_free(tenant);
}

/* A name that was here before takes up its totals again, so that its counters never go back. */
static struct tenant *take_tenant(struct exporter *exporter, const char *name)
{
    tenant_vec *removed = &exporter->removed;
    for (size_t i = 0; i < removed->len; i++) {
        struct tenant *tenant = removed->items[i];
        if (streq(tenant->name, name)) {
            memmove(removed->items + i, removed->items + i + 1,
                    (--removed->len - i) * sizeof(struct tenant *));
            return tenant;
        }
    }
    struct tenant *tenant = calloc(1, sizeof *tenant);
    if (!tenant)
        return NULL;
    *tenant = (struct tenant){.name = strdup(name), .reported = true};
    if (tenant->name)
        return tenant;
    free(tenant);
    return NULL;
}

static bool has_room(struct exporter *exporter)
{
    bool series = exporter->used.series + exporter->each.series <= exporter->limit.series;
    if (series &&
        exporter->used.descriptors + exporter->each.descriptors <= exporter->limit.descriptors)
        return true;
    enum omission why = series ? OMITTED_FOR_DESCRIPTORS : OMITTED_FOR_SERIES;
    exporter->omitted[why]++;
    if (exporter->omission_told[why])
        return false;
    exporter->omission_told[why] = true;
    if (series)
        say("tally: warning: some cgroups are left out: each needs %zu descriptors, and the limit "
            "is %zu; "
            "raise it with 'ulimit -n' or LimitNOFILE=",
            exporter->each.descriptors, exporter->file_limit);
    else
        say("tally: warning: some cgroups are left out: each needs %zu series, and the limit is "
            "%zu; "
            "raise --max-series",
            exporter->each.series, exporter->limit.series);
    return false;
}

/* Whether the tenant is now counted. */
static bool open_tenant(struct exporter *exporter, struct tenant *tenant)
{
    struct path path;
    struct tally_error err;
    struct cgroup cgroup = {tenant->name,
                            path_printf(&path, "%s/%s", exporter->finder.root.text, tenant->name)};
    int rc = ledger_open(&tenant->ledger, &exporter->context, &cgroup, &err);
    if (rc == -EMFILE) {
        exporter->each.descriptors = plan_descriptors(&exporter->context.selection->plan, 0);
        if (!has_room(exporter))
            return false;
    }
    if (rc < 0 && file_exists(cgroup.path)) {
        exporter->omitted[OMITTED_FOR_ERROR]++;
        exporter_fail(exporter, FAILED_CGROUPS, &err);
    }
    if (rc < 0)
        return false;
    if (!exporter->plan_told)
        notes_add_plan(&exporter->context.notes, ledger_set(&tenant->ledger)->plan);
    exporter->plan_told = true;
    exporter->each = (struct footprint){0};
    count_footprint(&exporter->each, &tenant->ledger);
    return has_room(exporter);
}

/* A byte that is no UTF-8 has the label of its own escape, which another name may spell out. */
static bool label_is_taken(const struct exporter *exporter, const char *name)
{
    GUARD(buf_fini) struct buf label = {0};
    label_add(&label, "cgroup", name);
    if (!strchr(buf_text(&label), '\\'))
        return false;
    vec_each(tenant, &exporter->live)
        if (streq((*tenant)->ledger.labels, buf_text(&label)))
            return true;
    return false;
}

static void admit(struct exporter *exporter, const struct found_cgroup *found)
{
    if (!has_room(exporter))
        return;
    struct tenant *tenant =
        label_is_taken(exporter, found->name) ? NULL : take_tenant(exporter, found->name);
    if (!tenant) {
        exporter->omitted[OMITTED_FOR_ERROR]++;
    } else if (open_tenant(exporter, tenant) && vec_push(&exporter->live, tenant) == 0) {
        tenant->inode = found->inode;
        tenant->reported = false;
        count_footprint(&exporter->used, &tenant->ledger);
    } else {
        retire(exporter, tenant);
    }
}

static int compare_tenants(const void *a, const void *b)
{
    return strcmp((*(struct tenant *const *)a)->name, (*(struct tenant *const *)b)->name);
}

/* Retires the tenants that were not found, and leaves in `found` only what has no tenant. */
static void match_tenants(struct exporter *exporter)
{
    struct finder *finder = &exporter->finder;
    struct found_cgroup *found = finder->found.items;
    size_t next = 0;
    size_t unmatched = 0;
    size_t kept = 0;
    vec_each(entry, &exporter->live) {
        struct tenant *tenant = *entry;
        while (next < finder->found.len && strcmp(found[next].name, tenant->name) < 0)
            found[unmatched++] = found[next++];
        if (next < finder->found.len && streq(found[next].name, tenant->name) &&
            found[next].inode == tenant->inode && ledger_set(&tenant->ledger)) {
            next++;
            exporter->live.items[kept++] = tenant;
        } else {
            retire(exporter, tenant);
        }
    }
    while (next < finder->found.len)
        found[unmatched++] = found[next++];
    finder->found.len = unmatched;
    /* What a retired cgroup keeps lies scattered among what it frees, and holds the heap open. */
    if (kept < exporter->live.len)
        malloc_trim(0);
    exporter->live.len = kept;
}

void exporter_follow_cgroups(struct exporter *exporter)
{
    struct tally_error err;
    if (finder_scan(&exporter->finder, &err) < 0) {
        exporter_fail(exporter, FAILED_CGROUPS, &err);
        return;
    }
    match_tenants(exporter);
    exporter->used = (struct footprint){.descriptors = exporter->cpu_watches.len};
    count_footprint(&exporter->used, &exporter->target);
    vec_each(tenant, &exporter->live)
        count_footprint(&exporter->used, &(*tenant)->ledger);
    memset(exporter->omitted, 0, sizeof exporter->omitted);
    size_t before = exporter->live.len;
    vec_each(found, &exporter->finder.found)
        admit(exporter, found);
    if (exporter->live.len > before)
        vec_sort(&exporter->live, compare_tenants);
    tell_notes(exporter);
}

static void watch_cpus(struct exporter *exporter)
{
    const struct cpuset *chosen = exporter->context.selection->plan.target.cpus;
    struct cpuset cpus = exporter->online;
    if (chosen)
        cpuset_intersect(&cpus, chosen);
    hotplug_add_watches(&exporter->cpu_watches, &cpus);
}

static int reopen(const struct exporter *exporter, struct ledger *ledger,
                  const struct cpuset *frozen, struct tally_error *err)
{
    struct counter_set *set = ledger_set(ledger);
    set->plan->online = exporter->online;
    return hotplug_reopen(set, frozen, err);
}

void exporter_follow_cpus(struct exporter *exporter)
{
    if (exporter->context.selection->plan.target.kind != TARGET_CPUS)
        return;
    struct tally_error err;
    struct cpuset online;
    if (cpuset_online(&online, &err) < 0) {
        exporter_fail(exporter, FAILED_HOTPLUG, &err);
        return;
    }
    struct cpuset frozen = {0};
    hotplug_find_frozen(&exporter->cpu_watches, &frozen);
    if (cpuset_next(&frozen, -1) < 0 && memcmp(&online, &exporter->online, sizeof online) == 0)
        return;
    exporter->cpu_changes++;
    exporter->online = online;
    watch_cpus(exporter);
    if (reopen(exporter, &exporter->target, &frozen, &err) < 0) {
        exporter_fail(exporter, FAILED_HOTPLUG, &err);
        exporter->online = (struct cpuset){0}; /* so that the next call tries again */
        return;
    }
    /* A total without one of its CPUs would be false, so that cgroup has to find room anew. */
    vec_each(tenant, &exporter->live)
        if (reopen(exporter, &(*tenant)->ledger, &frozen, &err) < 0)
            ledger_close(&(*tenant)->ledger);
    exporter_follow_cgroups(exporter);
}

void exporter_read(struct exporter *exporter)
{
    exporter_follow_cpus(exporter);
    exporter_follow_cgroups(exporter);
    bool failed = ledger_read(&exporter->target) < 0;
    vec_each(tenant, &exporter->live)
        failed |= ledger_set(&(*tenant)->ledger) && ledger_read(&(*tenant)->ledger) < 0;
    if (failed) {
        struct tally_error err;
        error_oom(&err);
        exporter_fail(exporter, FAILED_READ, &err);
    }
}

static void share_out_descriptors(struct exporter *exporter)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    exporter->file_limit = files.rlim_cur;
    exporter->connections = min_u64(max_u64(files.rlim_cur / 8, 2), LIMIT_CONNECTIONS);
    size_t others = proc_open_files() + exporter->connections + SPARE_DESCRIPTORS;
    exporter->limit.descriptors = files.rlim_cur > others ? files.rlim_cur - others : 0;
}

int exporter_init(struct exporter *exporter, struct selection *selection, const string_vec *cgroups,
                  size_t max_series, struct tally_error *err)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *exporter = (struct exporter){.context = {.selection = selection, .by_cgroup = cgroups->len},
                                  .limit.series = max_series,
                                  .hotplug = -1,
                                  .start_ns = timespec_ns(now)};
    struct ledger_context *context = &exporter->context;
    TRY(finder_init(&exporter->finder, cgroups, err));
    if (results_init(&context->places, &selection->plan, &selection->metrics, selection->breakdown,
                     &context->notes) < 0)
        return error_oom(err);
    share_out_descriptors(exporter);
    if (selection->plan.target.kind == TARGET_CPUS) {
        exporter->hotplug = hotplug_listen();
        exporter->online = selection->plan.online;
        watch_cpus(exporter);
    }
    TRY(ledger_open(&exporter->target, context, NULL, err));
    if (ledger_series(&exporter->target) > max_series)
        return error_set_hint(err, E2BIG, "raise --max-series, or choose a coarser breakdown",
                              "these events need %zu series, but the limit is %zu",
                              ledger_series(&exporter->target), max_series);
    vec_each(remark, &selection->remarks)
        notes_add(&context->notes, "%s", *remark);
    vec_each(metric, &selection->metrics.chosen)
        if (metric->unavailable)
            notes_add(&context->notes, "%s: no value: %s", metric->name, metric->unavailable);
    notes_add_plan(&context->notes, ledger_set(&exporter->target)->plan);
    exporter_follow_cgroups(exporter);
    if (cgroups->len && !exporter->finder.found.len)
        say("tally: note: no cgroup in %s matches yet; the names are globs",
            exporter->finder.root.text);
    return 0;
}

void exporter_fini(struct exporter *exporter)
{
    vec_each(tenant, &exporter->live)
        tenant_free(*tenant);
    vec_each(tenant, &exporter->removed)
        tenant_free(*tenant);
    vec_each(watch, &exporter->cpu_watches)
        fd_close(&watch->fd);
    vec_fini(&exporter->live);
    vec_fini(&exporter->removed);
    vec_fini(&exporter->cpu_watches);
    fd_close(&exporter->hotplug);
    ledger_fini(&exporter->target);
    finder_fini(&exporter->finder);
    results_fini(&exporter->context.places);
    notes_fini(&exporter->context.notes);
}
