#include "stacks/hotspot/vmstructs.h"

#include <inttypes.h>

#include "stacks/runtime/exports.h"

enum {
    OLDEST_VERSION = 17,
    LAST_WITH_DATA_INSIDE = 22,
    NEWEST_VERSION = 25,
    MOST_ENTRIES = 4096,
    NAME_BYTES = 128,
};

enum wanted_in {
    IN_ALL,
    IN_OLDER,
    IN_NEWER
};

#define WANT(member, type, field, ...)                               \
    {                                                                \
        offsetof(struct vm_layout, member), type, field, __VA_ARGS__ \
    }

/* Without a field, it is the size of the type. */
static const struct wanted {
    size_t offset;
    const char *type, *field;
    enum wanted_in in;
} wanted[] = {
    WANT(version_at, "Abstract_VM_Version", "_vm_major_version"),
    WANT(heaps_at, "CodeCache", "_heaps"),
    WANT(interpreter_at, "AbstractInterpreter", "_code"),
    WANT(call_stub_return_at, "StubRoutines", "_call_stub_return_address"),
    WANT(newest_loader_at, "ClassLoaderDataGraph", "_head"),
    WANT(newest_class, "ClassLoaderData", "_klasses"),
    WANT(java_heap_at, "Universe", "_collectedHeap"),
    WANT(collections, "CollectedHeap", "_total_collections"),
    WANT(flags_at, "JVMFlag", "flags"),
    WANT(flag_count_at, "JVMFlag", "numFlags"),
    WANT(flag_name, "JVMFlag", "_name"),
    WANT(flag_value, "JVMFlag", "_addr"),
    WANT(flag_bytes, "JVMFlag", ""),
    WANT(array_length, "GrowableArrayBase", "_len"),
    WANT(array_data, "GrowableArray<int>", "_data"),
    WANT(heap_memory, "CodeHeap", "_memory"),
    WANT(heap_segments, "CodeHeap", "_segmap"),
    WANT(heap_shift, "CodeHeap", "_log2_segment_size"),
    WANT(space_low, "VirtualSpace", "_low_boundary"),
    WANT(space_high, "VirtualSpace", "_high_boundary"),
    WANT(block_bytes, "HeapBlock", ""),
    WANT(queue_buffer, "StubQueue", "_stub_buffer"),
    WANT(queue_end, "StubQueue", "_queue_end"),
    WANT(queue_limit, "StubQueue", "_buffer_limit"),
    WANT(codelet_size, "InterpreterCodelet", "_size"),
    WANT(codelet_description, "InterpreterCodelet", "_description"),
    WANT(blob_size, "CodeBlob", "_size"),
    WANT(header_size, "CodeBlob", "_header_size"),
    WANT(frame_complete, "CodeBlob", "_frame_complete_offset"),
    WANT(frame_size, "CodeBlob", "_frame_size"),
    WANT(nmethod_bytes, "nmethod", ""),
    WANT(compile_id, "nmethod", "_compile_id"),
    WANT(original_pc, "nmethod", "_orig_pc_offset"),
    WANT(pcs_offset, "nmethod", "_scopes_pcs_offset"),
    WANT(method, "CompiledMethod", "_method", IN_OLDER),
    WANT(code_begin, "CodeBlob", "_code_begin", IN_OLDER),
    WANT(scopes_begin, "CompiledMethod", "_scopes_data_begin", IN_OLDER),
    WANT(deopt_begin, "CompiledMethod", "_deopt_handler_begin", IN_OLDER),
    WANT(deopt_mh_begin, "CompiledMethod", "_deopt_mh_handler_begin", IN_OLDER),
    WANT(metadata_offset, "nmethod", "_metadata_offset", IN_OLDER),
    WANT(pcs_end, "nmethod", "_dependencies_offset", IN_OLDER),
    WANT(method, "nmethod", "_method", IN_NEWER),
    WANT(code_offset, "CodeBlob", "_code_offset", IN_NEWER),
    WANT(scopes_offset, "nmethod", "_scopes_data_offset", IN_NEWER),
    WANT(deopt_offset, "nmethod", "_deopt_handler_offset", IN_NEWER),
    WANT(deopt_mh_offset, "nmethod", "_deopt_mh_handler_offset", IN_NEWER),
    WANT(immutable, "nmethod", "_immutable_data", IN_NEWER),
    WANT(immutable_size, "nmethod", "_immutable_data_size", IN_NEWER),
    WANT(mutable, "CodeBlob", "_mutable_data", IN_NEWER),
    WANT(mutable_size, "CodeBlob", "_mutable_data_size", IN_NEWER),
    WANT(relocation_size, "CodeBlob", "_relocation_size", IN_NEWER),
    WANT(const_method, "Method", "_constMethod"),
    WANT(const_method_bytes, "ConstMethod", ""),
    WANT(constants, "ConstMethod", "_constants"),
    WANT(const_size, "ConstMethod", "_constMethod_size"),
    WANT(const_flags, "ConstMethod", "_flags"),
    WANT(const_flags, "ConstMethod", "_flags._flags"),
    WANT(code_size, "ConstMethod", "_code_size"),
    WANT(name_index, "ConstMethod", "_name_index"),
    WANT(pool_bytes, "ConstantPool", ""),
    WANT(holder, "ConstantPool", "_pool_holder"),
    WANT(source_index, "ConstantPool", "_source_file_name_index"),
    WANT(class_name, "Klass", "_name"),
    WANT(symbol_length, "Symbol", "_length"),
    WANT(symbol_body, "Symbol", "_body"),
};

