/* The cost of a function's instructions, with their source lines and their loops. */
#pragma once

#include "symbols/disassembly/loops.h"
#include "views/annotate/listing.h"

struct annotated_instruction {
    uint64_t samples, self, total;
    const char *text;                  /* with its target named */
    const struct source_frame *frames; /* innermost first, with their names as shown */
    size_t frame_count;
    bool is_foreign;  /* it belongs only to the function that this one was inlined into */
    bool in_hot_loop; /* directly, and not through an inner loop */
};

/* The counts leave out inner loops, and the cost includes them. */
struct hot_loop {
    uint32_t first, last; /* instructions; others may lie between them */
    uint64_t samples, self;
    uint32_t instructions, vectors, vector_moves, scalar_floats, calls;
    uint16_t least_bits, most_bits; /* of its vectors */
    bool has_inner;
};

/* The code of one symbol. A function has several if it was inlined, or if others share its name. */
struct code_range {
    const char *name;
    bool is_host; /* the function is here only as inlined code */
    instruction_vec decoded;
    struct annotated_instruction *instructions; /* one for each of those */
    VEC(struct hot_loop) loops;                 /* by address */
};

struct function_assembly {
    VEC(struct code_range) ranges;
    string_vec notes;
    struct tally_error missing; /* why there are no ranges, and the fix */
};

/* What an annotation is made from. */
struct annotation_input {
    const struct profile *profile; /* read with KEEP_OFFSETS, and without LISTING_KEEP */
    struct loader *loader;         /* that read it, and still has its binaries open */
    uint32_t event;
    const char *name;    /* as for listing_init() */
    const char *file;    /* if not NULL, only functions of that binary are wanted */
    const char *objdump; /* as for disassemble() */
};

/* A zeroed struct is empty. It must not be moved, nor outlast its input. */
struct annotation {
    struct arena arena;
    struct profile lined;
    struct listing listing;
    VEC(struct function_assembly) functions; /* one for each of the listing's */
    const char *skid; /* says that samples may be on a later instruction; NULL if they are not */
};

/* A function whose code cannot be had is no error: its `missing` says why. */
int annotation_init(struct annotation *annotation, const struct annotation_input *input,
                    struct tally_error *err);
void annotation_fini(struct annotation *annotation);
/* Fails, with the reason, if no function has instructions. */
int annotation_check(const struct annotation *annotation, struct tally_error *err);

/* hot_loops.c. A loop is hot if enough of `whole` is in it and not in a loop inside it. */
int range_find_loops(struct code_range *range, uint64_t whole);
void hot_loop_describe(const struct code_range *range, const struct hot_loop *loop, uint64_t whole,
                       struct buf *out);

/* assembly_text.c. These add each function's source and instructions, or why it has none. */
int annotation_to_rows(const struct annotation *annotation, const struct listing_options *options,
                       struct styled_rows *rows, struct tally_error *err);
/* In the layout of `perf annotate --stdio`. */
int annotation_to_perf_rows(const struct annotation *annotation,
                            const struct listing_options *options, struct styled_rows *rows,
                            struct tally_error *err);

/* assembly_json.c */
int annotation_to_json(const struct annotation *annotation, const struct listing_options *options,
                       struct buf *out, struct tally_error *err);
