#include "stacks/native/unwinder.h"

#include "stacks/native/step.h"

enum {
    RULE_SLOT_BITS = 12,
    KNOWN_SLOT_BITS = 15,
    KNOWN_WAYS = 8, /* one lost frame breaks a whole chain, and deep stacks have thousands */
};

struct rule_slot {
    uint64_t addr, version;
    const struct unwind_rule *rule; /* NULL if nothing is mapped there */
};

/* A frame of a complete stack, remembered by its thread, address and stack pointer. */
struct known_frame {
    uint64_t key, parent_key; /* a root's parent is 0 */
    uint64_t addr, sp;
    uint32_t path;  /* a hash of all the frames outside it */
    bool ambiguous; /* it has been seen under different callers */
};

struct unwinder {
    struct rule_cache cache;
    struct rule_slot rules[1 << RULE_SLOT_BITS];
    struct known_frame known[1 << KNOWN_SLOT_BITS];
    uint64_t keys[LIMIT_FRAMES];
    struct return_slot returns[LIMIT_FRAMES]; /* that each step of the latest stack used */
    size_t steps;
    uint64_t last_sp;
    image_opener *open;
    void *context;
};

struct unwinder *unwinder_new(image_opener *open, void *context)
{
    struct unwinder *unwinder = calloc(1, sizeof *unwinder);
    if (unwinder) {
        unwinder->open = open;
        unwinder->context = context;
    }
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
    if (unwinder)
        rule_cache_fini(&unwinder->cache);
    free(unwinder);
}

void unwinder_stack_layout(const struct unwinder *unwinder, struct stack_layout *layout)
{
    /* The margin is for a root frame that differs a little, such as the dynamic linker's. */
    enum {
        TOP_MARGIN = 512
    };
    layout->top = unwinder->last_sp + TOP_MARGIN;
    layout->count = 0;
    for (size_t i = unwinder->steps;
         i-- > 0 && unwinder->returns[i].addr && layout->count < LAYOUT_RETURNS;)
        layout->returns[layout->count++] = unwinder->returns[i];
}

static const struct unwind_rule *find_rule(struct unwinder *unwinder, const struct process *process,
                                           uint64_t addr)
{
    struct rule_slot *slot =
        &unwinder->rules[hash_word(addr + process->version) >> (64 - RULE_SLOT_BITS)];
    if (slot->addr != addr || slot->version != process->version) {
        const struct mapping *mapping = process_find(process, addr);
        if (mapping && unwinder->open)
            unwinder->open(unwinder->context, mapping->image);
        *slot = (struct rule_slot){
            addr, process->version,
            mapping ? rule_at(&unwinder->cache, mapping->image, mapping_offset(mapping, addr))
                    : NULL};
    }
    return slot->rule;
}

/* The slot that has this key; else a free one; else one to replace. */
static struct known_frame *slot_of(struct unwinder *unwinder, uint64_t key)
{
    struct known_frame *ways =
        &unwinder->known[(key >> (64 - KNOWN_SLOT_BITS)) & ~(uint64_t)(KNOWN_WAYS - 1)];
    for (size_t i = 0; i < KNOWN_WAYS; i++)
        if (ways[i].key == key || !ways[i].key)
            return &ways[i];
    return &ways[(key >> 8) % KNOWN_WAYS];
}

/* The innermost frame is left out: its address changes with every sample, and no cut ends there. */
static void remember(struct unwinder *unwinder, const struct stack_frame *frames,
                     size_t first_known, size_t count)
{
    uint64_t parent_key = 0;
    uint64_t path = 0;
    if (first_known < count) {
        const struct known_frame *known = slot_of(unwinder, unwinder->keys[first_known]);
        parent_key = known->key;
        path = known->path;
    }
    for (size_t i = first_known; i-- > 1;) {
        struct known_frame *frame = slot_of(unwinder, unwinder->keys[i]);
        path = hash_word(path ^ parent_key) >> 32;
        bool ambiguous =
            frame->key == unwinder->keys[i] && (frame->ambiguous || frame->path != path);
        *frame = (struct known_frame){unwinder->keys[i], parent_key,     frames[i].addr,
                                      frames[i].sp,      (uint32_t)path, ambiguous};
        parent_key = frame->key;
    }
}

/* Completes a cut stack from an earlier one. Since that is a guess, the last two frames must match,
 * and their callers must never have differed. */
static bool join(struct unwinder *unwinder, struct stack_frame *frames, size_t *count)
{
    size_t len = *count;
    if (len < 3)
        return false;
    const struct known_frame *inner = slot_of(unwinder, unwinder->keys[len - 2]);
    const struct known_frame *frame = slot_of(unwinder, unwinder->keys[len - 1]);
    if (inner->key != unwinder->keys[len - 2] || frame->key != unwinder->keys[len - 1] ||
        inner->parent_key != frame->key)
        return false;
    while (!frame->ambiguous && frame->parent_key) {
        const struct known_frame *parent = slot_of(unwinder, frame->parent_key);
        if (parent->key != frame->parent_key || len == LIMIT_FRAMES)
            return false;
        frames[len++] = (struct stack_frame){parent->addr, parent->sp};
        frame = parent;
    }
    if (frame->ambiguous)
        return false;
    remember(unwinder, frames, *count - 1, len);
    *count = len;
    return true;
}

enum stack_quality unwind(struct unwinder *unwinder, const struct thread *thread,
                          const struct sample *sample, const struct saved_regs *saved,
                          size_t saved_count, struct stack_frame *frames, size_t *count)
{
    struct unwind_state state = {
        .stack = {0, sample->stack, sample->stack_size, saved, saved_count}};
    arch_load(sample->registers, state.registers);
    state.stack.start = state.registers[ARCH_SP];
    *count = 0;
    if (sample->register_abi != PERF_SAMPLE_REGS_ABI_64) {
        frames[(*count)++] = (struct stack_frame){state.registers[ARCH_PC], state.stack.start};
        return STACK_CUT;
    }

    enum step_result step = STEP_OK;
    for (bool interrupted = true; step == STEP_OK && *count < LIMIT_FRAMES;) {
        uint64_t addr = state.registers[ARCH_PC] - !interrupted;
        const struct unwind_rule *rule = find_rule(unwinder, thread->process, addr);
        if (!rule && *count)
            return STACK_CUT; /* the last step gave an address that is not code */
        unwinder->keys[*count] =
            hash_word(hash_word(addr ^ (uint64_t)thread->tid << 48) ^ state.registers[ARCH_SP]) | 1;
        /* A handler returns to the trampoline's first byte, which must give the frame its name. */
        frames[(*count)++] = (struct stack_frame){addr + (rule && rule->is_signal && !interrupted),
                                                  state.registers[ARCH_SP]};
        if (!rule)
            return STACK_CUT;
        step = step_by_rule(&state, rule);
        unwinder->returns[*count - 1] = (struct return_slot){
            state.return_slot,
            state.registers[rule->kind == RULE_STEP ? rule->return_register : ARCH_PC]};
        interrupted = rule->is_signal;
    }
    unwinder->steps = *count - 1;
    unwinder->last_sp = state.registers[ARCH_SP];
    if (step == STEP_ROOT) {
        remember(unwinder, frames, *count, *count);
        return STACK_COMPLETE;
    }
    return state.ran_out && join(unwinder, frames, count) ? STACK_JOINED : STACK_CUT;
}