static void take_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
    struct vm_table_symbols *fields = &((struct hotspot_build *)context)->tables[VM_FIELDS];
    struct vm_table_symbols *types = &((struct hotspot_build *)context)->tables[VM_TYPES];
    const struct {
        const char *name;
        uint64_t *addr;
    } variables[] = {
        {"Structs", &fields->entries},
        {"StructEntryArrayStride", &fields->stride},
        {"StructEntryTypeNameOffset", &fields->type_name},
        {"StructEntryFieldNameOffset", &fields->field_name},
        {"StructEntryIsStaticOffset", &fields->is_static},
        {"StructEntryOffsetOffset", &fields->offset},
        {"StructEntryAddressOffset", &fields->address},
        {"Types", &types->entries},
        {"TypeEntryArrayStride", &types->stride},
        {"TypeEntryTypeNameOffset", &types->type_name},
        {"TypeEntrySizeOffset", &types->size},
    };
    array_each(variable, variables)
        if (streq(name + strlen("gHotSpotVM"), variable->name))
            *variable->addr = symbol->st_value;
}

bool hotspot_describe(const struct binary *binary, void *build, struct buf *refusal)
{
    if (exports_are_native(binary))
        exports_each(binary, "gHotSpotVM", false, take_symbol, build);
    else
        buf_puts(refusal, "a 32-bit build");
    return exports_are_native(binary);
}

static uint64_t *member_of(struct vm_layout *layout, const struct wanted *field)
{
    return (uint64_t *)((char *)layout + field->offset);
}

static bool is_wanted_type(const char *type)
{
    array_each(field, wanted)
        if (streq(field->type, type))
            return true;
    return false;
}

static uint64_t variable(struct runtime_reader *reader, uint64_t elf_vaddr)
{
    return elf_vaddr ? remote_word(&reader->memory, reader->bias + elf_vaddr) : 0;
}

static void read_table(struct runtime_reader *reader, enum vm_table which, struct vm_layout *layout)
{
    struct remote *memory = &reader->memory;
    const struct vm_table_symbols *at =
        &((const struct hotspot_build *)reader->build)->tables[which];
    struct vm_table_symbols table = {
        variable(reader, at->entries),   variable(reader, at->stride),
        variable(reader, at->type_name), variable(reader, at->field_name),
        variable(reader, at->is_static), variable(reader, at->offset),
        variable(reader, at->address),   variable(reader, at->size)};
    char type[NAME_BYTES] = "";
    uint64_t last = 0;
    for (uint64_t i = 0; i < MOST_ENTRIES && !memory->failed; i++) {
        uint64_t entry = table.entries + i * table.stride;
        uint64_t type_at = remote_word(memory, entry + table.type_name);
        if (!type_at)
            return;
        if (type_at != last)
            remote_read_text(memory, last = type_at, type, sizeof type);
        char name[NAME_BYTES] = "";
        if (!is_wanted_type(type))
            continue;
        uint64_t value_at = table.size;
        if (which == VM_FIELDS) {
            remote_read_text(memory, remote_word(memory, entry + table.field_name), name,
                             sizeof name);
            value_at =
                remote_number(memory, entry + table.is_static, 4) ? table.address : table.offset;
        }
        array_each(field, wanted)
            if (streq(field->type, type) && streq(field->field, name))
                *member_of(layout, field) = remote_word(memory, entry + value_at);
    }
}

bool vm_layout_read(struct runtime_reader *reader, struct vm_layout *layout)
{
    array_each(field, wanted)
        *member_of(layout, field) = VM_ABSENT;
    read_table(reader, VM_FIELDS, layout);
    read_table(reader, VM_TYPES, layout);
    uint64_t version = layout->version =
        layout->version_at == VM_ABSENT ? 0 : remote_number(&reader->memory, layout->version_at, 4);
    if (reader->memory.failed)
        return false;
    layout->has_data_apart = version > LAST_WITH_DATA_INSIDE;
    if (version < OLDEST_VERSION || (layout->has_data_apart && version != NEWEST_VERSION)) {
        buf_printf(&reader->refusal, "version %" PRIu64, version);
        return false;
    }
    array_each(field, wanted) {
        if (*member_of(layout, field) == VM_ABSENT &&
            field->in != (layout->has_data_apart ? IN_OLDER : IN_NEWER)) {
            buf_printf(&reader->refusal, "a build of version %" PRIu64 " without %s::%s", version,
                       field->type, field->field);
            return false;
        }
    }
    return true;
}

bool vm_flag_is_set(struct runtime_reader *reader, const struct vm_layout *layout, const char *name)
{
    struct remote *memory = &reader->memory;
    uint64_t flags = remote_word(memory, layout->flags_at);
    uint64_t count = min_u64(remote_word(memory, layout->flag_count_at), MOST_ENTRIES);
    /* The last has no name. */
    for (uint64_t i = 0; i + 1 < count && !memory->failed; i++) {
        uint64_t flag = flags + i * layout->flag_bytes;
        char own[NAME_BYTES];
        remote_read_text(memory, remote_word(memory, flag + layout->flag_name), own, sizeof own);
        if (streq(own, name))
            return remote_number(memory, remote_word(memory, flag + layout->flag_value), 1);
    }
    return false;
}
