/*
 * From an address in a recording to its binary and its function. Names that the recording carries
 * come first; otherwise they come from a file on this machine, and only from one of the same build.
 * Nothing is opened until an address falls in it. One thread at a time.
 */
#pragma once

#include "lib/counter/notes.h"
#include "symbols/image/source.h"
#include "symbols/process/process.h"
#include "trace/perfdata/reader.h"

/* Where else to look, from perf's flags of the same names. NULL for the usual places. */
struct name_options {
    const char *symfs, *kallsyms, *vmlinux, *buildid_dir;
};

struct code_location {
    struct image *image; /* NULL if nothing is known to be mapped there */
    uint64_t at;         /* an offset in the image, or for the kernel and JIT code the address */
    const char *file; /* short, as in perf's reports: "libc.so.6", "[kernel.kallsyms]", "[xfs]" */
    const char *path; /* long, as in perf's scripts */
    const char *name; /* mangled; NULL if it has none */
    uint64_t start;   /* of its function, named or not; `at` if that is not known */
};

/* What stands for a name where there is none: FILE+0xOFFSET, or [unknown] if nothing is mapped. */
const char *place_label(const struct code_location *place, struct arena *arena);

struct namer;

/* Its arguments must outlast it. It tells of missing names in the notes. NULL without memory. */
struct namer *namer_new(const struct name_options *options, struct reader *reader,
                        struct image_table *images, struct process_table *processes,
                        struct notes *notes);
/* Also closes what it opened for the images, their unwind rules included. */
void namer_free(struct namer *namer);

/* The recording is tally's, and brings the names of the kernel and of generated code itself. */
void namer_expect_sections(struct namer *namer);
/* The payload of one of tally's sections of names. It may come before the mappings that it names.
 */
int namer_take_section(struct namer *namer, struct cursor payload);
/* A record that is no sample, in its turn: build ids, the kernel's own announcements, jitdumps. */
int namer_take_record(struct namer *namer, const struct perf_event_header *record);

/* The strings last as long as the namer. */
int namer_locate(struct namer *namer, const struct process *process, uint64_t addr, bool in_kernel,
                 struct code_location *place);
/*
 * Lets the kernel's names come only with namer_retry(), so that another thread can read them
 * meanwhile: the kernel takes as long to list them as a large recording takes to read.
 */
void namer_let_kernel_wait(struct namer *namer);
/* Tries again for a place that had no name: a later section may have brought one. */
int namer_retry(struct namer *namer, struct code_location *place);

/* Adds the notes on what has had no name, at the end of the recording. */
void namer_finish(struct namer *namer);

/* Sets image->binary if its file is to be had, for unwinding. Cheap after the first call. */
void namer_open(struct namer *namer, struct image *image);
/* As source_at(), after finding the files. */
size_t namer_source(struct namer *namer, const struct code_location *place,
                    struct source_frame *frames);
/* After namer_source() has given nothing: the reason and the fix, as a constant. */
const char *namer_why_no_source(struct namer *namer, const struct code_location *place);
