/* Reads result files into each rank's values. */
#include <inttypes.h>
#include <sys/stat.h>

#include "base/bounds.h"
#include "base/scratch.h"
#include "base/text.h"
#include "cmd/merge/merge.h"
#include "cmd/merge/rules.h"
#include "sys/file.h"

enum {
    SCHEMA = 1
};

/* No count comes near it, and sums of larger ones could overflow. */
#define LARGEST_VALUE 1e100

static uint64_t hash_field(uint64_t hash, const char *text)
{
    return hash_bytes(hash, text, strlen(text) + 1);
}

/* One copy of each text, so that equal texts have equal addresses. */
static const char *intern(struct merge *merge, const char *text)
{
    uint64_t key = hash_field(HASH_START, text);
    uint32_t index = interner_find(&merge->by_text, key, i, streq(merge->texts.items[i], text));
    if (index != INTERNER_NONE)
        return merge->texts.items[index];
    const char *copy = arena_strdup(&merge->arena, text);
    merge->arena.failed |= vec_push(&merge->texts, copy) < 0 ||
                           interner_add(&merge->by_text, key, (uint32_t)merge->texts.len - 1) < 0;
    return copy;
}

/* A member's text, without the white space round it. */
static const char *intern_at(struct merge *merge, const json_t *object, const char *key)
{
    const char *text = json_text_at(object, key);
    text += strspn(text, TEXT_SPACES);
    size_t len = strlen(text);
    while (len && text_is_space(text[len - 1]))
        len--;
    if (!text[len])
        return intern(merge, text);
    SCRATCH_BUF(trimmed, merge->arena.failed);
    buf_add(&trimmed, text, len);
    return intern(merge, buf_text(&trimmed));
}

static bool same_quantity(const struct merged_quantity *a, const struct merged_quantity *b)
{
    return a->region == b->region && a->event == b->event && a->cgroup == b->cgroup &&
           a->scope == b->scope && a->unit == b->unit && a->is_member == b->is_member &&
           a->repeat == b->repeat;
}

/* A file may count an event more than once; the nth occurrences in all the files are merged. */
static struct merged_quantity *find_quantity(struct merge *merge, struct merged_quantity wanted)
{
    uint64_t stem = hash_field(hash_field(hash_field(HASH_START, wanted.event), wanted.cgroup),
                               wanted.region ?: "");
    for (;;) {
        uint64_t key = stem + wanted.repeat;
        uint32_t index = interner_find(&merge->by_key, key, i,
                                       same_quantity(&merge->quantities.items[i], &wanted));
        if (index == INTERNER_NONE) {
            index = (uint32_t)merge->quantities.len;
            wanted.first_path = merge->path;
            if (vec_push(&merge->quantities, wanted) < 0 ||
                interner_add(&merge->by_key, key, index) < 0)
                return NULL;
        }
        struct merged_quantity *quantity = &merge->quantities.items[index];
        if (quantity->last_file != merge->files || wanted.is_member ||
            wanted.repeat == LIMIT_GROUP_EVENTS) {
            quantity->last_file = (uint32_t)merge->files;
            return quantity;
        }
        wanted.repeat++;
    }
}

static bool is_count(const json_t *value, enum tally_state state)
{
    return json_is_number(value) && json_number_value(value) >= 0 &&
           json_number_value(value) < LARGEST_VALUE && state <= TALLY_ESTIMATED;
}

/* --all-user, a group's modifiers and name= change the levels but not the event's name. */
static int check_levels(struct merge *merge, struct merged_quantity *quantity,
                        const json_t *counter)
{
    const char *levels = json_word_at(counter, "levels", merge_levels);
    if (!levels || quantity->mixes_levels)
        return 0;
    if (!quantity->levels) {
        quantity->levels = levels;
        quantity->levels_path = merge->path;
    }
    quantity->mixes_levels = !streq(levels, quantity->levels);
    if (!quantity->mixes_levels)
        return 0;
    return merge_add_problem(merge, "mixed", merge->path,
                             "%.100s has the levels \"%s\" in %s but \"%s\" in %s, so its sum adds "
                             "unlike counts",
                             quantity->event, levels, merge->path, quantity->levels,
                             quantity->levels_path);
}

