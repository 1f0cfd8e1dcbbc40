/*
 * From an address in a recording to its binary and its function. Names that the recording carries
 * come first; otherwise they come from a file on this machine, and only from one of the same build.
 * Nothing is opened until an address falls in it. One thread at a time.
 */
#pragma once

#include "base/notes.h"
#include "stacks/runtime/functions.h"
#include "symbols/image/source.h"
#include "symbols/process/process.h"
#include "trace/perfdata/reader.h"

/* Where else to look, from perf's flags of the same names. NULL for the usual places. */
struct symbolizer_options {
    const char *symfs, *kallsyms, *vmlinux, *buildid_dir;
    bool omits_python_advice; /* the command cannot record in another way */
    bool omits_flags;         /* the command has none of the readers' flags to advise */
};

/* Stands for all code in a virtual machine, and is named [guest]. No CPU can run code there. */
#define GUEST_ADDRESS (1ULL << 62)

struct code_location {
    struct image *image; /* NULL if nothing is known to be mapped there */
    uint64_t offset;     /* an offset in the image, or for the kernel and JIT code the address */
    const char *file;   /* short, as in perf's reports: "libc.so.6", "[kernel.kallsyms]", "[xfs]" */
    const char *path;   /* long, as in perf's scripts */
    const char *name;   /* mangled; NULL if it has none */
    uint64_t start;     /* of its function, named or not; `offset` if that is not known */
    bool name_may_come; /* it has none yet, but symbolizer_retry() may find one later */
    struct image *own_code; /* for generated code, that of the process itself */
    uint64_t time;          /* for generated code, of the sample */
    /* Set for a runtime's frame. Its `name` is not mangled, and its `path` is its source. */
    const struct runtime_function *function;
    /* If not 0, offsets from `start` up to this have that name, always and in every process. */
    uint64_t end;
};

/* A stand-in for a missing name: FILE+0xOFFSET, or [unknown] if nothing is mapped. */
const char *code_location_label(const struct code_location *location, struct arena *arena);

/*
 * If the note says only that an interpreter or a virtual machine lacks names, adds the text with
 * which the stand-ins for them begin, and returns true.
 */
bool symbolizer_note_is_on_plumbing(const char *note, struct buf *label);

struct symbolizer;

/* Its arguments must outlast it. It explains missing names in the notes. NULL without memory. */
struct symbolizer *symbolizer_new(const struct symbolizer_options *options,
                                  struct perfdata_reader *reader, struct image_table *images,
                                  struct process_table *processes, struct notes *notes);
void symbolizer_free(struct symbolizer *symbolizer);

/* The payload of one of tally's sections of names. It may come before the mappings that it names.
 */
int symbolizer_take_section(struct symbolizer *symbolizer, struct cursor payload);
int symbolizer_take_jit_section(struct symbolizer *symbolizer, struct cursor payload);
int symbolizer_take_runtime_functions(struct symbolizer *symbolizer, struct cursor payload);
int symbolizer_take_runtime_process(struct symbolizer *symbolizer, struct cursor payload);
/* A record other than a sample, once it has been applied to the processes. */
int symbolizer_take_record(struct symbolizer *symbolizer, const struct perf_event_header *record);

/* The strings last as long as the symbolizer. Generated code is named as at `process->time`. */
int symbolizer_locate(struct symbolizer *symbolizer, const struct process *process, uint64_t addr,
                      bool in_kernel, struct code_location *location);
/* The same for user code that may never be shown, so no note says that its file lacks names. */
int symbolizer_peek(struct symbolizer *symbolizer, const struct process *process, uint64_t addr,
                    struct code_location *location);
/* The variable at a data address in the binary of `code`, or NULL, and the offset within it. */
int symbolizer_variable(struct symbolizer *symbolizer, const struct mapping *code, uint64_t addr,
                        const char **name, uint64_t *within);
/*
 * Has another thread read the kernel's symbols, which takes as long as reading a large recording.
 * Kernel addresses may then get their names only from symbolizer_retry().
 */
void symbolizer_defer_kernel(struct symbolizer *symbolizer);
/* Retries an address that had no name: a later section may have brought one. */
int symbolizer_retry(struct symbolizer *symbolizer, struct code_location *location);

/* The image's build ID: the recorded one, or else that of its open file. Returns its size, or 0. */
size_t symbolizer_build_id(struct symbolizer *symbolizer, const struct image *image,
                           uint8_t id[BUILD_ID_BYTES]);
/* Gives an entry of the recording's table of build IDs, and returns false past the last. */
bool symbolizer_listed_file(struct symbolizer *symbolizer, size_t index,
                            struct file_identity *file);
/* Where the kernel itself, a module or a BPF program was loaded. */
struct kernel_mapping {
    uint64_t start, end; /* both 0 if the recording does not say */
    const char *anchor;  /* the kernel's symbol at `start`, such as "_text"; NULL for the others */
    uint8_t build_id[BUILD_ID_BYTES];
    size_t build_id_size;
};

struct kernel_mapping symbolizer_kernel_mapping(struct symbolizer *symbolizer, uint64_t addr);

/* The errno of a shortage or a disk error that may have left code unnamed; 0 if there was none. */
int symbolizer_failure(const struct symbolizer *symbolizer);
/* Adds the notes on missing names, at the end of the recording. */
void symbolizer_finish(struct symbolizer *symbolizer);

/* Sets image->binary if its file can be found, for unwinding. Cheap after the first call. */
void symbolizer_open(struct symbolizer *symbolizer, struct image *image);
/* As source_at(), after finding the files. */
size_t symbolizer_source(struct symbolizer *symbolizer, const struct code_location *location,
                         struct source_frame *frames);
/* After symbolizer_source() has given nothing: the reason and the fix, as a constant. */
const char *symbolizer_why_no_source(struct symbolizer *symbolizer,
                                     const struct code_location *location);
