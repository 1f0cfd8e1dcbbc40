#include "stacks/native/walk.h"

#include "stacks/native/step.h"

enum {
    RULE_SLOT_BITS = 12,
    NODE_SLOT_BITS = 15,
    NODE_WAYS = 8, /* one lost node breaks a whole chain, and deep stacks have thousands */
};

struct rule_slot {
    uint64_t addr, version;
    const struct rule *rule; /* NULL if nothing is mapped there */
};

/* A frame of a complete stack, remembered by its thread, address and stack pointer. */
struct node {
    uint64_t key, parent_key; /* a root's parent is 0 */
    uint64_t addr;
    uint32_t path;  /* a hash of all the frames outside it */
    bool ambiguous; /* it has been seen under different callers */
};

struct walker {
    struct rule_slot rules[1 << RULE_SLOT_BITS];
    struct node nodes[1 << NODE_SLOT_BITS];
    uint64_t keys[LIMIT_FRAMES];
    struct mark marks[LIMIT_FRAMES]; /* by which each step of the latest walk went */
    size_t steps;
    uint64_t last_sp;
    image_opener *open;
    void *context;
};

struct walker *walker_new(image_opener *open, void *context)
{
    struct walker *walker = calloc(1, sizeof *walker);
    if (walker) {
        walker->open = open;
        walker->context = context;
    }
    return walker;
}

void walker_free(struct walker *walker)
{
    free(walker);
}

void walker_outline(const struct walker *walker, struct outline *outline)
{
    /* The margin is for a root frame that differs a little, such as the dynamic linker's. */
    enum {
        TOP_MARGIN = 512
    };
    outline->top = walker->last_sp + TOP_MARGIN;
    outline->count = 0;
    for (size_t i = walker->steps;
         i-- > 0 && walker->marks[i].slot && outline->count < OUTLINE_MARKS;)
        outline->marks[outline->count++] = walker->marks[i];
}

static const struct rule *find_rule(struct walker *walker, const struct process *process,
                                    uint64_t addr)
{
    struct rule_slot *slot =
        &walker->rules[hash_word(addr + process->version) >> (64 - RULE_SLOT_BITS)];
    if (slot->addr != addr || slot->version != process->version) {
        const struct mapping *mapping = process_find(process, addr);
        if (mapping && walker->open)
            walker->open(walker->context, mapping->image);
        *slot = (struct rule_slot){addr, process->version,
                                   mapping ? rule_at(mapping->image, mapping_offset(mapping, addr))
                                           : NULL};
    }
    return slot->rule;
}

/* The node of that key; else a free slot for it; else one to take over. */
static struct node *slot_of(struct walker *walker, uint64_t key)
{
    struct node *ways = &walker->nodes[(key >> (64 - NODE_SLOT_BITS)) & ~(uint64_t)(NODE_WAYS - 1)];
    for (size_t i = 0; i < NODE_WAYS; i++)
        if (ways[i].key == key || !ways[i].key)
            return &ways[i];
    return &ways[(key >> 8) % NODE_WAYS];
}

/* The innermost frame is left out: its address changes with every sample, and no cut ends there. */
static void remember(struct walker *walker, const uint64_t *frames, size_t first_known,
                     size_t count)
{
    uint64_t parent_key = 0;
    uint64_t path = 0;
    if (first_known < count) {
        const struct node *known = slot_of(walker, walker->keys[first_known]);
        parent_key = known->key;
        path = known->path;
    }
    for (size_t i = first_known; i-- > 1;) {
        struct node *node = slot_of(walker, walker->keys[i]);
        path = hash_word(path ^ parent_key) >> 32;
        bool ambiguous = node->key == walker->keys[i] && (node->ambiguous || node->path != path);
        *node = (struct node){walker->keys[i], parent_key, frames[i], (uint32_t)path, ambiguous};
        parent_key = node->key;
    }
}

/* A guess, so it needs two frames that agree, and callers that have never differed. */
static bool join(struct walker *walker, uint64_t *frames, size_t *count)
{
    size_t len = *count;
    if (len < 3)
        return false;
    const struct node *inner = slot_of(walker, walker->keys[len - 2]);
    const struct node *node = slot_of(walker, walker->keys[len - 1]);
    if (inner->key != walker->keys[len - 2] || node->key != walker->keys[len - 1] ||
        inner->parent_key != node->key)
        return false;
    while (!node->ambiguous && node->parent_key) {
        const struct node *parent = slot_of(walker, node->parent_key);
        if (parent->key != node->parent_key || len == LIMIT_FRAMES)
            return false;
        frames[len++] = parent->addr;
        node = parent;
    }
    if (node->ambiguous)
        return false;
    remember(walker, frames, *count - 1, len);
    *count = len;
    return true;
}

enum stack_quality walk(struct walker *walker, const struct thread *thread,
                        const struct sample *sample, const struct island *islands,
                        size_t island_count, uint64_t *frames, size_t *count)
{
    struct machine machine = {
        .stack = {0, sample->stack, sample->stack_size, islands, island_count}};
    arch_load(sample->registers, machine.registers);
    machine.stack.start = machine.registers[ARCH_SP];
    *count = 0;
    if (sample->register_abi != PERF_SAMPLE_REGS_ABI_64) {
        frames[(*count)++] = machine.registers[ARCH_PC];
        return STACK_CUT;
    }

    enum step step = STEP_OK;
    for (bool interrupted = true; step == STEP_OK && *count < LIMIT_FRAMES;) {
        uint64_t addr = machine.registers[ARCH_PC] - !interrupted;
        const struct rule *rule = find_rule(walker, thread->process, addr);
        if (!rule && *count)
            return STACK_CUT; /* the last step gave something that is no code */
        walker->keys[*count] =
            hash_word(hash_word(addr ^ (uint64_t)thread->tid << 48) ^ machine.registers[ARCH_SP]) |
            1;
        /* A handler returns to the trampoline's first byte, and is to be named after that. */
        frames[(*count)++] = addr + (rule && rule->is_signal && !interrupted);
        if (!rule)
            return STACK_CUT;
        step = step_by_rule(&machine, rule);
        walker->marks[*count - 1] = (struct mark){
            machine.return_slot,
            machine.registers[rule->kind == RULE_STEP ? rule->return_register : ARCH_PC]};
        interrupted = rule->is_signal;
    }
    walker->steps = *count - 1;
    walker->last_sp = machine.registers[ARCH_SP];
    if (step == STEP_ROOT) {
        remember(walker, frames, *count, *count);
        return STACK_COMPLETE;
    }
    return machine.ran_out && join(walker, frames, count) ? STACK_JOINED : STACK_CUT;
}
