/* Answers the unwinder's questions about the code at an address of a process, and caches them. */
#pragma once

#include "stacks/native/generated_code.h"
#include "stacks/native/rule.h"
#include "symbols/process/process.h"

enum {
    RULE_SLOT_BITS = 12,
    ANSWER_SLOT_BITS = 10,
};

/* Called before an image is read, to open its file and to load its names. */
typedef void image_opener(void *context, struct image *image);

/* Set the members above `spent`, zero the rest. */
struct process_code {
    image_opener *open; /* may be NULL */
    void *context;

    uint64_t spent; /* towards LIMIT_UNWIND_WORK */
    struct generated_code generated;
    /* A 32-bit process has another vDSO than the image of that name, unless perf cached it. */
    struct image compat_vdso;
    struct rule_slot {
        uint64_t key, version;
        const struct unwind_rule *rule;
    } rules[1 << RULE_SLOT_BITS];
    struct answer_slot {
        uint64_t addr, other, version;
        int answer;
    } answers[1 << ANSWER_SLOT_BITS];
};

void process_code_fini(struct process_code *code);
/* Copies the vDSO that a running 32-bit process has mapped there, unless it has one already. */
void process_code_read_vdso(struct process_code *code, pid_t pid, uint64_t start, uint64_t size,
                            int *failure);

const struct unwind_rule *process_code_look_up(struct process_code *code,
                                               const struct process *process, uint64_t pc,
                                               enum rule_wanted wanted);

/* NULL if no code is mapped there. */
static inline const struct unwind_rule *process_code_rule(struct process_code *code,
                                                          const struct process *process,
                                                          uint64_t pc, bool is_return)
{
    if (pc >> 63)
        return NULL;
    uint64_t key = pc | (uint64_t)is_return << 63;
    struct rule_slot *slot =
        &code->rules[hash_word(key + process->version) >> (64 - RULE_SLOT_BITS)];
    if (UNLIKELY(slot->key != key || slot->version != process->version))
        *slot = (struct rule_slot){
            key, process->version,
            process_code_look_up(code, process, pc, is_return ? WANT_CALL : WANT_INTERRUPTED)};
    return slot->rule;
}

/* What the code before a return address says of a frame, from worst to best. */
enum call_verdict {
    CALL_NONE,     /* there is no call, or it cannot lead to the frame */
    CALL_PLANTED,  /* a fiber's first frame, which a stray function pointer can resemble */
    CALL_UNSEEN,   /* the code is generated or unreadable, or the kernel left the address */
    CALL_POSSIBLE, /* the call is indirect, or leads to an indirect jump */
    CALL_PROVEN,
};

/* `callee` is an address inside the instruction that the frame is executing. */
enum call_verdict process_code_check_call(struct process_code *code, const struct process *process,
                                          uint64_t return_address, uint64_t callee);
bool process_code_never_returns(struct process_code *code, const struct process *process,
                                uint64_t pc);
bool process_code_same_function(struct process_code *code, const struct process *process,
                                uint64_t addr, uint64_t other);
/* Whether the few instructions before `addr` hold a direct call to the function of `callee`. */
bool process_code_has_just_called(struct process_code *code, const struct process *process,
                                  uint64_t addr, uint64_t callee);
bool process_code_follows_call(struct process_code *code, const struct process *process,
                               uint64_t pc);
