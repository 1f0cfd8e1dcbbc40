#include "stacks/native/code.h"

#include <sys/uio.h>

#include "base/bounds.h"
#include "stacks/native/arch.h"
#include "symbols/image/binary.h"

enum {
    FREE_INSTRUCTIONS = 512, /* of each question; enough for nearly any */
    INSTRUCTION_COST = 8,    /* as compared with an operation of an unwind table */
    ENTRY_BYTES = 256,
    FUNCTION_ALIGNMENT = 16,
    LONGEST_BRANCH = 4096, /* a longer one leads to cold code, or to another function */
};

void code_init(struct code *code, const struct image *image, uint64_t *spent)
{
    const struct abi *const known[] = {ARCH_ABI, ARCH_COMPAT_ABI};
    unsigned machine = image->binary ? binary_machine(image->binary) : EM_NONE;
    *code = (struct code){NULL, image, .spent = spent};
    array_each(abi, known)
        if (*abi && (*abi)->elf_machine == machine)
            code->abi = *abi;
}

void code_init_running(struct code *code, const struct abi *abi, pid_t pid, uint64_t *spent)
{
    static const struct image nameless = {IMAGE_JIT};
    *code = (struct code){abi, &nameless, pid, spent};
}

/* Each of these returns how much of the window it has filled. */

static uint64_t read_file(struct code *code, uint64_t file_off)
{
    const struct binary *binary = code->image->binary;
    uint64_t left = file_off < binary->size ? binary->size - file_off : 0;
    uint64_t size = min_u64(left, sizeof code->window);
    return size && binary_read(binary, file_off, code->window, size) ? size : 0;
}

static uint64_t read_process(struct code *code, uint64_t addr)
{
    struct iovec local = {code->window, sizeof code->window};
    struct iovec remote = {(void *)addr, sizeof code->window}; // NOLINT(performance-no-int-to-ptr)
    ssize_t size = process_vm_readv(code->pid, &local, 1, &remote, 1, 0);
    return size < 0 ? 0 : (uint64_t)size;
}

struct cursor code_bytes(struct code *code, uint64_t file_off)
{
    uint64_t into = file_off - code->window_start;
    if (into >= code->window_size || code->window_size - into < LONGEST_INSTRUCTION) {
        code->window_start = file_off;
        code->window_size = code->pid ? read_process(code, file_off) : read_file(code, file_off);
        into = 0;
    }
    return (struct cursor){code->window + into, code->window_size - into};
}

bool code_decode(struct code *code, uint64_t file_off, struct instruction *instruction)
{
    if (++code->decoded > FREE_INSTRUCTIONS) {
        if (*code->spent > LIMIT_UNWIND_WORK)
            return false;
        *code->spent += INSTRUCTION_COST;
    }
    return code->abi->decode(code_bytes(code, file_off), instruction);
}

static bool is_call(const struct instruction *instruction)
{
    return instruction->flow == FLOW_CALL || instruction->flow == FLOW_INDIRECT_CALL;
}

bool code_call_before(struct code *code, uint64_t file_off, unsigned size, struct instruction *call)
{
    return code_decode(code, file_off - size, call) && call->size == size && is_call(call) &&
           (call->flow != FLOW_CALL ||
            file_off - size + (uint64_t)call->distance < code->image->binary->size);
}

bool code_follows_call(struct code *code, uint64_t file_off)
{
    struct instruction call;
    for (unsigned size = code->abi->longest_call; size >= code->abi->shortest_call; size--)
        if (code_call_before(code, file_off, size, &call))
            return true;
    return false;
}

bool code_starts_function(const struct code *code, uint64_t file_off)
{
    const struct symbol *symbol = symtab_find(&code->image->names, file_off);
    return symbol && symbol->start == file_off;
}

bool code_is_named(const struct code *code, uint64_t file_off)
{
    const struct symbol *symbol = symtab_find(&code->image->names, file_off);
    return symbol && symbol->name;
}

static bool falls_through(const struct instruction *instruction)
{
    return instruction->flow <= FLOW_BRANCH || is_call(instruction);
}

