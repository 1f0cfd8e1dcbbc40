/* Makes calls from the samples of raw_syscalls:sys_enter and sys_exit, where there is no BPF. */
#pragma once

#include "trace/replay/replay.h"
#include "trace/syscalls/call.h"

#define PAIRED_EVENTS "raw_syscalls:sys_enter,raw_syscalls:sys_exit"

struct entered_call {
    struct call_head head;
    uint64_t losses; /* the pairing's, when it began */
    uint32_t pid, tid;
    bool is_inside;
};

/* Set `table`, zero the rest. */
struct call_pairing {
    const struct syscall_table *table;
    VEC(struct entered_call) threads;
    struct map compat_by_pid;
    const struct tracepoint_field *id[2], *value[2]; /* by event */
    uint64_t losses;
};

void call_pairing_fini(struct call_pairing *pairing);
/* Takes a sample, a mapping or a loss. Returns 1 with a finished call, 0, or -ENOMEM. */
int call_pairing_take(struct call_pairing *pairing, struct replay *replay,
                      const struct replayed_record *record, struct traced_call *call);
/* How many wanted calls have begun and not returned. */
uint64_t call_pairing_unfinished(const struct call_pairing *pairing);
