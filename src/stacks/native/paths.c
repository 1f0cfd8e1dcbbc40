#include "stacks/native/paths.h"

#include "base/bounds.h"

enum {
    WAITING_PATHS = 64,
    SEEN_SLOTS = 2 * LIMIT_UNWIND_INSTRUCTIONS,
};

#define ANY_RETURN (UINT64_MAX - 1)
#define ANY_STACK_SWITCH (UINT64_MAX - 2)

/* Paths wait their turn at each branch and call, so the one with the fewest is found first. */
struct path_search {
    struct code *code;
    uint64_t goal;
    bool is_partial;
    size_t first, end, seen_count;
    struct code_path *waiting;
    uint32_t seen[SEEN_SLOTS];
};

static const struct path_value unknown = {VALUE_UNKNOWN};

static struct path_value plus(struct path_value value, int64_t offset)
{
    return __builtin_add_overflow(value.addend, offset, &value.addend) ? unknown : value;
}

static size_t find_store(const struct code_path *path, struct path_value address)
{
    size_t i = 0;
    while (i < path->store_count &&
           !path_value_is(path->stores[i].address, address.base, address.addend))
        i++;
    return i;
}

static struct path_value load(const struct code_path *path, struct path_value address)
{
    if (address.kind != VALUE_SUM)
        return unknown;
    size_t i = find_store(path, address);
    return i < path->store_count ? path->stores[i].value
                                 : (struct path_value){VALUE_LOADED, address.base, address.addend};
}

/* Only the saving of a register or of the return address matters, and those come first. */
static void store(const struct abi *abi, struct code_path *path, struct path_value address,
                  struct path_value value)
{
    if (address.kind != VALUE_SUM || (address.base != abi->sp && address.base != abi->fp &&
                                      address.base != path_realigned_base(abi)))
        return;
    size_t i = find_store(path, address);
    if (i == path->store_count && (i == PATH_STORES || value.kind == VALUE_UNKNOWN))
        return;
    path->stores[i] = (struct path_store){address, value};
    path->store_count += i == path->store_count;
}

static void apply(const struct abi *abi, struct code_path *path, struct register_effect effect)
{
    struct path_value address = plus(path->registers[effect.base], effect.offset);
    struct path_value *value = &path->registers[effect.number];
    if (effect.kind == EFFECT_STORE)
        store(abi, path, address, *value);
    else if (effect.kind == EFFECT_LOAD)
        *value = load(path, address);
    else
        *value = effect.kind == EFFECT_SET ? address : unknown;
    if (path->may_realign && path->registers[abi->sp].kind == VALUE_UNKNOWN) {
        path->may_realign = false;
        path->registers[abi->sp] =
            (struct path_value){VALUE_SUM, (uint8_t)path_realigned_base(abi)};
    }
}

static void step_over_call(const struct abi *abi, struct code_path *path)
{
    for (unsigned number = 0; number < ABI_REGISTERS; number++)
        if (number != abi->sp && !(abi->preserved >> number & 1))
            path->registers[number] = unknown;
    path->sp_at_call = path->registers[abi->sp];
    path->after_call = true;
}

struct path_value path_return_address(const struct abi *abi, const struct code_path *path)
{
    return abi_has_link_register(abi) ? path->registers[abi->link]
                                      : load(path, path->registers[abi->sp]);
}

static bool can_return(const struct abi *abi, const struct code_path *path)
{
    struct path_value sp = path->registers[abi->sp];
    if (sp.kind == VALUE_UNKNOWN || (sp.kind == VALUE_SUM && sp.base == abi->sp && sp.addend < 0))
        return false;
    struct path_value address = path_return_address(abi, path);
    return address.kind != VALUE_UNKNOWN ? !address.addend : !abi_has_link_register(abi);
}

/* Once arm64 code has given up its frame, an indirect jump is a tail call. */
static bool leaves_function(const struct abi *abi, const struct code_path *path,
                            enum instruction_flow flow)
{
    struct path_value sp = path->registers[abi->sp];
    if (flow == FLOW_INDIRECT_JUMP && abi_has_link_register(abi))
        return sp.kind == VALUE_SUM && (sp.base == abi->fp || sp.addend > 0);
    return flow == FLOW_RETURN || flow == FLOW_LINKED_JUMP;
}

