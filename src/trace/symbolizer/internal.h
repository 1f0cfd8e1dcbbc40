/* What the files of this folder share. */
#pragma once

#include <sys/stat.h>

#include "base/interner.h"
#include "symbols/image/debug_file.h"
#include "trace/symbolizer/symbolizer.h"

struct build_id {
    uint8_t bytes[BUILD_ID_BYTES];
    uint8_t size; /* 0 if it is not known */
};

/* Why a file gives no name. */
enum missing_reason {
    MISSING_NONE,
    MISSING_FILE,
    MISSING_UNREADABLE,
    MISSING_EXCESSIVE,
    MISSING_OTHER_BUILD,
    MISSING_REPLACED, /* while it ran, so that perf took the build id of its successor */
    MISSING_UNPROVEN, /* there is no build id, and nothing else shows that it is the same file */
    MISSING_STRIPPED,
    MISSING_MODULE,
    MISSING_REASONS
};

/* How the search for an image's file and symbols went. */
struct image_lookup {
    bool tried, reported, reported_lines;
    enum missing_reason reason;
    const char *file, *path; /* of generated code, as perf shows them */
    const char *dump;        /* the jitdump that its process announced */
};

struct symbolizer {
    const struct symbolizer_options *options;
    struct perfdata_reader *reader;
    struct image_table *images;
    struct process_table *processes;
    struct notes *notes;
    struct arena arena;
    struct search_paths paths;
    bool kernel_can_wait;

    VEC(struct stored_symbols) stored;
    struct map stored_by_key;

    VEC(struct listed_id) ids; /* from the recording's table of build ids */
    struct interner id_by_path;
    bool ids_read;

    VEC(struct image_lookup) lookups; /* by the image's index */
    string_vec missing_names[MISSING_REASONS], missing_lines[MISSING_REASONS]; /* paths */
    size_t opened;
    bool saw_python, saw_python_names;

    struct recorded_kernel *kernel;
    struct simpleperf_symbols *simpleperf;
};

static inline int *failure_of(const struct symbolizer *symbolizer)
{
    return &symbolizer->images->failure;
}

static inline bool has_stored_symbols(const struct symbolizer *symbolizer)
{
    return symbolizer->reader->dialect.has_symbols;
}

/* The pointer lasts until the next call. NULL without memory, which is also kept as a failure. */
struct image_lookup *image_lookup_of(struct symbolizer *symbolizer, const struct image *image);

static inline bool name_location(struct code_location *location, const struct symtab *table,
                                 uint64_t at)
{
    const struct symbol *symbol = symtab_find(table, at);
    if (symbol) {
        location->name = symbol->name;
        location->start = location->offset - (at - symbol->start);
    }
    return location->name;
}

/* files.c: which file on this machine is the one that was recorded. */
int files_take_id(struct symbolizer *symbolizer, const struct perf_event_header *record);
struct build_id files_recorded_id(struct symbolizer *symbolizer,
                                  const struct file_identity *identity);
/* Sets image->binary, or says why not. */
enum missing_reason files_open(struct symbolizer *symbolizer, struct image *image);
/* Whether the recording says that it is from this host, or does not say. */
bool files_same_host(struct symbolizer *symbolizer);
/* Whether it says that it is from this host under the release that now runs. */
bool files_same_system(struct symbolizer *symbolizer);
const char *missing_reason_text(enum missing_reason reason);
void files_add_notes(struct symbolizer *symbolizer);

/* kernel.c */
int kernel_take_record(struct symbolizer *symbolizer, const struct perf_event_header *record);
/* Fills in the file, and the name unless there is one. */
int kernel_locate(struct symbolizer *symbolizer, struct code_location *location);
int kernel_retry(struct symbolizer *symbolizer, struct code_location *location);
size_t kernel_source(struct symbolizer *symbolizer, uint64_t addr, struct source_frame *frames);
/* NULL until a record has mapped the kernel. */
const struct file_identity *kernel_identity(const struct symbolizer *symbolizer);
void kernel_free(struct recorded_kernel *kernel);

/* jit.c: code that a runtime made. */
int jit_take_dump(struct symbolizer *symbolizer, pid_t pid, const char *path);
int jit_locate(struct symbolizer *symbolizer, struct code_location *location);
void jit_add_notes(struct symbolizer *symbolizer);

/* simpleperf.c: the names in simpleperf's recordings, for the mapping of that path. */
int simpleperf_locate(struct symbolizer *symbolizer, const char *path, uint64_t addr,
                      uint64_t mapped_at, struct code_location *location);
void simpleperf_free(struct simpleperf_symbols *simpleperf);
