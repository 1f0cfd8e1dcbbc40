#include "stacks/native/generated_code.h"

#include "base/bounds.h"
#include "stacks/native/code_rows.h"

enum {
    ANSWER_LIFE_NS = 500000000,
};

/* False if the register is kept in any other way than unchanged or in the frame. */
static bool find_offset(const struct cfi_row *row, unsigned number, int32_t *offset)
{
    const struct register_rule *rule = &row->registers[number];
    bool is_saved = rule->kind == REGISTER_AT_OFFSET;
    *offset = is_saved ? (int32_t)(row->cfa.offset + rule->operand) : NOT_SAVED;
    return is_saved ? *offset >= 0 : rule->kind == REGISTER_UNCHANGED;
}

static struct generated_frame read_frame(struct code *code, uint64_t pc, bool is_return)
{
    const struct abi *abi = code->abi;
    struct generated_frame frame = {GENERATED_UNKNOWN};
    struct code_path path;
    if (path_to_return(code, pc, is_return, &path) != PATH_FOUND)
        return frame;
    struct code_row found = code_row_by_return(code, &path, pc);
    const struct cfi_row *row = &found.row;
    /* After a call that never returns, a path runs on into the next function. */
    if (found.is_doubtful && !path.after_call)
        return frame;
    frame.size = (int32_t)row->cfa.offset;
    if (row->cfa.base == abi->fp)
        frame.kind = GENERATED_BY_FP;
    else if (row->cfa.base == abi->sp && !row->cfa.is_loaded &&
             find_offset(row, abi->link, &frame.return_offset) &&
             find_offset(row, abi->fp, &frame.fp_offset))
        frame.kind = GENERATED_BY_SP;
    return frame;
}

struct generated_frame generated_frame_at(struct generated_code *generated, const struct abi *abi,
                                          const struct process *process, uint64_t pc,
                                          bool is_return)
{
    const struct mapping *mapping = generated->is_live ? process_find(process, pc) : NULL;
    if (!mapping || mapping->image->kind != IMAGE_JIT)
        return (struct generated_frame){GENERATED_UNKNOWN};
    uint64_t key = pc << 1 | is_return;
    struct generated_slot *slot =
        &generated
             ->slots[hash_word(key + ((uint64_t)process->pid << 40)) >> (64 - GENERATED_SLOT_BITS)];
    bool is_known = slot->key == key && slot->pid == process->pid;
    if (is_known && slot->version == process->version &&
        generated->now - slot->time < ANSWER_LIFE_NS)
        return slot->frame;
    uint64_t spent = LIMIT_UNWIND_WORK; /* these searches recur, so each gets only its allowance */
    struct code code;
    code_init_running(&code, abi, process->pid, &spent);
    /* The last samples of a process are unwound after it has gone. */
    if (code_bytes(&code, pc).left)
        slot->frame = read_frame(&code, pc, is_return);
    else if (!is_known)
        slot->frame.kind = GENERATED_UNKNOWN;
    *slot =
        (struct generated_slot){key, generated->now, process->version, process->pid, slot->frame};
    return slot->frame;
}
