#include "trace/syscalls/pairing.h"

enum {
    ENTER,
    EXIT
};

void call_pairing_fini(struct call_pairing *pairing)
{
    vec_fini(&pairing->threads);
    map_fini(&pairing->compat_by_pid);
}

static int find_fields(struct call_pairing *pairing, struct replay *replay)
{
    const struct tracepoints *tracepoints = replay_tracepoints(replay);
    if (!tracepoints)
        return -ENOMEM;
    vec_each(format, &tracepoints->formats) {
        int event = streq(format->name, "sys_exit") ? EXIT : ENTER;
        pairing->id[event] = tracepoint_field(format, "id");
        pairing->value[event] = tracepoint_field(format, event == EXIT ? "ret" : "args");
    }
    return 0;
}

/* The tracepoints do not say which calls are 32-bit, but such a process has its vDSO low. */
static int see_mapping(struct call_pairing *pairing, const struct replayed_record *record)
{
    const struct sideband *change = &record->sideband;
    if (!change->file.path || !streq(change->file.path, "[vdso]"))
        return 0;
    return map_put(&pairing->compat_by_pid, (uint32_t)change->pid, change->start <= UINT32_MAX);
}

static uint32_t number_of(const struct call_pairing *pairing, uint32_t pid, int64_t id)
{
    bool is_compat = map_get(&pairing->compat_by_pid, pid) == 1;
    return (uint32_t)min_u64((uint64_t)id, SYSCALL_INVALID) + (is_compat ? SYSCALL_COMPAT : 0);
}

static bool is_exec(const struct call_pairing *pairing, uint32_t number)
{
    return syscall_type_of(pairing->table, number)->shape.traits & CALL_IS_EXEC;
}

/* A thread that execs returns with the id of the process's first thread. */
static void take_over_exec(struct call_pairing *pairing, uint32_t pid, struct entered_call *first)
{
    vec_each(open, &pairing->threads)
        if (!first->is_inside && open->is_inside && open->pid == pid &&
            is_exec(pairing, open->head.number)) {
            *first = *open;
            first->tid = pid;
            open->is_inside = false;
        }
}

static int take_sample(struct call_pairing *pairing, const struct replayed_sample *at,
                       struct traced_call *call)
{
    const struct sample *sample = &at->sample;
    struct cursor payload = {sample->raw, sample->raw_size, false};
    struct cursor value;
    int64_t id;
    if (at->event > EXIT || !tracepoint_number(pairing->id[at->event], payload, &id) ||
        !tracepoint_bytes(pairing->value[at->event], payload, &value))
        return 0;
    struct entered_call *open = vec_reach(&pairing->threads, at->thread->index);
    if (!open)
        return -ENOMEM;
    struct call_head head = {sample->time, .number = number_of(pairing, sample->pid, id)};
    if (at->event == ENTER) {
        cursor_copy(&value, head.arguments, sizeof head.arguments);
        if (syscall_type_of(pairing->table, head.number)->shape.traits & CALL_NEVER_RETURNS)
            head.flags = CALL_UNTIMED;
        *open = (struct entered_call){head, pairing->losses, sample->pid, sample->tid, !head.flags};
        *call = (struct traced_call){head};
        return head.flags != 0;
    }
    int64_t result = (int64_t)cursor_u64(&value);
    if (result == 0 && is_exec(pairing, head.number))
        take_over_exec(pairing, sample->pid, open);
    bool is_known = open->tid == sample->tid;
    /* After a loss, the entry may be that of an earlier call. */
    if (is_known && open->is_inside && open->losses == pairing->losses) {
        head = open->head;
        head.duration = sample->time - head.start;
    } else {
        head.flags = CALL_UNTIMED | CALL_WITHOUT_ARGUMENTS;
    }
    open->is_inside = false;
    head.result = result;
    *call = (struct traced_call){head};
    /* A thread's first exit is from its parent's clone, or from a call that began too early. */
    return is_known;
}

int call_pairing_take(struct call_pairing *pairing, struct replay *replay,
                      const struct replayed_record *record, struct traced_call *call)
{
    if (record->kind == REPLAY_MAPPING)
        return see_mapping(pairing, record);
    if (record->kind == REPLAY_TASK && record->sideband.type == PERF_RECORD_FORK) {
        uint32_t inherited =
            map_get(&pairing->compat_by_pid, (uint32_t)record->sideband.parent_pid);
        return inherited == MAP_NONE
                   ? 0
                   : map_put(&pairing->compat_by_pid, (uint32_t)record->sideband.pid, inherited);
    }
    pairing->losses += record->kind == REPLAY_LOSS;
    if (record->kind != REPLAY_SAMPLE)
        return 0;
    if (!pairing->id[ENTER])
        TRY(find_fields(pairing, replay));
    return take_sample(pairing, &record->at, call);
}

uint64_t call_pairing_unfinished(const struct call_pairing *pairing)
{
    uint64_t count = 0;
    vec_each(open, &pairing->threads)
        count += open->is_inside &&
                 syscall_type_of(pairing->table, open->head.number)->shape.traits & CALL_IS_WANTED;
    return count;
}
