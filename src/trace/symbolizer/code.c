#include "trace/symbolizer/code.h"

#include "stacks/native/function_end.h"
#include "symbols/disassembly/targets.h"
#include "symbols/image/variables.h"
#include "sys/foreign.h"
#include "trace/symbolizer/internal.h"

#define KCORE_PATH "/proc/kcore"

enum {
    UNBOUNDED_BYTES = 64 /* to show of code that no symbol or unwind rule covers */
};

static int allocate(struct function_code *function, uint64_t size, struct arena *arena,
                    struct tally_error *err)
{
    if (size > LIMIT_DISASSEMBLY)
        return error_set(err, ENODATA, "it is over %d MiB of code", LIMIT_DISASSEMBLY >> 20);
    function->code.size = size;
    function->code.bytes = arena_alloc(arena, size + 1, 1);
    return function->code.bytes ? 0 : error_oom(err);
}

/* The recording's own symbols come first, as they do for the names of samples. */
static const struct symbol *symbol_at(struct symbolizer *symbolizer, struct image *image,
                                      uint64_t offset)
{
    const struct symtab *stored = stored_names(symbolizer, image->key);
    const struct symbol *symbol = stored ? symtab_find(stored, offset) : NULL;
    return symbol && symbol->name ? symbol : function_at(image, offset) ?: symbol;
}

/* How many bytes of a segment of code there are from that offset on. */
static uint64_t code_left(const struct binary *binary, uint64_t file_off)
{
    vec_each(segment, &binary->segments)
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            file_off - segment->p_offset < segment->p_filesz)
            return segment->p_filesz - (file_off - segment->p_offset);
    return 0;
}

static int read_from_file(struct symbolizer *symbolizer, uint64_t offset, struct arena *arena,
                          struct function_code *function, struct tally_error *err)
{
    struct image *image = function->image;
    symbolizer_open(symbolizer, image);
    const struct image_lookup *lookup = image_lookup_of(symbolizer, image);
    if (!lookup || binary_load_names(image) < 0)
        return error_oom(err);
    const struct binary *binary = image->binary;
    if (!binary && image->kind == IMAGE_VDSO)
        return error_set_hint(err, ENODATA, "annotate it under the kernel that was recorded",
                              "the recorded vDSO is not this kernel's, or in perf's cache");
    if (!binary)
        return error_set(err, ENODATA, "%.200s: %s", image->identity.path,
                         missing_reason_text(lookup->reason));
    const struct symbol *symbol = symbol_at(symbolizer, image, offset);
    function->start = symbol ? symbol->start : offset;
    function->name = symbol ? symbol->name : NULL;
    function->is_unbounded = !symbol;
    if (!symbol)
        function->remark = "no symbol or unwind rule says where this function begins and ends, so "
                           "only the code from the sample on is shown";
    uint64_t size =
        min_u64(symbol ? symbol_size(symbol) : UNBOUNDED_BYTES, code_left(binary, function->start));
    TRY(allocate(function, size, arena, err));
    function->code.machine = binary_machine(binary);
    if (offset - function->start >= size || binary_changed(binary) ||
        !binary_to_vaddr(binary, function->start, &function->code.address) ||
        !binary_read(binary, function->start, (void *)function->code.bytes, size))
        return error_set_hint(err, ENODATA, "give the recorded build with --symfs DIR",
                              "%.200s has no code there: it is cut, has changed, or has only debug "
                              "information",
                              image->identity.path);
    return 0;
}

/* For a vmlinux and for /proc/kcore, whose segments are at the kernel's addresses. */
static bool read_by_address(struct symbolizer *symbolizer, Elf *elf, int fd, uint64_t address,
                            struct machine_code *code)
{
    GElf_Ehdr header;
    GElf_Phdr segment;
    if (!elf || !gelf_getehdr(elf, &header))
        return false;
    code->machine = header.e_machine;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        uint64_t skip = address - segment.p_vaddr;
        if (segment.p_type != PT_LOAD || skip >= segment.p_filesz ||
            code->size > segment.p_filesz - skip)
            continue;
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(fd, (void *)code->bytes, code->size, (off_t)(segment.p_offset + skip)));
        error_keep_file_failure(failure_of(symbolizer), got < 0 ? errno : 0);
        return got == (ssize_t)code->size;
    }
    return false;
}

