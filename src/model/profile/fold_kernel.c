#include "model/profile/fold_kernel.h"

/* How much a function says about the way into the kernel. A later value replaces an earlier. */
enum entry_rank {
    ENTRY_UNKNOWN,
    ENTRY_ANY_CALL,
    ENTRY_KNOWN,
};

/* The frame that a kernel location, or a stack that ends in one, folds to. */
struct kernel_entry {
    uint32_t location;
    uint32_t caller; /* of a node's entry: the folded node that entered the kernel */
    enum entry_rank rank;
    bool is_set;
};

/* The name of the system call follows these. A wrapper that ends in a jump leaves only ksys_. */
static const char *const call_prefixes[] = {
    "__x64_sys_",
    "__ia32_sys_",
    "__ia32_compat_sys_",
    "__arm64_sys_",
    "__arm64_compat_sys_",
    "__riscv_sys_",
    "__s390x_sys_",
    "__se_sys_",
    "__do_sys_",
    "__sys_",
    "ksys_",
    "sys_",
    "SyS_",
};

static const struct {
    const char *prefix, *entry;
    enum entry_rank rank;
} other_entries[] = {
    {"asm_exc_page_fault", "page fault", ENTRY_KNOWN},
    {"exc_page_fault", "page fault", ENTRY_KNOWN},
    {"page_fault", "page fault", ENTRY_KNOWN},
    {"do_page_fault", "page fault", ENTRY_KNOWN},
    {"do_mem_abort", "page fault", ENTRY_KNOWN},
    {"el0_da", "page fault", ENTRY_KNOWN},
    {"el0_ia", "page fault", ENTRY_KNOWN},
    {"asm_sysvec_", "interrupt", ENTRY_KNOWN},
    {"asm_common_interrupt", "interrupt", ENTRY_KNOWN},
    {"common_interrupt", "interrupt", ENTRY_KNOWN},
    {"apic_timer_interrupt", "interrupt", ENTRY_KNOWN},
    {"ret_from_intr", "interrupt", ENTRY_KNOWN},
    {"el0_interrupt", "interrupt", ENTRY_KNOWN},
    {"el1_interrupt", "interrupt", ENTRY_KNOWN},
    {"entry_SYSCALL_", "system call", ENTRY_ANY_CALL},
    {"do_syscall_64", "system call", ENTRY_ANY_CALL},
    {"el0_svc", "system call", ENTRY_ANY_CALL},
};

static const char *name_entry(const char *function, struct arena *arena, enum entry_rank *rank)
{
    *rank = ENTRY_KNOWN;
    if (after_prefix(function, "[kernel: "))
        return function;
    array_each(prefix, call_prefixes) {
        const char *call = after_prefix(function, *prefix);
        /* The compiler adds suffixes such as ".cold". */
        if (call && *call)
            return arena_printf(arena, "[kernel: %.*s]", (int)strcspn(call, "."), call);
    }
    array_each(other, other_entries)
        if (after_prefix(function, other->prefix)) {
            *rank = other->rank;
            return arena_printf(arena, "[kernel: %s]", other->entry);
        }
    *rank = ENTRY_UNKNOWN;
    return "[kernel]";
}

/* With KEEP_ADDRESSES a location has its inlined calls too, and the last line is the symbol's. */
static int find_entry(struct profile *profile, uint32_t location, struct kernel_entry *entry)
{
    struct location_table *table = &profile->table;
    const struct location *code = &table->locations.items[location];
    uint32_t outer = table->lines.items[code->first_line + code->line_count - 1].function;
    const struct function *function = &table->functions.items[outer];
    GUARD(arena_fini) struct arena scratch = {0};
    const char *name = name_entry(function->name, &scratch, &entry->rank);
    if (scratch.failed)
        return -ENOMEM;
    struct function folded = {name, name, function->file, function->path, .in_kernel = true};
    struct location_line line = {0};
    TRY(intern_function(table, folded, &profile->arena, &line.function));
    entry->is_set = true;
    return intern_code(table, NO_MAPPING, 0, &line, 1, &entry->location);
}

/* Fills the empty table, and gives each old node's place in it. */
static int fold_nodes(struct profile *profile, struct stack_table *folded, uint32_t *moved)
{
    GUARD(arena_fini) struct arena arena = {0};
    const struct stack_table *old = &profile->stacks;
    struct kernel_entry *of_location =
        arena_new(&arena, struct kernel_entry, profile->table.locations.len + 1);
    struct kernel_entry *of_node = arena_new(&arena, struct kernel_entry, old->nodes.len + 1);
    if (!of_location || !of_node)
        return -ENOMEM;
    for (size_t i = 0; i < old->nodes.len; i++) {
        struct stack_node node = old->nodes.items[i];
        uint32_t parent = node.parent == NO_NODE ? NO_NODE : moved[node.parent];
        if (profile_location(profile, node.frame).in_kernel) {
            if (!of_location[node.frame].is_set)
                TRY(find_entry(profile, node.frame, &of_location[node.frame]));
            of_node[i] = of_location[node.frame];
            if (node.parent != NO_NODE && of_node[node.parent].is_set) {
                if (of_node[node.parent].rank >= of_node[i].rank)
                    of_node[i] = of_node[node.parent];
                parent = of_node[node.parent].caller;
            }
            of_node[i].caller = parent;
            node.frame = of_node[i].location;
        }
        TRY(stack_intern(folded, parent, node.frame, &moved[i]));
    }
    return 0;
}

int profile_fold_kernel(struct profile *profile)
{
    GUARD(arena_fini) struct arena arena = {0};
    GUARD(stack_table_fini) struct stack_table folded = {0};
    uint32_t *moved = arena_new(&arena, uint32_t, profile->stacks.nodes.len + 1);
    if (!moved)
        return -ENOMEM;
    TRY(fold_nodes(profile, &folded, moved));
    vec_each(weight, &profile->stacks.weights)
        TRY(stack_add(&folded, (struct stack_weight){weight->event, moved[weight->node],
                                                     weight->samples, weight->period}));
    vec_each(sample, &profile->timed_samples)
        sample->node = moved[sample->node];
    vec_each(node, &profile->pinned)
        *node = moved[*node];
    stack_table_fini(&profile->stacks);
    profile->stacks = folded;
    folded = (struct stack_table){0};
    return 0;
}
