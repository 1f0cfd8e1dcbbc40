/*
 * An image's machine code, by file offset: its instructions, and where its functions begin. Each
 * struct serves one question, and stops decoding once that has cost too much.
 */
#pragma once

#include "stacks/native/abi.h"
#include "symbols/image/image.h"

struct code {
    const struct abi *abi;
    const struct image *image;
    pid_t pid;       /* if it is not 0, offsets are addresses in this process */
    uint64_t *spent; /* towards LIMIT_UNWIND_WORK */
    unsigned decoded;
    uint64_t window_start, window_size;
    char window[512];
};

/* Leaves `abi` NULL if the image has no binary, or one that this machine cannot unwind. */
void code_init(struct code *code, const struct image *image, uint64_t *spent);
/* For generated code, which has neither symbols nor a file: only paths can be followed in it. */
void code_init_running(struct code *code, const struct abi *abi, pid_t pid, uint64_t *spent);

/* The bytes from there on: at least an instruction's worth, unless the file ends. */
struct cursor code_bytes(struct code *code, uint64_t file_off);
bool code_decode(struct code *code, uint64_t file_off, struct instruction *instruction);
/* The call of that size that ends at the offset, if the bytes can be read as one. */
bool code_call_before(struct code *code, uint64_t file_off, unsigned size,
                      struct instruction *call);
bool code_follows_call(struct code *code, uint64_t file_off);

/* Whether a symbol or a range of the unwind table begins there. */
bool code_starts_function(const struct code *code, uint64_t file_off);
bool code_is_named(const struct code *code, uint64_t file_off);
/* False if no symbol covers the offset, or one that is not entered by a call. */
bool code_named_start(const struct code *code, uint64_t file_off, uint64_t *start);
/* Infers the function's start from the instructions since the last symbol. */
bool code_inferred_start(struct code *code, uint64_t file_off, uint64_t *start);
/* Whether the instruction is among the first of the program, which nothing has called. */
bool code_is_entry(struct code *code, uint64_t file_off);
/* Whether the program's first instructions begin at `start`, and have ended before the offset. */
bool code_follows_entry(struct code *code, uint64_t start, uint64_t file_off);
