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
    KEY_FILE, /* from here on they are of the code, not of the thread */
    KEY_SYMBOL,
    KEY_LINE,
    KEY_SOURCE,
    SORT_KEYS
};

struct sort_keys {
    enum sort_key items[SORT_KEYS];
    size_t len;
};

int keys_parse(struct sort_keys *keys, const char *text, struct tally_error *err);
bool keys_have(const struct sort_keys *keys, enum sort_key key);
/* The KEEP_ flags that they need. */
unsigned keys_keep(const struct sort_keys *keys);
/* The numbers for costs_init(), in an array that the caller frees; NULL without memory. */
uint32_t *keys_number(const struct sort_keys *keys, const struct profile *profile);

const char *key_title(enum sort_key key);
/* `location` is a root for the keys of the thread. The text is escaped for a terminal. */
void key_write(enum sort_key key, const struct location_info *location, bool full_name,
               struct buf *out);
/* "name", "name (inlined)" or "name file.c:12", escaped for a terminal. `full_name` is for
 * programs. */
void location_label(const struct location_info *location, bool full_name, bool with_line,
                    struct buf *out);