static int add_point(struct merge *merge, struct merged_quantity wanted, uint32_t source,
                     const json_t *counter, const json_t *value)
{
    wanted.scope = json_word_at(counter, "scope", merge_scopes) ?: merge_scopes[0];
    wanted.cgroup = intern(merge, json_text_at(counter, "cgroup"));
    struct merged_quantity *quantity = find_quantity(merge, wanted);
    if (!quantity)
        return -ENOMEM;
    enum tally_state state = state_named(json_word_at(counter, "state", state_names) ?: "");
    if (!is_count(value, state)) {
        quantity->absent++;
        quantity->absent_state = state > TALLY_ESTIMATED ? state : TALLY_NOT_SUPPORTED;
        quantity->reason = intern(merge, json_text_at(counter, "reason"));
        const char *path = merge->sources.items[source].path;
        return !value || json_is_null(value)
                   ? 0
                   : merge_add_problem(merge, "unreadable", path,
                                       "in %s, the value of %.100s is not a count", path,
                                       wanted.event);
    }
    TRY(check_levels(merge, quantity, counter));
    quantity->estimated |= state == TALLY_ESTIMATED;
    struct rank_value point = {
        source,
        json_is_integer(value) ? (long double)json_integer_value(value) : json_real_value(value),
        json_whole_at(counter, "time_enabled_ns"), intern_at(merge, counter, "cpu_list")};
    return vec_push(&quantity->points, point);
}

static int add_counters(struct merge *merge, const char *region, uint32_t source,
                        const json_t *counters)
{
    json_each(counter, counters) {
        const char *unit = json_word_at(counter, "unit", merge_units);
        struct merged_quantity wanted = {region, intern_at(merge, counter, "event"),
                                         .unit = unit ? intern(merge, unit)
                                                      : intern_at(merge, counter, "unit")};
        TRY(add_point(merge, wanted, source, counter, json_object_get(counter, "value")));
    }
    return 0;
}

static int add_member(struct merge *merge, const char *region, uint32_t source,
                      const json_t *object, const char *key, const char *unit)
{
    const json_t *value = json_object_get(object, key);
    struct merged_quantity wanted = {region, intern(merge, key), .unit = intern(merge, unit),
                                     .is_member = true};
    return value ? add_point(merge, wanted, source, NULL, value) : 0;
}

enum seen_kind {
    SEEN_JOB = 1,
    SEEN_PART,
    SEEN_FILE,
    SEEN_METRIC,
};

/* Records a key. Returns 1 if it is new, 0 if not, or -ENOMEM. */
static int mark_seen(struct merge *merge, enum seen_kind kind, uint64_t a, uint64_t b)
{
    uint64_t key = hash_word(hash_word(hash_word(kind) + a) + b);
    if (map_get(&merge->seen, key) != MAP_NONE)
        return 0;
    TRY(map_put(&merge->seen, key, 0));
    return 1;
}

static int add_metric(struct merge *merge, const json_t *metric)
{
    const char *name = intern_at(merge, metric, "name");
    const char *formula = intern_at(merge, metric, "formula");
    const char *cgroup = json_text_at(metric, "cgroup");
    if (!*formula || merge->origins.len >= LIMIT_MERGED_METRICS)
        return 0;
    int is_new = mark_seen(merge, SEEN_METRIC, hash_field(hash_field(HASH_START, name), formula),
                           hash_field(HASH_START, cgroup));
    if (is_new <= 0)
        return is_new;
    struct tally_error err;
    int rc =
        metrics_restore(&merge->metrics, name, intern_at(merge, metric, "unit"), formula, &err);
    if (rc == 0 && *json_text_at(metric, "pmu"))
        vec_last(&merge->metrics.chosen)->pmu = intern_at(merge, metric, "pmu");
    if (rc == 0)
        return vec_push(&merge->origins, (struct metric_subject){intern_at(merge, metric, "event"),
                                                                 intern(merge, cgroup)});
    notes_add(&merge->notes, "the metric %.100s is left out: %s", name, err.message);
    return rc == -ENOMEM ? rc : 0;
}