/* Returns 1 if there is a function at that address, with room for its code. */
static int prepare_kernel_code(struct function_code *function, struct kernel_code_source source,
                               uint64_t addr, struct arena *arena, struct tally_error *err)
{
    const struct symbol *symbol =
        source.names ? symtab_find(source.names, addr + source.shift) : NULL;
    if (!symbol)
        return 0;
    function->names = source.names;
    function->shift = source.shift;
    function->name = symbol->name;
    function->start = symbol->start - source.shift;
    function->code.address = symbol->start;
    return allocate(function, symbol_size(symbol), arena, err) ?: 1;
}

/* Only what the running kernel itself lists as a function is read, whatever a recording says. */
static int read_from_kcore(struct symbolizer *symbolizer, uint64_t addr, struct arena *arena,
                           struct function_code *function, struct tally_error *err)
{
    struct stat info;
    GUARD(fd_close) int fd = open_regular(KCORE_PATH, &info);
    error_keep_file_failure(failure_of(symbolizer), fd < 0 ? errno : 0);
    int rc = fd < 0 ? 0
                    : prepare_kernel_code(function, kernel_live_source(symbolizer, addr), addr,
                                          arena, err);
    if (rc <= 0)
        return rc;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    function->is_live =
        read_by_address(symbolizer, elf, fd, function->code.address, &function->code);
    elf_end(elf);
    function->remark = "this is the running kernel's code as it is now, from " KCORE_PATH;
    return function->is_live;
}

static int read_from_vmlinux(struct symbolizer *symbolizer, uint64_t addr, struct arena *arena,
                             struct function_code *function, struct tally_error *err)
{
    struct kernel_code_source source = kernel_file_source(symbolizer, addr);
    int rc = prepare_kernel_code(function, source, addr, arena, err);
    if (rc <= 0)
        return rc;
    function->remark = "this is the code in vmlinux; a running kernel patches some instructions";
    return read_by_address(symbolizer, source.file->elf, source.file->fd, function->code.address,
                           &function->code);
}

static int read_from_kernel(struct symbolizer *symbolizer, uint64_t addr, struct arena *arena,
                            struct function_code *function, struct tally_error *err)
{
    int rc =
        symbolizer->options->vmlinux ? 0 : read_from_kcore(symbolizer, addr, arena, function, err);
    rc = rc ?: read_from_vmlinux(symbolizer, addr, arena, function, err);
    if (rc)
        return rc < 0 ? rc : 0;
    return error_set_hint(err, ENODATA,
                          "give --vmlinux FILE, or run as root under the recorded kernel; a module "
                          "needs the latter",
                          "the kernel's code is neither in a vmlinux of that build nor readable "
                          "in " KCORE_PATH);
}

int symbolizer_read_code(struct symbolizer *symbolizer, struct image *image, uint64_t offset,
                         struct arena *arena, struct function_code *function,
                         struct tally_error *err)
{
    *function = (struct function_code){.image = image};
    if (image->kind == IMAGE_KERNEL)
        return read_from_kernel(symbolizer, offset, arena, function, err);
    if (image->kind == IMAGE_FILE || image->kind == IMAGE_VDSO)
        return read_from_file(symbolizer, offset, arena, function, err);
    return error_set_hint(
        err, ENODATA,
        "if its runtime writes a jitdump, use 'perf record -k 1' and 'perf inject --jit'",
        "it was generated at run time, and the recording does not have its bytes");
}

static struct target_name name_of(const struct symbol *symbol, uint64_t at)
{
    return symbol ? (struct target_name){symbol->name, at - symbol->start}
                  : (struct target_name){0};
}

int symbolizer_name_target(struct symbolizer *symbolizer, const struct function_code *function,
                           const struct decoded_instruction *instruction,
                           struct target_name *target)
{
    uint64_t address = instruction->target;
    struct image *image = function->image;
    *target = (struct target_name){0};
    if (function->names) {
        /* The lists have no variables, and a module may call the kernel. */
        const struct symtab *own = function->is_live ? kernel_live_names(symbolizer) : NULL;
        const struct symbol *symbol = own ? symtab_find(own, address) : NULL;
        if (instruction->flow != FLOW_NEXT && !instruction->is_indirect)
            *target = name_of(symbol ?: symtab_find(function->names, address), address);
        return 0;
    }
    struct slot_target slot = instruction->is_indirect ? binary_slot_target(image->binary, address)
                                                       : (struct slot_target){0};
    target->name = slot.name;
    if (slot.name)
        return 0;
    address = slot.elf_vaddr ?: address;
    uint64_t file_off;
    if (binary_to_offset(image->binary, address, &file_off) && code_left(image->binary, file_off))
        *target = name_of(symbol_at(symbolizer, image, file_off), file_off);
    else if (binary_has_data_at(image->binary, address))
        return binary_variable_at(image, address, &target->name);
    return 0;
}
