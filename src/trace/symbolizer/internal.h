/* What the files of this folder share. */
#pragma once

#include <sys/stat.h>

#include "symbols/image/debug_file.h"
#include "trace/symbolizer/symbolizer.h"

struct build_id {
    uint8_t bytes[BUILD_ID_BYTES];
    uint8_t size; /* 0 if it is not known */
};

/* Why a file gives no name. */
enum lack {
    LACK_NONE,
    LACK_MISSING,
    LACK_UNREADABLE,
    LACK_EXCESSIVE,
    LACK_OTHER_BUILD,
    LACK_REPLACED, /* while it ran, so that perf took the build id of its successor */
    LACK_UNPROVEN, /* there is no build id, and nothing else shows that it is the same file */
    LACK_STRIPPED,
    LACK_MODULE,
    LACKS
};

/* What is known of an image, beyond what a recorder knows too. */
struct sought {
    bool tried, told, told_of_lines;
    enum lack lack;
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

    VEC(struct stored) stored;
    struct map stored_by_key;

    VEC(struct listed_id) ids; /* from the recording's table of build ids */
    struct map id_by_path;
    bool ids_read;

    VEC(struct sought) sought;                       /* by the image's index */
    string_vec lacking[LACKS], lacking_lines[LACKS]; /* paths */
    size_t opened;
    bool saw_python, saw_python_names;

    struct kernel *kernel;
    struct embedded *embedded;
};

static inline bool has_stored_symbols(const struct symbolizer *symbolizer)
{
    return symbolizer->reader->dialect.has_symbols;
}

/* It moves at the next call. NULL without memory. */
struct sought *sought_of(struct symbolizer *symbolizer, const struct image *image);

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
enum lack files_open(struct symbolizer *symbolizer, struct image *image);
/* Whether the recording says that it is from this host, or does not say. */
bool files_same_host(struct symbolizer *symbolizer);
/* Whether it says that it is from this host under the release that now runs. */
bool files_same_system(struct symbolizer *symbolizer);
const char *lack_words(enum lack lack);
void files_tell(struct symbolizer *symbolizer);

/* kernel.c */
int kernel_take_record(struct symbolizer *symbolizer, const struct perf_event_header *record);
/* Fills in the file, and the name unless there is one. */
int kernel_locate(struct symbolizer *symbolizer, struct code_location *location);
int kernel_retry(struct symbolizer *symbolizer, struct code_location *location);
size_t kernel_source(struct symbolizer *symbolizer, uint64_t addr, struct source_frame *frames);
/* NULL until a record has mapped the kernel. */
const struct file_identity *kernel_identity(const struct symbolizer *symbolizer);
void kernel_free(struct kernel *kernel);

/* generated.c: code that a runtime made. */
int generated_take_dump(struct symbolizer *symbolizer, pid_t pid, const char *path);
int generated_locate(struct symbolizer *symbolizer, struct code_location *location);
void generated_tell(struct symbolizer *symbolizer);

/* simpleperf.c: the names in simpleperf's recordings, for the mapping of that path. */
int embedded_locate(struct symbolizer *symbolizer, const char *path, uint64_t addr,
                    uint64_t mapped_at, struct code_location *location);
void embedded_free(struct embedded *embedded);
