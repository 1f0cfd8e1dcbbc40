/* Where a running JVM has its fields, from the tables that it keeps for debuggers. */
#pragma once

#include "stacks/runtime/runtime.h"

enum vm_table {
    VM_FIELDS,
    VM_TYPES,
    VM_TABLES
};

/* What the binary says: the addresses of the variables that describe each table. */
struct hotspot_build {
    struct vm_table_symbols {
        uint64_t entries, stride, type_name;
        uint64_t field_name, is_static, offset, address; /* of VM_FIELDS */
        uint64_t size;                                   /* of VM_TYPES */
    } tables[VM_TABLES];
};

#define VM_ABSENT UINT64_MAX

/* Each is the offset of a field, the address of a static one, or the size of a type. */
struct vm_layout {
    uint64_t version_at, heaps_at, interpreter_at, call_stub_return_at, flags_at, flag_count_at;
    uint64_t newest_loader_at, newest_class, java_heap_at, collections;
    uint64_t array_length, array_data;
    uint64_t heap_memory, heap_segments, heap_shift, space_low, space_high, block_bytes;
    uint64_t queue_buffer, queue_end, queue_limit, codelet_size, codelet_description;
    uint64_t flag_name, flag_value, flag_bytes;

    uint64_t blob_size, header_size, frame_complete, frame_size, nmethod_bytes;
    uint64_t method, compile_id, original_pc, pcs_offset;
    /* Up to version 22. */
    uint64_t code_begin, scopes_begin, deopt_begin, deopt_mh_begin, metadata_offset, pcs_end;
    /* From version 25. */
    uint64_t code_offset, scopes_offset, deopt_offset, deopt_mh_offset;
    uint64_t immutable, immutable_size, mutable, mutable_size, relocation_size;

    uint64_t const_method, const_method_bytes, constants, const_size, const_flags, code_size;
    uint64_t name_index, pool_bytes, holder, source_index, class_name, symbol_length, symbol_body;

    uint64_t version;    /* the feature release */
    bool has_data_apart; /* a compiled method's tables lie outside the code cache */
};

/* For struct runtime. */
bool hotspot_describe(const struct binary *binary, void *build, struct buf *refusal);
/* False if the process cannot be read, or with the reader's refusal if it is not understood. */
bool vm_layout_read(struct runtime_reader *reader, struct vm_layout *layout);
/* The value of a boolean option such as "DebugNonSafepoints". False if there is none. */
bool vm_flag_is_set(struct runtime_reader *reader, const struct vm_layout *layout,
                    const char *name);