static bool is_new(struct path_search *search, uint64_t file_off)
{
    uint32_t key = (uint32_t)file_off + 1;
    size_t i = key % SEEN_SLOTS;
    while (search->seen[i] && search->seen[i] != key)
        i = (i + 1) % SEEN_SLOTS;
    if (search->seen[i])
        return false;
    if (search->seen_count == LIMIT_UNWIND_INSTRUCTIONS) {
        search->is_partial = true;
        return false;
    }
    search->seen[i] = key;
    search->seen_count++;
    return true;
}

static void postpone(struct path_search *search, const struct code_path *path, uint64_t file_off)
{
    if (search->end - search->first == WAITING_PATHS) {
        search->is_partial = true;
        return;
    }
    struct code_path *copy = &search->waiting[search->end++ % WAITING_PATHS];
    *copy = *path;
    copy->file_off = file_off;
}

/* False if the path ends at this instruction, or has to wait. */
static bool advance(struct path_search *search, struct code_path *path,
                    const struct instruction *instruction)
{
    const struct abi *abi = search->code->abi;
    uint64_t target = path->file_off + (uint64_t)instruction->distance;
    for (unsigned i = 0; i < instruction->effect_count; i++)
        apply(abi, path, instruction->effects[i]);
    path->file_off += instruction->size;
    path->after_call &= instruction->is_padding;
    path->selects_clone |= instruction->selects_clone;
    switch (instruction->flow) {
    case FLOW_NEXT:
        return true;
    case FLOW_SYSTEM_CALL:
        path->has_cloned |= path->selects_clone;
        return true;
    case FLOW_JUMP:
        path->file_off = target;
        return true;
    case FLOW_BRANCH:
        postpone(search, path, target);
        return true;
    case FLOW_CALL:
    case FLOW_INDIRECT_CALL:
        step_over_call(abi, path);
        path->calls++;
        path->selects_clone = false;
        postpone(search, path, path->file_off);
        return false;
    case FLOW_RETURN:
        search->is_partial |= search->goal == ANY_RETURN;
        return false;
    case FLOW_TRAP:
        return false;
    default:
        search->is_partial = true;
        return false;
    }
}

static bool is_goal(const struct path_search *search, const struct code_path *path,
                    const struct instruction *instruction)
{
    const struct abi *abi = search->code->abi;
    if (search->goal == ANY_RETURN)
        return leaves_function(abi, path, instruction->flow) && can_return(abi, path);
    if (search->goal != ANY_STACK_SWITCH)
        return search->goal - path->file_off < instruction->size;
    struct path_value sp = path->registers[abi->sp];
    return (instruction->flow == FLOW_RETURN || instruction->flow == FLOW_INDIRECT_JUMP) &&
           (sp.kind == VALUE_UNKNOWN || (sp.base != abi->sp && sp.base != abi->fp));
}

/* True if it reaches the goal. A call that is followed by another function does not return. */
static bool follow(struct path_search *search, struct code_path *path)
{
    struct code *code = search->code;
    while (!(path->after_call && code_starts_function(code, path->file_off)) &&
           is_new(search, path->file_off)) {
        struct instruction instruction;
        if (!code_decode(code, path->file_off, &instruction)) {
            search->is_partial = true;
            return false;
        }
        if (is_goal(search, path, &instruction))
            return true;
        if (!advance(search, path, &instruction))
            return false;
    }
    return false;
}

static enum path_outcome search_from(struct code *code, uint64_t from, bool after_call,
                                     uint64_t goal, struct code_path *path)
{
    struct code_path waiting[WAITING_PATHS];
    struct path_search search = {code, goal, .waiting = waiting};
    *path = (struct code_path){from, .may_realign = goal != ANY_RETURN && goal != ANY_STACK_SWITCH};
    for (unsigned number = 0; number < ABI_REGISTERS; number++)
        path->registers[number] = (struct path_value){VALUE_SUM, (uint8_t)number};
    if (after_call)
        step_over_call(code->abi, path);
    while (!follow(&search, path)) {
        if (search.first == search.end)
            return search.is_partial ? PATH_UNKNOWN : PATH_NONE;
        *path = waiting[search.first++ % WAITING_PATHS];
    }
    return PATH_FOUND;
}

enum path_outcome path_to(struct code *code, uint64_t from, uint64_t goal, struct code_path *path)
{
    return search_from(code, from, false, goal, path);
}

enum path_outcome path_to_return(struct code *code, uint64_t from, bool after_call,
                                 struct code_path *path)
{
    return search_from(code, from, after_call, ANY_RETURN, path);
}

enum path_outcome path_to_stack_switch(struct code *code, uint64_t from, bool after_call,
                                       struct code_path *path)
{
    return search_from(code, from, after_call, ANY_STACK_SWITCH, path);
}
