/* Which V8 a binary holds, and where that has its fields. */
#pragma once

#include "base/buf.h"
#include "symbols/image/binary.h"

enum {
    V8_MOST_BYTECODES = 256,
    V8_OPERAND_SCALES = 3,
    V8_VERSIONS = 4,
};

/* What V8 does not export, or exports wrongly. Each is an offset in an object unless it says. */
struct v8_version {
    uint16_t major, minor;
    uint16_t function_shared, shared_name, shared_script;
    uint16_t scope_locals, scope_start; /* the latter is 0 where it comes after the locals */
    uint16_t bytecode_positions, bytecode_start;
    uint16_t stream_code; /* 0 where the instructions are in the code object itself */
    uint16_t stream_start;
    uint16_t code_data, code_positions, code_flags, code_size;
    /* Indices in an optimized function's data. */
    uint16_t data_literals, data_id, data_shared, data_inlinings;
    uint16_t data_points; /* 0 unless deopt.c knows the format */
};

extern const struct v8_version v8_versions[V8_VERSIONS];

/* The constants that it exports for debuggers. */
enum v8_constant {
    V8_SMI_SHIFT,
    V8_BYTECODE_TYPE,
    V8_CODE_TYPE,
    V8_STREAM_TYPE,
    V8_INTERPRETER_DATA_TYPE,
    V8_SCOPE_TYPE,
    V8_SCRIPT_TYPE,
    V8_SHARED_TYPE,
    V8_BASELINE_KIND,
    V8_WASM_FRAME,
    V8_ARRAY_REGISTER,
    V8_OFFSET_REGISTER,
    V8_CONSTANTS
};

struct v8_build {
    struct v8_version version;
    uint32_t constants[V8_CONSTANTS];
    uint64_t bytecode_count; /* 0 if the binary does not name its table of their sizes */
    uint8_t bytecode_sizes[V8_OPERAND_SCALES * V8_MOST_BYTECODES];
};

/* For struct runtime. */
bool v8_describe(const struct binary *binary, void *build, struct buf *refusal);
