/* What the files of this folder share. */
#pragma once

#include <sys/stat.h>

#include "base/interner.h"
#include "symbols/image/code_history.h"
#include "symbols/image/debug_file.h"
#include "trace/perfdata/sideband.h"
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
    bool lost_files; /* of generated code: a later process with its pid has written them */
    enum source_fault reported_fault;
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
    bool is_peeking;

    VEC(struct stored_symbols) stored;
    struct map stored_by_key;

    /* Generated code: tally's names for each instance, or the last instance of each of perf's pids.
     */
    VEC(struct stored_instance) instances;
    VEC(uint64_t) writers_born;
    struct map instance_by_key, writer_by_pid;
    bool jit_read_ahead;

    VEC(const struct runtime_function *) functions; /* function N is at index N - 1 */
    struct map read_runtimes; /* a set of the pairs of runtime and pid that the recorder read */

    VEC(struct listed_id) ids; /* from the recording's table of build ids */
    struct interner id_by_path;
    bool ids_read;

    VEC(struct image_lookup) lookups; /* by the image's index */
    string_vec missing_names[MISSING_REASONS], missing_lines[MISSING_REASONS]; /* paths */
    string_vec source_faults[SOURCE_FAULTS];                                   /* likewise */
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

/* The symbols that the recording has under an image's key; NULL if it has none. */
struct symtab *stored_names(struct symbolizer *symbolizer, uint64_t key);

/* Visits each record of a file, in a pass of its own. Damage ends it quietly. */
typedef int record_scanner(struct symbolizer *symbolizer, const struct perfdata_reader *reader,
                           const struct perf_event_header *record, void *context);
int symbolizer_scan(struct symbolizer *symbolizer, record_scanner *visit, void *context);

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
const char *source_fault_text(enum source_fault fault);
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

/* Where the code at a recorded address can be read. */
struct kernel_code_source {
    const struct symtab *names; /* NULL if it cannot */
    uint64_t shift;             /* from a recorded address to theirs */
    const struct binary *file;  /* NULL for the running kernel */
};

struct kernel_code_source kernel_live_source(struct symbolizer *symbolizer, uint64_t addr);
struct kernel_code_source kernel_file_source(struct symbolizer *symbolizer, uint64_t addr);
/* Those of the running kernel itself, after kernel_live_source() has succeeded. */
const struct symtab *kernel_live_names(const struct symbolizer *symbolizer);

/* jit.c: code that a runtime made. */
int jit_take_change(struct symbolizer *symbolizer, const struct perf_event_header *record,
                    const struct sideband *change);
int jit_locate(struct symbolizer *symbolizer, const struct process *process,
               struct code_location *location);
/* Lowers *until to the time at which the name may change. */
int jit_locate_again(struct symbolizer *symbolizer, struct code_location *location,
                     uint64_t *until);
void jit_add_notes(struct symbolizer *symbolizer);

/* jit_stored.c. The history is NULL if the recording has no names for that instance. */
struct code_history *jit_stored_history(struct symbolizer *symbolizer, const struct image *image);
void jit_stored_fini(struct symbolizer *symbolizer);

/* runtime.c. It leaves the location as it is if the recording has no such function. */
int runtime_locate(struct symbolizer *symbolizer, uint64_t addr, struct code_location *location);
bool runtime_was_read(const struct symbolizer *symbolizer, enum runtime_id runtime, pid_t pid);
size_t runtime_source(const struct code_location *location, struct source_frame *frames);

/* simpleperf.c: the names in simpleperf's recordings, for the mapping of that path. */
bool simpleperf_has_names(const struct symbolizer *symbolizer);
int simpleperf_locate(struct symbolizer *symbolizer, const char *path, uint64_t addr,
                      uint64_t mapped_at, struct code_location *location);
void simpleperf_free(struct simpleperf_symbols *simpleperf);
