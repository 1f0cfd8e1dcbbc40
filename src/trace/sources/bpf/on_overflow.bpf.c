// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Runs when one of tally's events overflows. */
#include "trace/sources/bpf/copy_stack.h"

SEC("perf_event")
int tally_overflow(struct pt_regs *regs)
{
    const struct copy_settings *settings = read_settings();
    if (settings)
        copy_stack(regs, (long)regs->sp, settings);
    return 1; /* so the kernel writes the sample */
}
