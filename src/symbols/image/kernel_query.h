/* A question to kernel_lookup.bpf.c, and its answer. It must compile for BPF too. */
#pragma once

#include <linux/types.h>

enum {
    KERNEL_QUERY_WORDS = 32
};

/* Given an address, the text becomes "NAME+0xOFFSET/0xSIZE". Given 0, the text names an address. */
struct kernel_query {
    __u64 addr;
    union {
        char text[KERNEL_QUERY_WORDS * sizeof(__u64)];
        __u64 words[KERNEL_QUERY_WORDS];
    };
};
