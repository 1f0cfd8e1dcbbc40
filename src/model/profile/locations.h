/*
 * The tables under a profile's stacks, modelled on pprof's. A stack node indexes a location. A
 * location is a place in code, a synthetic mark, or the root of a stack, which holds its labels.
 *
 * The profile's KEEP_ flags decide how fine the locations of code are. By default one stands for a
 * whole function. KEEP_LINES gives one for each source line, and KEEP_INLINED one for each inlined
 * call. With KEEP_ADDRESSES there is one for each instruction, and it lists the inlined calls.
 * KEEP_OFFSETS is the same without lines, and processes share its locations: `mapping` stands for a
 * whole binary, and `address` is an offset in it.
 *
 * All strings come from outside, and must be escaped wherever they are written.
 */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "base/interner.h"
#include "base/vec.h"

#define NO_MAPPING UINT32_MAX

/* A range of a binary, as it was loaded. Processes that load it at the same address share one. */
struct profile_mapping {
    const char *path;
    const char *build_id;  /* in hexadecimal; "" if it is not known */
    uint64_t start, limit; /* 0 and UINT64_MAX if the recording does not give the range */
    uint64_t file_offset;  /* of `start` */
    uint64_t load_bias; /* an address minus the one that the linker gave it; 0 without the binary */
};

/* Two functions are the same if their name, file and source are; a runtime's also by their path. */
struct function {
    const char *name;          /* demangled; FILE+0xOFFSET or [unknown] if it is `unnamed` */
    const char *brief;         /* name_brief() of it, unless KEEP_PARAMETERS is set */
    const char *file, *path;   /* its binary's short and full name; "" if it has none */
    const char *source;        /* its source file, with KEEP_LINES; NULL if that is not known */
    const char *why_no_source; /* with KEEP_LINES and no source: the reason and the fix */
    uid_t source_author;       /* the owner of the debug information that named `source` */
    bool in_kernel, unnamed;
    bool of_runtime;     /* it has no binary, so `file` and `path` name its source */
    bool is_standard;    /* it is in its runtime's standard library */
    uint32_t first_line; /* of a runtime's function, or with KEEP_FIRST_LINES; else 0 */
};

struct location_line {
    uint32_t function;
    uint32_t number; /* 0 if it is not known, or without KEEP_LINES */
    bool inlined;    /* the function was inlined into its caller here */
};

/* What the samples of a stack have in common besides their frames. */
struct label_set {
    const char *comm;
    int32_t pid, tid; /* -1 without KEEP_THREADS */
    int32_t cpu;      /* -1 without KEEP_CPUS */
};

enum location_kind {
    LOCATION_CODE,
    LOCATION_ROOT,
    /* The marks. */
    LOCATION_CUT,       /* stands for the missing outer frames of a stack */
    LOCATION_JOINED,    /* stands before outer frames that are a guess */
    LOCATION_WAITING,   /* the leaf of time spent blocked */
    LOCATION_PREEMPTED, /* the leaf of time spent runnable but off the CPU */
    LOCATION_RUNNABLE,  /* the same on a critical path, where it may also have been woken */
    LOCATION_UNKNOWN,   /* the leaf of time on a critical path that was not recorded */
    LOCATION_KINDS
};

struct location {
    enum location_kind kind;
    uint32_t labels; /* of a root: its label set */
    /* Code has at least one line. They are ordered innermost first. */
    uint32_t first_line, line_count;
    /* These are NO_MAPPING and 0 without KEEP_ADDRESSES, and for code that has no address. */
    uint32_t mapping;
    uint64_t address; /* inside the instruction; for a caller, the return address minus 1 */
};

/* A zeroed struct is empty. Entries are only appended, so their indices stay valid. */
struct location_table {
    VEC(struct location) locations;
    VEC(struct location_line) lines;
    VEC(struct function) functions;
    VEC(struct profile_mapping) mappings;
    VEC(struct label_set) label_sets;
    struct interner location_index, function_index, label_index;
};

void location_table_fini(struct location_table *table);
/* Copies a table into an empty one, for reading only. The copy borrows the strings. */
int location_table_copy(struct location_table *copy, const struct location_table *table);
/* Adds another table's entries, and writes the new index of each of its locations to `moved`. */
int location_table_merge(struct location_table *table, const struct location_table *other,
                         struct arena *arena, uint32_t *moved);

/* Each of these finds an entry or adds it. The strings of a new entry are copied to the arena. */

int intern_function(struct location_table *table, struct function function, struct arena *arena,
                    uint32_t *index);
int intern_root(struct location_table *table, struct label_set labels, struct arena *arena,
                uint32_t *location);
int intern_mark(struct location_table *table, enum location_kind mark, uint32_t *location);
/* `lines` must not point into the table. */
int intern_code(struct location_table *table, uint32_t mapping, uint64_t address,
                const struct location_line *lines, size_t line_count, uint32_t *location);

static inline bool location_is_mark(enum location_kind kind)
{
    return kind >= LOCATION_CUT;
}

/* What a view shows for a location of any kind. For code, it describes the innermost line. */
struct location_info {
    const char *name, *brief;        /* of the function, the thread or the mark */
    const char *file, *path;         /* "" if it has no binary */
    const char *source;              /* NULL if it has none */
    const struct function *function; /* NULL unless it is code */
    const struct label_set *labels;  /* the ids are -1 unless it is a root */
    enum location_kind kind;
    uint32_t line;
    bool in_kernel, inlined, unnamed;
};

/* Its pointers to entries are valid until the table grows. */
static inline struct location_info location_describe(const struct location_table *table,
                                                     uint32_t index)
{
    static const struct label_set no_labels = {"", -1, -1, -1};
    static const char *const marks[LOCATION_KINDS] = {
        [LOCATION_CUT] = "[cut]",           [LOCATION_JOINED] = "[joined]",
        [LOCATION_WAITING] = "[waiting]",   [LOCATION_PREEMPTED] = "[preempted]",
        [LOCATION_RUNNABLE] = "[runnable]", [LOCATION_UNKNOWN] = "[not recorded]",
    };
    const struct location *location = &table->locations.items[index];
    struct location_info info = {.file = "", .path = "", .labels = &no_labels};
    info.kind = location->kind;
    if (location->kind == LOCATION_ROOT) {
        info.labels = &table->label_sets.items[location->labels];
        info.name = info.brief = info.labels->comm;
    } else if (location_is_mark(location->kind)) {
        info.name = info.brief = marks[location->kind];
    } else {
        const struct location_line *line = &table->lines.items[location->first_line];
        const struct function *function = info.function = &table->functions.items[line->function];
        info.name = function->name;
        info.brief = function->brief;
        info.file = function->file;
        info.path = function->path;
        info.source = function->source;
        info.line = line->number;
        info.in_kernel = function->in_kernel;
        info.inlined = line->inlined;
        info.unnamed = function->unnamed;
    }
    return info;
}

/* Orders two locations by name, which breaks ties between equal costs. */
int location_compare(const struct location_table *table, uint32_t left, uint32_t right);
/* Orders two functions by their binary or, for a runtime's, by their source file. */
int function_compare_files(const struct function *a, const struct function *b);

static inline int location_compare_files(const struct location_info *a,
                                         const struct location_info *b)
{
    return a->function && b->function ? function_compare_files(a->function, b->function)
                                      : strcmp(a->file, b->file);
}
