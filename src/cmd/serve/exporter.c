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

void exporter_fail(struct prometheus_exporter *exporter, enum failure_stage failure,
                   const struct tally_error *err)
{
    uint64_t count = ++exporter->failures[failure];
    if (!(count & (count - 1)))
        say("tally: %s%s%s", err->message, err->hint[0] ? "; " : "", err->hint);
}

static void fail_for_memory(struct prometheus_exporter *exporter)
{
    struct tally_error err;
    error_oom(&err);
    exporter_fail(exporter, FAILED_CGROUPS, &err);
}

static void log_notes(struct prometheus_exporter *exporter)
{
    const string_vec *lines = &exporter->context.notes.lines;
    for (; exporter->notes_logged < lines->len; exporter->notes_logged++)
        say("tally: note: %s", lines->items[exporter->notes_logged]);
}

static void tracked_cgroup_free(struct tracked_cgroup *tracked)
{
    collector_fini(&tracked->collector);
    free(tracked->name);
    free(tracked);
}

static void add_resource_use(struct resource_use *sum, const struct collector *collector)
{
    sum->series += collector_series(collector);
    sum->descriptors += collector_descriptors(collector);
}

static void remove_cgroup(struct prometheus_exporter *exporter, struct tracked_cgroup *tracked)
{
    tracked_cgroup_vec *removed = &exporter->removed;
    collector_close(&tracked->collector);
    if (removed->len == LIMIT_REMOVED_CGROUPS) {
        tracked_cgroup_free(removed->items[0]);
        memmove(removed->items, removed->items + 1,
                --removed->len * sizeof(struct tracked_cgroup *));
    }
    if (!tracked->collector.rows.len) {
        tracked_cgroup_free(tracked);
    } else if (vec_push(removed, tracked) < 0) {
        fail_for_memory(exporter);
        tracked_cgroup_free(tracked);
    }
}

/*
 * A cgroup that returns under the same name resumes its totals, so that its counters never
 * decrease.
 */
static struct tracked_cgroup *get_tracked_cgroup(struct prometheus_exporter *exporter,
                                                 const char *name)
{
    tracked_cgroup_vec *removed = &exporter->removed;
    for (size_t i = 0; i < removed->len; i++) {
        struct tracked_cgroup *tracked = removed->items[i];
        if (streq(tracked->name, name)) {
            memmove(removed->items + i, removed->items + i + 1,
                    (--removed->len - i) * sizeof(struct tracked_cgroup *));
            return tracked;
        }
    }
    struct tracked_cgroup *tracked = calloc(1, sizeof *tracked);
    if (!tracked)
        return NULL;
    *tracked = (struct tracked_cgroup){.name = strdup(name), .reported = true};
    if (tracked->name)
        return tracked;
    free(tracked);
    return NULL;
}