static bool grows_stack(const struct abi *abi, const struct instruction *instruction)
{
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        const struct register_effect *effect = &instruction->effects[i];
        if (effect->kind == EFFECT_SET && effect->number == abi->sp && effect->base == abi->sp)
            return effect->offset < 0;
    }
    return false;
}

/*
 * A function ends where its code cannot go on, or where an aligned prologue follows a call, unless
 * an earlier branch leads further.
 */
static bool sweep(struct code *code, uint64_t from, uint64_t file_off, uint64_t *start)
{
    uint64_t furthest = 0;
    uint64_t call_end = 0; /* while only padding has followed it */
    struct instruction instruction;
    *start = from;
    for (uint64_t at = from; at <= file_off; at += instruction.size) {
        if (!code_decode(code, at, &instruction))
            return false;
        /* i386 pushes a call's arguments, often just after another call. */
        if (call_end && furthest < at && at % FUNCTION_ALIGNMENT == 0 &&
            (at > call_end || code->abi != &abi_i386) && grows_stack(code->abi, &instruction))
            *start = at;
        uint64_t next = at + instruction.size;
        call_end = is_call(&instruction) ? next : instruction.is_padding ? call_end : 0;
        uint64_t target = at + (uint64_t)instruction.distance;
        if ((instruction.flow == FLOW_BRANCH && instruction.distance < LONGEST_BRANCH) ||
            (instruction.flow == FLOW_JUMP && target <= file_off))
            furthest = max_u64(furthest, target);
        if (!falls_through(&instruction) && furthest < next && next <= file_off)
            *start = next;
    }
    return true;
}

bool code_named_start(const struct code *code, uint64_t file_off, uint64_t *start)
{
    const struct symbol *symbol = symtab_find(&code->image->names, file_off);
    *start = symbol ? symbol->start : 0;
    return symbol && symbol->name && !strstr(symbol->name, ".cold");
}

bool code_inferred_start(struct code *code, uint64_t file_off, uint64_t *start)
{
    const struct symtab *names = &code->image->names;
    size_t count = vec_count_up_to(&names->symbols, start, file_off);
    if (!count)
        return false;
    const struct symbol *symbol = &names->symbols.items[count - 1];
    bool is_inside = file_off - symbol->start < symbol_size(symbol);
    uint64_t from = symbol->start + (is_inside ? 0 : symbol_size(symbol));
    return file_off - from < 4ULL * LIMIT_UNWIND_INSTRUCTIONS &&
           sweep(code, from, file_off, start) && !(symbol->name && *start == symbol->start);
}

/* The program's first instructions. */
struct entry_code {
    uint64_t start, end;
    bool end_is_sure;
};

/* Code that branches or returns is another function: a library's entry, or the one that follows. */
static struct entry_code entry_near(struct code *code, uint64_t file_off)
{
    const struct binary *binary = code->image->binary;
    GElf_Ehdr header;
    uint64_t start;
    if (!gelf_getehdr(binary->elf, &header) || !header.e_entry ||
        !binary_to_offset(binary, header.e_entry, &start) || file_off - start >= ENTRY_BYTES)
        return (struct entry_code){0};
    uint64_t call_end = 0;
    uint64_t at = start;
    for (uint64_t end = at + ENTRY_BYTES; at < end;) {
        struct instruction instruction;
        if (!code_decode(code, at, &instruction) || instruction.flow == FLOW_RETURN ||
            instruction.flow == FLOW_BRANCH)
            return (struct entry_code){start, call_end};
        /* The last call never returns, and the function that it calls may come next. */
        if (instruction.flow == FLOW_CALL && instruction.distance > 0)
            end = min_u64(end, at + (uint64_t)instruction.distance);
        call_end = is_call(&instruction) ? at + instruction.size : call_end;
        if (instruction.is_padding && call_end)
            break;
        at += instruction.size;
        if (!falls_through(&instruction))
            break;
    }
    return (struct entry_code){start, at, true};
}

bool code_is_entry(struct code *code, uint64_t file_off)
{
    return file_off < entry_near(code, file_off).end;
}

bool code_follows_entry(struct code *code, uint64_t start, uint64_t file_off)
{
    struct entry_code entry = entry_near(code, file_off);
    return entry.end_is_sure && entry.start == start && file_off >= entry.end;
}