static int add_figures(struct merge *merge, uint32_t source, const json_t *document)
{
    TRY(add_member(merge, NULL, source, document, "elapsed_ns", "ns"));
    TRY(add_counters(merge, NULL, source,
                     json_object_get(document, "totals") ?: json_object_get(document, "counters")));
    const json_t *metrics =
        json_object_get(document, "total_metrics") ?: json_object_get(document, "metrics");
    json_each(metric, metrics)
        TRY(add_metric(merge, metric));
    json_each(region, json_object_get(document, "regions")) {
        const char *name = intern(merge, json_text_at(region, "name"));
        TRY(add_member(merge, name, source, region, "calls", ""));
        TRY(add_counters(merge, name, source, json_object_get(region, "counters")));
    }
    json_each(note, json_object_get(document, "notes"))
        if (json_is_string(note) && merge->notes.lines.len < LIMIT_MERGED_NOTES)
            notes_add(&merge->notes, "%s", json_string_value(note));
    return 0;
}

static int find_source(struct merge *merge, const json_t *document, const char *path,
                       uint32_t *source)
{
    const json_t *member = json_object_get(document, "rank");
    uint64_t rank = json_is_integer(member) && json_integer_value(member) >= 0
                        ? json_whole_at(document, "rank")
                        : NO_RANK;
    *source = map_get(&merge->by_rank, rank);
    if (*source != MAP_NONE)
        return 0;
    *source = (uint32_t)merge->sources.len;
    const char *host = intern_at(merge, document, "host");
    uint32_t neighbour = map_get(&merge->by_host, text_hash_folded(host));
    if (neighbour == MAP_NONE)
        TRY(map_put(&merge->by_host, text_hash_folded(host), *source));
    else if (text_same(host, merge->sources.items[neighbour].host))
        host = merge->sources.items[neighbour].host;
    TRY(vec_push(&merge->sources, (struct rank_source){rank, path, host}));
    return rank == NO_RANK ? 0 : map_put(&merge->by_rank, rank, *source);
}

static int check_job(struct merge *merge, const json_t *document, const char *path)
{
    const char *job = intern_at(merge, document, "job");
    const json_t *ranks = json_object_get(document, "ranks");
    if (json_integer_value(ranks) > 0)
        merge->ranks = max_u64(merge->ranks, json_whole_at(document, "ranks"));
    if (!merge->job) {
        merge->job = job;
        merge->job_path = path;
    }
    int is_new = job == merge->job ? 0 : mark_seen(merge, SEEN_JOB, (uintptr_t)job, 0);
    return is_new <= 0
               ? is_new
               : merge_add_problem(merge, "mixed", path,
                                   "%s is of another job than %s; is it left from an earlier run?",
                                   path, merge->job_path);
}

/* A rank has one file of counts, and one of regions for each of its processes. */
static int is_repeat(struct merge *merge, uint32_t index, const json_t *document, const char *path)
{
    struct rank_source *source = &merge->sources.items[index];
    bool has_counts = json_object_get(document, "counters");
    int is_new =
        mark_seen(merge, SEEN_PART, index, has_counts ? 0 : json_whole_at(document, "pid") + 1);
    bool same_job = intern_at(merge, document, "job") == merge->job;
    if (is_new < 0 || (is_new && (same_job || source->path == path))) {
        source->stat_path = has_counts ? path : source->stat_path;
        return is_new < 0 ? is_new : 0;
    }
    TRY(merge_add_problem(
        merge, "repeated", path, "rank %" PRIu64 " is in both %s and %s; the second is left out",
        source->rank, has_counts && source->stat_path ? source->stat_path : source->path, path));
    return 1;
}

