/* The keys of --sort: what tells rows apart, and how each is written. */
#pragma once

#include "base/buf.h"
#include "model/profile/profile.h"

enum sort_key {
    KEY_COMM,
    KEY_PID, /* the thread, as in perf */
    KEY_TID,
    KEY_TGID,
    KEY_CPU,
    KEY_FILE, /* the keys before this are labels; this and the rest describe code */
    KEY_SYMBOL,
    KEY_LINE,
    KEY_SOURCE,
    SORT_KEYS
};

struct sort_keys {
    enum sort_key items[SORT_KEYS];
    size_t len;
};

/* How a label is written. By default long names are brief, and sources have no folder. */
enum {
    LABEL_WHOLE_NAME = 1 << 0, /* for output that programs read */
    LABEL_WHOLE_PATH = 1 << 1,
};

int keys_parse(struct sort_keys *keys, const char *text, struct tally_error *err);
bool keys_have(const struct sort_keys *keys, enum sort_key key);
/* The KEEP_ flags that they need. */
unsigned keys_keep(const struct sort_keys *keys);
/* Builds the `keys` array for costs_init(), which the caller frees. Returns NULL without memory. */
uint32_t *keys_number(const struct sort_keys *keys, const struct profile *profile);

/* The one value that filters leave of the key, or NULL. One filter is of threads, one of code. */
const char *key_only_value(enum sort_key key, const struct filter *threads,
                           const struct filter *code);
/* The keys that need a column: those with no only value, or all if that leaves none. */
struct sort_keys keys_shown(const struct sort_keys *keys, const struct filter *threads,
                            const struct filter *code);

/* For a label, the locations must be roots. */
int key_compare(enum sort_key key, const struct location_info *a, const struct location_info *b);
const char *key_title(enum sort_key key);
/* Writes a key's value, escaped for a terminal. For a label, `location` must be a root. */
void key_write(enum sort_key key, const struct location_info *location, unsigned style,
               struct buf *out);
/* Writes "name", "name (inlined)" or "name file.c:12", escaped for a terminal. */
void location_label(const struct location_info *location, unsigned style, bool with_line,
                    struct buf *out);
