#include "trace/replay/filter.h"

#include "base/text.h"
#include "symbols/image/short_names.h"

void filter_fini(struct filter *filter)
{
    vec_fini(&filter->times);
    vec_fini(&filter->pids);
    vec_fini(&filter->tids);
    vec_fini(&filter->comms);
    vec_fini(&filter->files);
    vec_fini(&filter->symbols);
    arena_fini(&filter->arena);
}

/* Seconds with up to nine decimals, exactly. With no digits, *ns stays. */
static const char *take_seconds(const char *text, uint64_t *ns)
{
    size_t whole = strspn(text, "0123456789");
    if (!whole || whole > 10)
        return text;
    *ns = strtoull(text, NULL, 10) * NS_PER_SEC;
    text += whole;
    if (*text == '.')
        for (uint64_t unit = NS_PER_SEC / 10; *++text >= '0' && *text <= '9'; unit /= 10)
            *ns += unit * (uint64_t)(*text - '0');
    return text;
}

/* A plus sign before the first time that is given makes both relative. */
static const char *take_range(const char *text, struct time_range *range)
{
    range->is_relative = text[*text == ','] == '+';
    text = take_seconds(text + (*text == '+'), &range->from);
    if (*text != ',')
        return text;
    return take_seconds(text + 1 + (range->is_relative && text[1] == '+'), &range->to);
}

static const char *take_share(const char *text, double *share)
{
    uint64_t billionths = UINT64_MAX;
    text = take_seconds(text, &billionths);
    *share = (double)billionths / NS_PER_SEC / 100;
    return *text == '%' && *share <= 1 ? text + 1 : NULL;
}

/* "10%-20%"; "10%/2" for the second tenth; "10%" for the first. */
static const char *take_shares(const char *text, struct time_range *range)
{
    text = take_share(text, &range->to_share);
    if (text && *text == '-') {
        range->from_share = range->to_share;
        return take_share(text + 1, &range->to_share);
    }
    if (!text || *text != '/')
        return text;
    char *end;
    double slice = (double)strtoul(text + 1, &end, 10);
    range->from_share = range->to_share * (slice - 1);
    range->to_share *= slice;
    return range->from_share >= 0 && range->from_share < 1 ? end : NULL;
}

static int add_times(struct filter *filter, const char *text, struct tally_error *err)
{
    bool by_share = strchr(text, '%') != NULL;
    if (filter->times.len && by_share != filter->by_share)
        return error_set(err, EINVAL, "--time takes either seconds or percentages, not both");
    filter->by_share = by_share;
    const char *at = text;
    do {
        struct time_range range = {.to = UINT64_MAX};
        if (by_share) {
            at = take_shares(at, &range);
        } else {
            at = take_range(at, &range);
        }
        if (!at || (*at && *at != (by_share ? ',' : ' ')) || range.from > range.to ||
            range.from_share > range.to_share)
            return error_set_hint(
                err, EINVAL,
                "'tally script' shows the samples' times; +1,+2.5 counts from the start",
                "--time takes START,END in seconds or a part such as "
                "10%%-20%%, not '%.100s'",
                text);
        if (vec_push(&filter->times, range) < 0)
            return error_oom(err);
    } while (*at++);
    return 0;
}

/* A comma inside brackets is part of a C++ name. */
static size_t item_length(const char *text)
{
    size_t len = 0;
    for (int depth = 0; text[len] && (text[len] != ',' || depth > 0); len++)
        depth += (text[len] == '<' || text[len] == '(') - (text[len] == '>' || text[len] == ')');
    return len;
}

static int add_item(struct filter *filter, enum filter_kind kind, const char *item,
                    struct tally_error *err)
{
    uint64_t id = 0;
    int rc;
    if (kind == FILTER_PIDS || kind == FILTER_TIDS) {
        if (!text_to_u64(item, &id) || id > INT32_MAX)
            return error_set(err, EINVAL, "'%.100s' is not the id of a %s", item,
                             kind == FILTER_PIDS ? "process" : "thread");
        rc = vec_push(kind == FILTER_PIDS ? &filter->pids : &filter->tids, (uint32_t)id);
    } else {
        string_vec *names = kind == FILTER_COMMS   ? &filter->comms
                            : kind == FILTER_FILES ? &filter->files
                                                   : &filter->symbols;
        rc = vec_push(names, item);
    }
    return rc < 0 || filter->arena.failed ? error_oom(err) : 0;
}

