/*
 * The calls in progress on one thread or goroutine, or the spans of one thread. A return belongs to
 * the entry that had the same stack pointer and return address, so recursion pairs up, and a call
 * that longjmp or an exception ended gets no duration. A zeroed struct is empty.
 */
#pragma once

#include "model/latency/latency.h"

/* Where a probe was hit. A span has only the time. */
struct call_point {
    uint64_t time, sp, return_address;
    bool will_resume; /* the return address has a probe, so the return cannot be missed */
};

struct open_call {
    uint32_t function;
    struct call_point entry;
    uint64_t left; /* the time of a jump that may have been its last probe; else 0 */
    bool may_repeat, was_passed;
    stack_time_vec times;
};

typedef VEC(struct open_call) open_call_vec;

struct open_calls {
    open_call_vec nested; /* the innermost last */
    /* The stack pointer has been above these. They are over, unless it was on another stack. */
    open_call_vec passed;
};

void open_calls_fini(struct open_calls *calls);

int open_calls_enter(struct open_calls *calls, struct latency *latency, uint32_t function,
                     struct call_point at);
int open_calls_return(struct open_calls *calls, struct latency *latency, struct call_point at);
/* A jump that may be a tail call out of sight, or with `repeats` one to the function's entry. */
void open_calls_jump(struct open_calls *calls, struct call_point at, bool repeats);

int open_calls_begin_span(struct open_calls *calls, struct latency *latency, uint32_t function,
                          uint64_t time);
int open_calls_end_span(struct open_calls *calls, struct latency *latency, uint32_t function,
                        uint64_t time);

/* Gives a sample that ended at that time to the calls in progress. */
int open_calls_add_time(struct open_calls *calls, struct stack_time sample, uint64_t time);
/* No end of these calls will be seen. */
int open_calls_abandon(struct open_calls *calls, struct latency *latency);
