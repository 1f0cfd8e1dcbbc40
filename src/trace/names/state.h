/* What the files of this folder share. */
#pragma once

#include <sys/stat.h>

#include "symbols/image/debug_file.h"
#include "trace/names/namer.h"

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

struct namer {
    const struct name_options *options;
    struct reader *reader;
    struct image_table *images;
    struct process_table *processes;
    struct notes *notes;
    struct arena arena;
    struct search_paths paths;
    bool by_tally, kernel_can_wait;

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

/* It moves at the next call. NULL without memory. */
struct sought *sought_of(struct namer *namer, const struct image *image);

static inline bool place_name(struct code_location *place, const struct symtab *table, uint64_t at)
{
    const struct symbol *symbol = symtab_find(table, at);
    if (symbol) {
        place->name = symbol->name;
        place->start = place->at - (at - symbol->start);
    }
    return place->name;
}

/* files.c: which file on this machine is the one that was recorded. */
int files_take_id(struct namer *namer, const struct perf_event_header *record);
struct build_id files_recorded_id(struct namer *namer, const struct file_identity *identity);
/* Sets image->binary, or says why not. */
enum lack files_open(struct namer *namer, struct image *image);
/* Whether the recording says that it is from this host, or does not say. */
bool files_same_host(struct namer *namer);
/* Whether it says that it is from this host under the release that now runs. */
bool files_same_system(struct namer *namer);
const char *lack_words(enum lack lack);
void files_tell(struct namer *namer);

/* kernel.c */
int kernel_take_record(struct namer *namer, const struct perf_event_header *record);
/* Fills in the file, and the name unless there is one. */
int kernel_locate(struct namer *namer, struct code_location *place);
int kernel_retry(struct namer *namer, struct code_location *place);
size_t kernel_source(struct namer *namer, uint64_t addr, struct source_frame *frames);
void kernel_free(struct kernel *kernel);

/* generated.c: code that a runtime made. */
int generated_take_dump(struct namer *namer, pid_t pid, const char *path);
int generated_locate(struct namer *namer, struct code_location *place);
void generated_tell(struct namer *namer);

/* simpleperf.c: the names in simpleperf's recordings, for the mapping of that path. */
int embedded_locate(struct namer *namer, const char *path, uint64_t addr, uint64_t mapped_at,
                    struct code_location *place);
void embedded_free(struct embedded *embedded);