int filter_add(struct filter *filter, enum filter_kind kind, const char *text,
               struct tally_error *err)
{
    static const char *const flags[FILTER_KINDS] = {"time",  "pid",  "tid",    "cpu",
                                                    "comms", "dsos", "symbols"};
    filter->active = true;
    filter->options = arena_printf(&filter->arena, "%s%s--%s %s", filter->options ?: "",
                                   filter->options ? " " : "", flags[kind], text);
    if (filter->arena.failed)
        return error_oom(err);
    if (kind == FILTER_TIME)
        return add_times(filter, text, err);
    if (kind == FILTER_CPUS) {
        filter->cpus = arena_new(&filter->arena, struct cpuset, 1);
        if (!filter->cpus)
            return error_oom(err);
        return cpuset_take(filter->cpus, text, err);
    }
    do {
        size_t len = item_length(text);
        TRY(add_item(filter, kind, arena_strndup(&filter->arena, text, len), err));
        text += len;
    } while (*text++);
    return 0;
}

void filter_check_times(const struct filter *filter, uint64_t start, uint64_t end,
                        struct notes *notes)
{
    if (filter->by_share || !filter->times.len || !end)
        return;
    vec_each(range, &filter->times) {
        uint64_t origin = range->is_relative ? start : 0;
        if (range->from <= end - origin && range->to >= start - origin)
            return;
    }
    notes_add(notes,
              "--time is outside the recording, which runs from %.3f to %.3f; for seconds from its "
              "start, as the page shows them, add plus signs: --time +0,+%.3f",
              (double)start / NS_PER_SEC, (double)end / NS_PER_SEC,
              (double)(end - start) / NS_PER_SEC);
}

static bool range_has(const struct time_range *range, uint64_t time, uint64_t start)
{
    time -= range->is_relative ? start : 0;
    return time >= range->from && time <= range->to;
}

static struct time_range absolute_range(const struct filter *filter, const struct time_range *range,
                                        uint64_t start, uint64_t first, uint64_t last)
{
    if (filter->by_share) {
        double whole = (double)min_u64(last - first, INT64_MAX / 2);
        return (struct time_range){
            range->from_share > 0 ? first + (uint64_t)(whole * range->from_share) : 0,
            first + (uint64_t)(whole * range->to_share)};
    }
    uint64_t origin = range->is_relative ? start : 0;
    return (struct time_range){add_saturating(range->from, origin),
                               add_saturating(range->to, origin)};
}

uint64_t filter_clip_span(const struct filter *filter, uint64_t length, uint64_t *end,
                          uint64_t start, uint64_t first, uint64_t last)
{
    uint64_t limit = *end, done = *end - length, kept = 0;
    /* Ranges may overlap and be in any order, so each round takes the earliest that is left. */
    for (;;) {
        struct time_range next = {.from = UINT64_MAX};
        vec_each(range, &filter->times) {
            struct time_range part = absolute_range(filter, range, start, first, last);
            part = (struct time_range){max_u64(part.from, done), min_u64(part.to, limit)};
            if (part.from < part.to && part.from < next.from)
                next = part;
        }
        if (next.from == UINT64_MAX)
            return kept;
        kept += next.to - next.from;
        *end = done = next.to;
    }
}

bool filter_passes_time_and_cpu(const struct filter *filter, uint64_t time, uint32_t cpu,
                                uint64_t start, uint64_t first, uint64_t last)
{
    if (filter->cpus && !cpuset_has(filter->cpus, (int)cpu))
        return false;
    /* Neighbouring shares have no sample in common. */
    double share = (double)(time - first) / ((double)(last - first) + 1);
    vec_each(range, &filter->times)
        if (filter->by_share ? share >= range->from_share && share < range->to_share
                             : range_has(range, time, start))
            return true;
    return !filter->times.len;
}

static bool allows_id(const id_vec *ids, uint32_t wanted)
{
    vec_each(id, ids)
        if (*id == wanted)
            return true;
    return !ids->len;
}

static bool allows(const string_vec *names, const char *name)
{
    return !names->len || string_vec_has(names, name);
}

bool filter_passes_thread(const struct filter *filter, uint32_t pid, uint32_t tid, const char *comm)
{
    return allows_id(&filter->pids, pid) && allows_id(&filter->tids, tid) &&
           allows(&filter->comms, comm);
}

static bool allows_function(const string_vec *names, const char *name)
{
    vec_each(wanted, names)
        if (name_is_short_for(*wanted, name))
            return true;
    return allows(names, name);
}

bool filter_passes_code(const struct filter *filter, const char *file, const char *path,
                        const char *name)
{
    return (allows(&filter->files, file) || allows(&filter->files, path)) &&
           allows_function(&filter->symbols, name);
}
