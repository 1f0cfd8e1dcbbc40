/* The letters after an event's name, as in cycles:ukp. */
#pragma once

#include "lib/event/parse.h"
#include "sys/perf.h"

enum {
    MOD_USER = 1 << 0,          /* u */
    MOD_KERNEL = 1 << 1,        /* k */
    MOD_HYPERVISOR = 1 << 2,    /* h */
    MOD_GUEST = 1 << 3,         /* G */
    MOD_HOST = 1 << 4,          /* H */
    MOD_NOT_IDLE = 1 << 5,      /* I */
    MOD_PINNED = 1 << 6,        /* D */
    MOD_WEAK = 1 << 7,          /* W */
    MOD_EXCLUSIVE = 1 << 8,     /* e */
    MOD_SAMPLE_READ = 1 << 9,   /* S */
    MOD_MOST_PRECISE = 1 << 10, /* P */
    MOD_BPF = 1 << 11,          /* b: perf takes the same count through BPF */
    MOD_LEVELS = MOD_USER | MOD_KERNEL | MOD_HYPERVISOR,
    MOD_EXCLUDES = MOD_LEVELS | MOD_GUEST | MOD_HOST | MOD_NOT_IDLE,
};

struct modifiers {
    unsigned flags;
    unsigned precise; /* how many times p was given */
};

/* Whether every letter is a modifier. */
bool modifiers_valid(const char *text);
/* Adds a word's letters; an absent word adds none. */
int modifiers_add(struct modifiers *modifiers, struct event_word word, struct tally_error *err);
/* Sets the exclude_* bits and the precision. Pinning belongs to a group's leader, not here. */
void modifiers_apply(struct modifiers modifiers, union perf_attr *attr);
/* The letters, in a buffer of at least MODIFIERS_SIZE. */
enum {
    MODIFIERS_SIZE = 16
};
const char *modifiers_print(struct modifiers modifiers, char *text);
