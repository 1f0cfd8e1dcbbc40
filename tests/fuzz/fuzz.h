/*
 * What the fuzz targets share. A target takes any bytes, and aborts if a property fails. It may
 * have several ways to use them: libFuzzer takes one for each input, and the replay takes all.
 */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"
#include "base/error.h"

struct fuzz_target {
    const char *name;
    /* Returns whether the parser accepted the input, which is terminated. */
    bool (*run)(struct cursor input, unsigned way);
    unsigned ways;
    void (*prepare)(void); /* may be NULL */
};

extern const struct fuzz_target alloc_target, binary_target, events_target, go_target,
    hotspot_target, metrics_target, names_target, pieces_target, probes_target, proc_target,
    python_target, recording_target, results_target, symbols_target, syscalls_target, sysfs_target,
    unwind_target, v8_target;
/* A part of results_target, in a file of its own since its types share names with others. */
bool fuzz_baseline(struct cursor input);

/* Makes the scratch folder, and takes stdout over. Exits if there is no such target. */
const struct fuzz_target *fuzz_start(const char *name);
bool fuzz_run(const struct fuzz_target *target, const void *bytes, size_t size, unsigned way);

#define CHECK(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *what);

/* The only place where a target writes, and the root below which a fuzzed path is looked for. */
const char *fuzz_folder(void);
/* Writes a file there, with the folders that lead to it. Its path lasts until the next call. */
const char *fuzz_file(const char *name, struct cursor bytes);
/* Points SYSFS_PATH at a small hybrid machine there. */
void fuzz_make_machine(void);
/* Moves what was written to stdout into the buffer. */
void fuzz_take_stdout(struct buf *out);
/* The input up to the next separator, or to its end. */
struct cursor fuzz_part(struct cursor *input, char separator);

enum {
    FUZZ_MEMORY = 0x10000
};

/* For struct remote. The context is a cursor, whose bytes lie at FUZZ_MEMORY. Zeros follow them. */
size_t fuzz_read_memory(void *context, uint64_t addr, void *to, size_t size);

static inline struct cursor cursor_of(const char *text)
{
    return (struct cursor){text, strlen(text)};
}

/* Valid UTF-8, with no control character but tabs and line ends. */
void check_text(const struct buf *text);
void check_json(const struct buf *text);
/* A call that failed has said why, and not blamed the memory. */
void check_error(int rc, const struct tally_error *err);
