/* The fields of a script's lines, and perf's -F, which chooses them for each kind of event. */
#pragma once

#include "base/error.h"
#include "sys/perf.h"

enum script_field {
    FIELD_COMM = 1 << 0,
    FIELD_PID = 1 << 1,
    FIELD_TID = 1 << 2,
    FIELD_CPU = 1 << 3,
    FIELD_MISC = 1 << 4,
    FIELD_TIME = 1 << 5,
    FIELD_PERIOD = 1 << 6,
    FIELD_EVENT = 1 << 7,
    FIELD_TRACE = 1 << 8,
    FIELD_ADDR = 1 << 9,
    FIELD_DATA_SRC = 1 << 10,
    FIELD_WEIGHT = 1 << 11,
    FIELD_INS_LAT = 1 << 12,
    FIELD_IP = 1 << 13,
    FIELD_SYM = 1 << 14,
    FIELD_SYMOFF = 1 << 15,
    FIELD_DSO = 1 << 16,
    FIELD_SRCLINE = 1 << 17,
    FIELD_UREGS = 1 << 18,
    FIELD_BRSTACK = 1 << 19,
    FIELD_BRSTACKSYM = 1 << 20,
    FIELD_BRSTACKOFF = 1 << 21,
    FIELD_CUT = 1 << 22, /* not perf's: a last frame that marks a stack as cut */
    FIELDS_OF_BRANCHES = FIELD_BRSTACK | FIELD_BRSTACKSYM | FIELD_BRSTACKOFF,
};

enum {
    SAMPLE_SPLIT_WEIGHT = 1 << 24,   /* PERF_SAMPLE_WEIGHT_STRUCT, Linux 5.12 */
    FIELD_KINDS = PERF_TYPE_MAX + 1, /* the kernel's fixed types of event, and all the others */
};

/* A zeroed struct gives perf's defaults. */
struct field_choice {
    struct {
        unsigned asked, dropped;
        bool replaced; /* the defaults do not apply */
    } kinds[FIELD_KINDS];
};

/* Takes one -F. */
int fields_parse(struct field_choice *choice, const char *text, struct tally_error *err);

/*
 * The fields of one event. A default that its samples lack is left out; one that was asked for is
 * an error if no event has it: `recorded` is all their sample_types. `stacks` says that its call
 * stacks are to be shown.
 */
int fields_of_event(const struct field_choice *choice, const struct perf_event_attr *attr,
                    uint64_t recorded, bool stacks, unsigned *fields, struct tally_error *err);