static int add_document(struct merge *merge, const json_t *document, const char *path)
{
    if (!json_is_array(json_object_get(document, "counters")) &&
        !json_is_array(json_object_get(document, "regions")))
        return merge_add_problem(merge, "unreadable", path,
                                 "%s is not a result of 'tally stat --format json' or of regions",
                                 path);
    if (json_object_get(document, "files"))
        return merge_add_problem(merge, "unreadable", path, "%s is itself a result of merge", path);
    if (json_whole_at(document, "schema") != SCHEMA)
        return merge_add_problem(merge, "unreadable", path, "%s has a schema other than %d", path,
                                 SCHEMA);
    struct tally_error why;
    if (jsonfile_check(document, merge_document_rules, &why) < 0)
        return merge_add_problem(merge, "unreadable", path, "%s is left out: %s", path,
                                 why.message);
    uint32_t source;
    TRY(check_job(merge, document, path));
    TRY(find_source(merge, document, path, &source));
    int repeated = is_repeat(merge, source, document, path);
    if (repeated)
        return repeated < 0 ? repeated : 0;
    merge->files++;
    merge->path = path;
    if (json_whole_at(document, "exit_status"))
        TRY(merge_add_problem(merge, "failed", path, "the command of %s exited with status %d",
                              path, (int)json_whole_at(document, "exit_status")));
    return add_figures(merge, source, document);
}

static int add_file(struct merge *merge, const char *path, const struct stat *status)
{
    int is_new = status ? mark_seen(merge, SEEN_FILE, status->st_dev, status->st_ino) : 1;
    if (is_new <= 0)
        return is_new
                   ?: merge_add_problem(merge, "repeated", path,
                                        "%s is given twice, and counts once", path);
    struct tally_error err;
    GUARD(json_release) json_t *document = NULL;
    int rc = jsonfile_load(path, JSON_REJECT_DUPLICATES, &document, &err);
    if (rc == 0)
        return add_document(merge, document, path);
    const char *kind = rc == -ENODATA ? "cut" : rc == -ENOENT ? "missing" : "unreadable";
    return error_is_shortage(-rc) ? rc : merge_add_problem(merge, kind, path, "%s", err.message);
}

static int add_unreadable(struct merge *merge, const char *path, int rc)
{
    return merge_add_problem(merge, "unreadable", path, "cannot read %s: %s", path, strerror(-rc));
}

static int add_folder(struct merge *merge, const char *folder)
{
    GUARD(string_vec_fini) string_vec names = {0};
    int rc = file_list(AT_FDCWD, folder, &merge->arena, &names);
    if (error_is_shortage(-rc))
        return rc;
    if (rc < 0)
        return add_unreadable(merge, folder, rc);
    vec_each(name, &names) {
        const char *dot = strrchr(*name, '.');
        const char *path = arena_printf(&merge->arena, "%s/%s", folder, *name);
        struct stat status;
        if (!dot || !streq(dot, ".json"))
            continue;
        rc = stat(path, &status) < 0 ? -errno : 0;
        if (error_is_shortage(-rc))
            return rc;
        if (rc == -EIO)
            TRY(add_unreadable(merge, path, rc));
        else if (rc == 0 && S_ISREG(status.st_mode))
            TRY(add_file(merge, path, &status));
    }
    return 0;
}

int merge_add(struct merge *merge, const char *path, struct tally_error *err)
{
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && error_is_shortage(errno))
        return error_shortage(err, errno);
    int rc = exists && S_ISDIR(status.st_mode) ? add_folder(merge, path)
                                               : add_file(merge, path, exists ? &status : NULL);
    return merge->arena.failed ? error_oom(err) : error_if_shortage(err, rc);
}
