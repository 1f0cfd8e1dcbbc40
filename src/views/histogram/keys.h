/* What tells the rows of a histogram apart. The names of the keys are perf's, where it has them. */
#pragma once

#include "base/error.h"

enum histogram_view {
    VIEW_NONE,
    VIEW_BRANCHES = 1 << 0,
    VIEW_MEMORY = 1 << 1,
    VIEW_GROUP = 1 << 2,
    VIEW_CACHE_LINES = 1 << 3,
};

/* The names of one address of code. Each run of four keys below has this order. */
enum code_part {
    CODE_FILE,
    CODE_SYMBOL,
    CODE_ADDRESS,
    CODE_LINE,
    CODE_PARTS
};

enum histogram_key {
    BY_FILE,
    BY_SYMBOL,
    BY_ADDRESS,
    BY_LINE,
    BY_FROM_FILE,
    BY_FROM_SYMBOL,
    BY_FROM_ADDRESS,
    BY_FROM_LINE,
    BY_TO_FILE,
    BY_TO_SYMBOL,
    BY_TO_ADDRESS,
    BY_TO_LINE,
    BY_COMMAND,
    BY_THREAD,
    BY_PROCESS,
    BY_SAMPLED_CPU,
    BY_MISPREDICT,
    BY_CYCLES,
    BY_OPERATION,
    BY_LEVEL,
    BY_SNOOP,
    BY_TLB,
    BY_LOCKED,
    BY_WEIGHT,
    BY_VARIABLE,
    BY_DATA_SYMBOL,
    BY_DATA_OBJECT,
    BY_DATA_ADDRESS,
    BY_PHYS_ADDRESS,
    BY_SPACE, /* this and the next say which memory it is; see struct data_location */
    BY_PLACE,
    HISTOGRAM_KEYS
};

struct key_info {
    const char *name, *title;
    unsigned views; /* in which --sort takes it */
    enum {
        SHOWN_AS_TEXT, /* its values are indices of the histogram's texts */
        SHOWN_AS_NUMBER,
        SHOWN_AS_HEX,
    } shown;
};

extern const struct key_info histogram_key_info[HISTOGRAM_KEYS];

struct histogram_keys {
    enum histogram_key items[HISTOGRAM_KEYS];
    size_t len;
};

/* The flag of `tally report` that chooses the view. */
const char *histogram_view_flag(enum histogram_view view);
/* Adds the keys of one --sort. */
int histogram_keys_add(struct histogram_keys *keys, enum histogram_view view, const char *text,
                       struct tally_error *err);
struct histogram_keys histogram_default_keys(enum histogram_view view);
/* `len` if the key is not among them. */
size_t histogram_key_position(const struct histogram_keys *keys, enum histogram_key key);

static inline bool histogram_has_key(const struct histogram_keys *keys, enum histogram_key key)
{
    return histogram_key_position(keys, key) < keys->len;
}