static bool has_room(struct prometheus_exporter *exporter)
{
    bool series = exporter->used.series + exporter->each.series <= exporter->limit.series;
    if (series &&
        exporter->used.descriptors + exporter->each.descriptors <= exporter->limit.descriptors)
        return true;
    enum omission_reason why = series ? OMITTED_FOR_DESCRIPTORS : OMITTED_FOR_SERIES;
    exporter->omitted[why]++;
    if (exporter->omission_logged[why])
        return false;
    exporter->omission_logged[why] = true;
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

/* Returns whether the cgroup is now being counted. */
static bool open_cgroup(struct prometheus_exporter *exporter, struct tracked_cgroup *tracked)
{
    struct path path;
    struct tally_error err;
    struct cgroup cgroup = {tracked->name,
                            path_printf(&path, "%s/%s", exporter->finder.root.text, tracked->name)};
    int rc = collector_open(&tracked->collector, &exporter->context, &cgroup, &err);
    if (rc == -EMFILE) {
        exporter->each.descriptors = plan_descriptors(&exporter->context.selection->plan, 0);
        if (!has_room(exporter))
            return false;
    }
    if (rc < 0 && (error_is_shortage(-rc) || file_exists(cgroup.path))) {
        exporter->omitted[OMITTED_FOR_ERROR]++;
        exporter_fail(exporter, FAILED_CGROUPS, &err);
    }
    if (rc < 0)
        return false;
    if (!exporter->plan_logged)
        notes_add_plan(&exporter->context.notes, collector_set(&tracked->collector)->plan);
    exporter->plan_logged = true;
    exporter->each = (struct resource_use){0};
    add_resource_use(&exporter->each, &tracked->collector);
    return has_room(exporter);
}

/*
 * An invalid UTF-8 byte is escaped in the label, so another cgroup's name could give the same
 * label. Returns 1, 0 or -ENOMEM.
 */
static int label_is_taken(const struct prometheus_exporter *exporter, const char *name)
{
    GUARD(buf_fini) struct buf label = {0};
    label_add(&label, "cgroup", name);
    if (label.failed)
        return -ENOMEM;
    if (!strchr(buf_text(&label), '\\'))
        return false;
    vec_each(tracked, &exporter->live)
        if (streq((*tracked)->collector.labels, buf_text(&label)))
            return true;
    return false;
}

static void add_cgroup(struct prometheus_exporter *exporter, const struct found_cgroup *found)
{
    if (!has_room(exporter))
        return;
    int taken = label_is_taken(exporter, found->name);
    struct tracked_cgroup *tracked = taken ? NULL : get_tracked_cgroup(exporter, found->name);
    if (!tracked) {
        exporter->omitted[OMITTED_FOR_ERROR]++;
        if (taken <= 0)
            fail_for_memory(exporter);
    } else if (!open_cgroup(exporter, tracked)) {
        remove_cgroup(exporter, tracked);
    } else if (vec_push(&exporter->live, tracked) < 0) {
        exporter->omitted[OMITTED_FOR_ERROR]++;
        fail_for_memory(exporter);
        remove_cgroup(exporter, tracked);
    } else {
        tracked->inode = found->inode;
        tracked->reported = false;
        add_resource_use(&exporter->used, &tracked->collector);
    }
}

static int compare_cgroups(const void *a, const void *b)
{
    return strcmp((*(struct tracked_cgroup *const *)a)->name,
                  (*(struct tracked_cgroup *const *)b)->name);
}

/* Stops counting the cgroups that have gone, and leaves only the new ones in `found`. */
static void match_cgroups(struct prometheus_exporter *exporter)
{
    struct cgroup_finder *finder = &exporter->finder;
    struct found_cgroup *found = finder->found.items;
    size_t next = 0;
    size_t unmatched = 0;
    size_t kept = 0;
    vec_each(entry, &exporter->live) {
        struct tracked_cgroup *tracked = *entry;
        while (next < finder->found.len && strcmp(found[next].name, tracked->name) < 0)
            found[unmatched++] = found[next++];
        if (next < finder->found.len && streq(found[next].name, tracked->name) &&
            found[next].inode == tracked->inode && collector_set(&tracked->collector)) {
            next++;
            exporter->live.items[kept++] = tracked;
        } else {
            remove_cgroup(exporter, tracked);
        }
    }
    while (next < finder->found.len)
        found[unmatched++] = found[next++];
    finder->found.len = unmatched;
    /*
     * A removed cgroup's totals lie scattered among its freed memory, so free() alone cannot shrink
     * the heap.
     */
    if (kept < exporter->live.len)
        malloc_trim(0);
    exporter->live.len = kept;
}

void exporter_follow_cgroups(struct prometheus_exporter *exporter)
{
    struct tally_error err;
    if (finder_scan(&exporter->finder, &err) < 0) {
        exporter_fail(exporter, FAILED_CGROUPS, &err);
        return;
    }
    match_cgroups(exporter);
    exporter->used = (struct resource_use){.descriptors = exporter->cpu_watches.len};
    add_resource_use(&exporter->used, &exporter->target);
    vec_each(tracked, &exporter->live)
        add_resource_use(&exporter->used, &(*tracked)->collector);
    memset(exporter->omitted, 0, sizeof exporter->omitted);
    size_t before = exporter->live.len;
    vec_each(found, &exporter->finder.found)
        add_cgroup(exporter, found);
    if (exporter->live.len > before)
        vec_sort(&exporter->live, compare_cgroups);
    log_notes(exporter);
}

static int watch_cpus(struct prometheus_exporter *exporter, struct tally_error *err)
{
    const struct cpuset *chosen = exporter->context.selection->plan.target.cpus;
    struct cpuset cpus = exporter->online;
    if (chosen)
        cpuset_intersect(&cpus, chosen);
    return error_if_shortage(err, hotplug_add_watches(&exporter->cpu_watches, &cpus));
}

static int reopen(const struct prometheus_exporter *exporter, struct collector *collector,
                  const struct cpuset *frozen, struct tally_error *err)
{
    struct counter_set *set = collector_set(collector);
    set->plan->online = exporter->online;
    return hotplug_reopen(set, frozen, err);
}

void exporter_follow_cpus(struct prometheus_exporter *exporter)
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
    if (watch_cpus(exporter, &err) < 0 || reopen(exporter, &exporter->target, &frozen, &err) < 0) {
        exporter_fail(exporter, FAILED_HOTPLUG, &err);
        exporter->online = (struct cpuset){0}; /* so that the next call tries again */
        return;
    }
    /* A total that lacks a CPU would be wrong, so the cgroup is closed and must be added again. */
    vec_each(tracked, &exporter->live)
        if (reopen(exporter, &(*tracked)->collector, &frozen, &err) < 0)
            collector_close(&(*tracked)->collector);
    exporter_follow_cgroups(exporter);
}

