#include <stdio.h>

#include "views/why/why.h"
#include "views/why/words.h"

enum {
    SCHEMA = 1
};

/* The functions from the root, and before them the thread's name. */
static int put_stack(struct json *json, const struct profile *profile, uint32_t node)
{
    GUARD(string_vec_fini) string_vec names = {0};
    for (; node != NO_NODE; node = profile->stacks.nodes.items[node].parent)
        TRY(vec_push(&names, profile_leaf(profile, node).name));
    if (names.len)
        json_put_string(json, "comm", names.items[--names.len]);
    json_open_array(json, "stack", JSON_FLAT);
    while (names.len)
        json_put_string(json, NULL, names.items[--names.len]);
    json_close_array(json);
    return 0;
}

static int put_path(struct json *json, const struct time_summary *summary)
{
    json_open_array(json, "path", JSON_LINES);
    vec_each(row, &summary->path.rows) {
        json_open_object(json, NULL, JSON_FLAT);
        TRY(put_stack(json, &summary->timeline->profile, row->node));
        json_put_string(json, "state", thread_state_name(row->state));
        json_put_u64(json, "ns", row->ns);
        json_close_object(json);
    }
    json_close_array(json);
    return 0;
}

static void put_threads(struct json *json, const struct time_summary *summary)
{
    static const char *const keys[THREAD_STATES] = {"running_ns", "runnable_ns", "blocked_ns",
                                                    "unknown_ns"};
    const struct timeline *timeline = summary->timeline;
    json_open_array(json, "threads", JSON_LINES);
    for (size_t i = 0; i < timeline->threads.len; i++) {
        const struct timeline_thread *thread = &timeline->threads.items[i];
        const struct thread_sum *sum = &summary->threads.items[i];
        if (!thread->in_target)
            continue;
        json_open_object(json, NULL, JSON_FLAT);
        json_put_int(json, "pid", timeline->processes.items[thread->process].pid);
        json_put_int(json, "tid", thread->tid);
        json_put_string(json, "comm", thread->comm);
        json_put_string(json, "entry", *sum->entry ? sum->entry : NULL);
        for (size_t state = 0; state < THREAD_STATES; state++)
            json_put_u64(json, keys[state], sum->ns[state]);
        json_put_u64(json, "path_ns", sum->path_ns);
        json_put_bool(json, "idle", sum->is_idle);
        json_close_object(json);
    }
    json_close_array(json);
}

static int put_blame(struct json *json, const struct profile *profile, const struct time_sum *row)
{
    const char *cause = words_cause(row->cause).key;
    json_open_object(json, NULL, JSON_FLAT);
    if (row->node == NO_NODE) {
        char comm[32];
        snprintf(comm, sizeof comm, "[%s]", cause);
        json_put_string(json, "comm", comm);
    }
    TRY(put_stack(json, profile, row->node));
    json_put_string(json, "cause", cause);
    if (row->cause == CAUSE_THREAD) {
        json_put_string(json, "state", thread_state_name(row->state));
        json_put_bool(json, "inferred", row->is_inferred);
    }
    json_put_u64(json, "ns", row->ns);
    json_close_object(json);
    return 0;
}

/* A sampler that only looks now and then cannot tell one wait from the next. */
static void put_if_exact(struct json *json, const struct timeline *timeline, const char *key,
                         uint64_t value)
{
    if (timeline->has_exact_times)
        json_put_u64(json, key, value);
    else
        json_put_string(json, key, NULL);
}

static int put_waits(struct json *json, const struct time_summary *summary)
{
    const struct timeline *timeline = summary->timeline;
    json_open_array(json, "waits", JSON_LINES);
    vec_each(site, &summary->waits) {
        json_open_object(json, NULL, JSON_LINES);
        TRY(put_stack(json, &timeline->profile, site->node));
        json_put_string(json, "kind", wait_kind_name(site->kind));
        json_put_string(json, "object", site->object);
        json_put_bool(json, "idle", site->is_idle);
        json_put_u64(json, "threads", site->threads);
        put_if_exact(json, timeline, "count", site->count);
        json_put_u64(json, "total_ns", site->total_ns);
        put_if_exact(json, timeline, "p50_ns", site->p50_ns);
        put_if_exact(json, timeline, "p99_ns", site->p99_ns);
        put_if_exact(json, timeline, "max_ns", site->max_ns);
        json_open_array(json, "blame", JSON_LINES);
        vec_each(row, &site->blame.rows)
            TRY(put_blame(json, &timeline->profile, row));
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
    return 0;
}

static void put_processes(struct json *json, const struct time_summary *summary)
{
    const struct timeline *timeline = summary->timeline;
    json_open_array(json, "processes", JSON_LINES);
    for (size_t i = 0; i < timeline->processes.len; i++) {
        const struct timeline_process *process = &timeline->processes.items[i];
        if (!process->in_target)
            continue;
        json_open_object(json, NULL, JSON_FLAT);
        json_put_int(json, "pid", process->pid);
        json_put_int(json, "ppid", process->ppid);
        json_put_strings(json, "argv", &process->argv);
        json_put_bool(json, "argv_known", process->has_argv);
        json_put_u64(json, "start_ns", process->start - timeline->start);
        json_put_u64(json, "end_ns", process->end - timeline->start);
        json_put_u64(json, "cpu_ns", summary->processes.items[i].cpu_ns);
        json_put_u64(json, "path_ns", summary->processes.items[i].path_ns);
        json_close_object(json);
    }
    json_close_array(json);
}

int why_json(const struct time_summary *summary, struct buf *out)
{
    const struct timeline *timeline = summary->timeline;
    struct json json = {out};
    json_open_object(&json, NULL, JSON_LINES);
    json_put_u64(&json, "schema", SCHEMA);
    json_put_u64(&json, "elapsed_ns", timeline->end - timeline->start);
    json_put_bool(&json, "attached", timeline->command == TIMELINE_NONE);
    json_put_bool(&json, "inferred", !timeline->has_wakeups);
    json_put_u64(&json, "lost", timeline->profile.lost);
    json_put_bool(&json, "incomplete", timeline->profile.damage != NULL);
    json_put_strings(&json, "notes", &timeline->profile.notes.lines);
    TRY(put_path(&json, summary));
    put_threads(&json, summary);
    json_open_array(&json, "ns_by_running_threads", JSON_FLAT);
    vec_each(ns, &summary->by_running)
        json_put_u64(&json, NULL, *ns);
    json_close_array(&json);
    TRY(put_waits(&json, summary));
    put_processes(&json, summary);
    json_close_object(&json);
    buf_putc(out, '\n');
    return 0;
}
