// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Runs when one of tally's events overflows. */
#include "trace/sources/bpf/copy_stack.h"

SEC("perf_event")
int tally_overflow(struct pt_regs *regs)
{
    const struct copy_settings *settings = read_settings();
    if (!settings)
        return 1;
    long pc;
    if (bpf_core_field_exists(regs->ip)) {
        pc = (long)regs->ip;
        barrier_var(pc); /* the verifier refuses one load from either of two offsets */
    } else {
        pc = (long)regs->pc;
    }
    __u64 period = ((const struct bpf_perf_event_data *)regs)->sample_period;
    return copy_stack(regs, (long)regs->sp, settings->writes_samples && pc >= 0 ? period : 0,
                      settings);
}