int exporter_read(struct prometheus_exporter *exporter, struct tally_error *err)
{
    exporter_follow_cpus(exporter);
    exporter_follow_cgroups(exporter);
    int shortage = 0;
    error_keep_shortage(&shortage, collector_read(&exporter->target));
    vec_each(tracked, &exporter->live)
        error_keep_shortage(&shortage, collector_read(&(*tracked)->collector));
    return error_if_shortage(err, -shortage);
}

static int budget_descriptors(struct prometheus_exporter *exporter, struct tally_error *err)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    exporter->file_limit = files.rlim_cur;
    exporter->connections = min_u64(max_u64(files.rlim_cur / 8, 2), LIMIT_CONNECTIONS);
    int open_files = proc_open_files();
    TRY(error_if_shortage(err, open_files));
    size_t others = (size_t)open_files + exporter->connections + SPARE_DESCRIPTORS;
    exporter->limit.descriptors = files.rlim_cur > others ? files.rlim_cur - others : 0;
    return 0;
}

int exporter_init(struct prometheus_exporter *exporter, struct selection *selection,
                  const string_vec *cgroups, size_t max_series, struct tally_error *err)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *exporter =
        (struct prometheus_exporter){.context = {.selection = selection, .by_cgroup = cgroups->len},
                                     .limit.series = max_series,
                                     .hotplug = -1,
                                     .start_ns = timespec_ns(now)};
    struct collector_context *context = &exporter->context;
    TRY(finder_init(&exporter->finder, cgroups, err));
    TRY(results_init(&context->places, &selection->plan, &selection->metrics, selection->breakdown,
                     &context->notes, err));
    TRY(budget_descriptors(exporter, err));
    if (selection->plan.target.kind == TARGET_CPUS) {
        exporter->hotplug = hotplug_listen();
        TRY(error_if_shortage(err, exporter->hotplug < 0 ? -errno : 0));
        exporter->online = selection->plan.online;
        TRY(watch_cpus(exporter, err));
    }
    TRY(collector_open(&exporter->target, context, NULL, err));
    if (collector_series(&exporter->target) > max_series)
        return error_set_hint(err, E2BIG, "raise --max-series, or choose a coarser breakdown",
                              "these events need %zu series, but the limit is %zu",
                              collector_series(&exporter->target), max_series);
    vec_each(remark, &selection->remarks)
        notes_add(&context->notes, "%s", *remark);
    vec_each(metric, &selection->metrics.chosen)
        if (metric->unavailable)
            notes_add(&context->notes, "%s: no value: %s", metric->name, metric->unavailable);
    notes_add_plan(&context->notes, collector_set(&exporter->target)->plan);
    exporter_follow_cgroups(exporter);
    if (cgroups->len && !exporter->finder.found.len)
        say("tally: note: no cgroup in %s matches yet; the names are globs",
            exporter->finder.root.text);
    return context->notes.arena.failed ? error_oom(err) : 0;
}

void exporter_fini(struct prometheus_exporter *exporter)
{
    vec_each(tracked, &exporter->live)
        tracked_cgroup_free(*tracked);
    vec_each(tracked, &exporter->removed)
        tracked_cgroup_free(*tracked);
    vec_each(watch, &exporter->cpu_watches)
        fd_close(&watch->fd);
    vec_fini(&exporter->live);
    vec_fini(&exporter->removed);
    vec_fini(&exporter->cpu_watches);
    fd_close(&exporter->hotplug);
    collector_fini(&exporter->target);
    finder_fini(&exporter->finder);
    results_fini(&exporter->context.places);
    notes_fini(&exporter->context.notes);
}
