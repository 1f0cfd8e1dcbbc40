// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Looks up one of the kernel's symbols. It is attached to nothing: tally calls it. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "symbols/image/kernel_query.h"

char licence[] SEC("license") = "Dual MIT/GPL";

SEC("syscall")
int tally_lookup(struct kernel_query *asked)
{
    /* The helpers take no pointer into the context. */
    struct kernel_query query = *asked;
    if (query.addr)
        bpf_snprintf(query.text, sizeof query.text, "%pS", &query.addr, sizeof query.addr);
    else
        bpf_kallsyms_lookup_name(query.text, sizeof query.text, 0, &query.addr);
    *asked = query;
    return 0;
}
