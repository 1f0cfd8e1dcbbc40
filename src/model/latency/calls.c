#include "model/latency/calls.h"

#include "base/bounds.h"

void open_calls_fini(struct open_calls *calls)
{
    vec_each(call, &calls->nested)
        vec_fini(&call->times);
    vec_each(call, &calls->passed)
        vec_fini(&call->times);
    vec_fini(&calls->nested);
    vec_fini(&calls->passed);
}

static int add_time(struct open_call *call, struct stack_time time)
{
    vec_each(known, &call->times) {
        if (known->pin == time.pin && known->role == time.role) {
            known->ns += time.ns;
            return 0;
        }
    }
    return vec_push(&call->times, time);
}

/* Only the innermost call takes samples, and it hands them to its caller when it goes. */
static int hand_up(struct open_calls *calls)
{
    if (calls->nested.len < 2)
        return 0;
    struct open_call *call = vec_last(&calls->nested);
    vec_each(time, &call->times)
        TRY(add_time(call - 1, *time));
    return 0;
}

/* Removes the call. `end` is 0 if that was not seen. */
static int close_call(open_call_vec *list, size_t index, struct latency *latency, uint64_t end)
{
    struct open_call *call = &list->items[index];
    struct timed_function *function = &latency->functions.items[call->function];
    if (!end) /* its samples may be from after its end */
        call->times.len = 0;
    function->cut_short += !end && call->left;
    end = end ?: call->left;
    function->unfinished += !end;
    function->has_gaps |= end && !call->left && call->was_passed;
    int rc = end ? latency_add_call(latency, call->function, end - min_u64(end, call->entry.time),
                                    &call->times)
                 : 0;
    vec_fini(&call->times);
    memmove(call, call + 1, (--list->len - index) * sizeof *call);
    return rc;
}

static int close_innermost(struct open_calls *calls, struct latency *latency, uint64_t end)
{
    TRY(hand_up(calls));
    return close_call(&calls->nested, calls->nested.len - 1, latency, end);
}

static int pass_innermost(struct open_calls *calls, struct latency *latency)
{
    if (calls->passed.len == LIMIT_PASSED_CALLS)
        TRY(close_call(&calls->passed, 0, latency, 0));
    TRY(hand_up(calls));
    vec_last(&calls->nested)->was_passed = true;
    TRY(vec_push(&calls->passed, *vec_last(&calls->nested)));
    calls->nested.len--;
    return 0;
}

/* Makes the calls at that stack pointer the innermost. */
static int move_to(struct open_calls *calls, struct latency *latency, uint64_t sp)
{
    while (calls->nested.len && vec_last(&calls->nested)->entry.sp < sp)
        TRY(pass_innermost(calls, latency));
    size_t kept = 0;
    int rc = 0;
    vec_each(call, &calls->passed)
        if (call->entry.sp != sp || rc < 0 || (rc = vec_push(&calls->nested, *call)) < 0)
            calls->passed.items[kept++] = *call;
    calls->passed.len = kept;
    return rc;
}

static struct open_call *innermost_at(struct open_calls *calls, uint64_t sp)
{
    struct open_call *call = calls->nested.len ? vec_last(&calls->nested) : NULL;
    return call && call->entry.sp == sp ? call : NULL;
}

static int push_call(struct open_calls *calls, struct latency *latency, struct open_call call)
{
    if (calls->nested.len == LIMIT_OPEN_CALLS)
        TRY(open_calls_abandon(calls, latency));
    return vec_push(&calls->nested, call);
}

int open_calls_enter(struct open_calls *calls, struct latency *latency, uint32_t function,
                     struct call_point at)
{
    TRY(move_to(calls, latency, at.sp));
    /* The calls that share this frame have made tail calls that led here, or else they are over. */
    size_t kept = calls->nested.len;
    for (size_t i = kept; i-- && calls->nested.items[i].entry.sp == at.sp;) {
        struct open_call *call = &calls->nested.items[i];
        bool is_same_frame = call->entry.return_address == at.return_address;
        if (is_same_frame && call->function == function && call->may_repeat) {
            call->may_repeat = false;
            return 0;
        }
        if (!is_same_frame || call->function == function || (call->left && !at.will_resume))
            kept = i;
    }
    while (calls->nested.len > kept)
        TRY(close_innermost(calls, latency, 0));
    return push_call(calls, latency, (struct open_call){function, at});
}

int open_calls_return(struct open_calls *calls, struct latency *latency, struct call_point at)
{
    TRY(move_to(calls, latency, at.sp));
    for (const struct open_call *call; (call = innermost_at(calls, at.sp));)
        TRY(close_innermost(calls, latency,
                            call->entry.return_address == at.return_address ? at.time : 0));
    return 0;
}

void open_calls_jump(struct open_calls *calls, struct call_point at, bool repeats)
{
    for (size_t i = calls->nested.len; i-- && calls->nested.items[i].entry.sp <= at.sp;) {
        struct open_call *call = &calls->nested.items[i];
        if (call->entry.sp != at.sp || call->entry.return_address != at.return_address)
            continue;
        call->may_repeat = repeats;
        call->left = repeats ? 0 : at.time;
    }
}

int open_calls_begin_span(struct open_calls *calls, struct latency *latency, uint32_t function,
                          uint64_t time)
{
    return push_call(calls, latency, (struct open_call){function, {time}});
}

int open_calls_end_span(struct open_calls *calls, struct latency *latency, uint32_t function,
                        uint64_t time)
{
    for (size_t i = calls->nested.len; i--;) {
        if (calls->nested.items[i].function != function)
            continue;
        while (calls->nested.len > i + 1)
            TRY(pass_innermost(calls, latency));
        return close_innermost(calls, latency, time);
    }
    for (size_t i = calls->passed.len; i--;)
        if (calls->passed.items[i].function == function)
            return close_call(&calls->passed, i, latency, time);
    return 0;
}

int open_calls_add_time(struct open_calls *calls, struct stack_time sample, uint64_t time)
{
    if (!calls->nested.len)
        return 0;
    struct open_call *call = vec_last(&calls->nested);
    if (sample.role != ROLE_ON_CPU)
        sample.ns = min_u64(sample.ns, time - min_u64(time, call->entry.time));
    return add_time(call, sample);
}

int open_calls_abandon(struct open_calls *calls, struct latency *latency)
{
    while (calls->nested.len)
        TRY(close_call(&calls->nested, calls->nested.len - 1, latency, 0));
    while (calls->passed.len)
        TRY(close_call(&calls->passed, calls->passed.len - 1, latency, 0));
    return 0;
}
