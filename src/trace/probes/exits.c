#include "trace/probes/exits.h"

#include "base/bounds.h"
#include "stacks/native/code.h"
#include "stacks/native/function_end.h"

struct placed {
    uint64_t at;
    struct instruction is;
};

struct sweep {
    struct image *image;
    struct code code;
    uint64_t spent;
    uint64_t start, entry;
    VEC(struct placed) body; /* of the function that was decoded last */
    VEC(uint64_t) functions; /* the starts of those that a call can reach by jumps */
    found_site_vec *sites;
};

static void sweep_fini(struct sweep *sweep)
{
    vec_fini(&sweep->body);
    vec_fini(&sweep->functions);
}

static bool is_direct_jump(const struct placed *placed)
{
    return placed->is.flow == FLOW_JUMP || placed->is.flow == FLOW_BRANCH;
}

static uint64_t target_of(const struct placed *placed)
{
    return placed->at + (uint64_t)placed->is.distance;
}

/*
 * Whether a probe could land on data. An address that the function takes of its own bytes is where
 * data may begin, unless a call returns there or an indirect jump could use it.
 */
static bool holds_data(const struct sweep *sweep, const struct symbol *symbol)
{
    uint64_t data = UINT64_MAX;
    vec_each(placed, &sweep->body) {
        if (placed->is.flow == FLOW_INDIRECT_JUMP)
            return false;
        uint64_t target = target_of(placed);
        if (!placed->is.names_address || target <= symbol->start ||
            target - symbol->start >= symbol_size(symbol))
            continue;
        const struct placed *before =
            &sweep->body.items[vec_count_up_to(&sweep->body, at, target - 1) - 1];
        if (before->is.flow != FLOW_CALL || before->at + before->is.size != target)
            data = min_u64(data, target);
    }
    vec_each(placed, &sweep->body)
        if (placed->at + placed->is.size > data && placed->is.flow != FLOW_NEXT &&
            placed->is.flow != FLOW_TRAP)
            return true;
    return false;
}

static int decode_body(struct sweep *sweep, const struct symbol *symbol)
{
    uint64_t size = symbol_size(symbol);
    sweep->body.len = 0;
    for (struct placed next = {symbol->start}; next.at - symbol->start < size;
         next.at += next.is.size) {
        if (!sweep->code.abi->decode(code_bytes(&sweep->code, next.at), &next.is))
            return -ENOEXEC;
        TRY(vec_push(&sweep->body, next));
    }
    vec_each(placed, &sweep->body) {
        uint64_t target = target_of(placed);
        if (!is_direct_jump(placed) || target - symbol->start >= size)
            continue;
        /* glibc jumps over the one byte of a lock prefix. */
        const struct placed *hit =
            &sweep->body.items[vec_count_up_to(&sweep->body, at, target) - 1];
        struct cursor bytes = code_bytes(&sweep->code, hit->at);
        if (hit->at != target && (hit->at + 1 != target || (cursor_u32(&bytes) & 0xff) != 0xf0))
            return -ENOEXEC;
    }
    return holds_data(sweep, symbol) ? -ENOEXEC : 0;
}

static bool is_stub(const struct symbol *symbol)
{
    return symbol->name && strstr(symbol->name, "@plt");
}

/* Returns 1 if the returns of the function at the target will be probed. */
static int follow(struct sweep *sweep, uint64_t target)
{
    const struct symbol *symbol = function_at(sweep->image, target);
    if (!symbol || is_stub(symbol))
        return 0;
    vec_each(start, &sweep->functions)
        if (*start == symbol->start)
            return 1;
    if (sweep->functions.len == LIMIT_TAIL_CALLS)
        return 0;
    GUARD(sweep_fini) struct sweep trial = {sweep->image, sweep->code};
    int rc = decode_body(&trial, symbol);
    if (rc < 0)
        return rc == -ENOEXEC ? 0 : rc;
    return vec_push(&sweep->functions, symbol->start) ?: 1;
}

/* Negative if it makes a frame, and positive if it gives one up. */
static int stack_change(const struct abi *abi, const struct instruction *instruction)
{
    int change = 0;
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        const struct register_effect *effect = &instruction->effects[i];
        if (effect->number == abi->sp && effect->kind != EFFECT_STORE)
            change = effect->base == abi->sp && effect->offset < 0 ? -1 : 1;
    }
    return change;
}

static int add_exits(struct sweep *sweep)
{
    bool has_frame = false;
    bool has_popped = false;
    vec_each(placed, &sweep->body) {
        enum instruction_flow flow = placed->is.flow;
        unsigned roles = flow == FLOW_RETURN ? SITE_RETURNS : 0;
        /* With the frame in place it is a switch, which may be far too hot for a probe. */
        bool is_switch = (has_frame && !has_popped) || placed->is.resists_probe; /* notrack */
        if (flow == FLOW_LINKED_JUMP || (flow == FLOW_INDIRECT_JUMP && !is_switch))
            roles = SITE_LEAVES;
        if (is_direct_jump(placed)) {
            uint64_t target = target_of(placed);
            int is_followed = follow(sweep, target);
            TRY(is_followed);
            bool repeats = target >= sweep->start && target <= sweep->entry;
            roles = repeats ? SITE_REPEATS : is_followed ? 0 : SITE_LEAVES;
        }
        if (roles && placed->is.resists_probe)
            return -ENOEXEC;
        if (roles)
            TRY(vec_push(sweep->sites, (struct found_site){placed->at, roles}));
        int change = flow == FLOW_NEXT ? stack_change(sweep->code.abi, &placed->is) : 0;
        has_frame |= change < 0;
        has_popped =
            (flow == FLOW_NEXT || flow == FLOW_BRANCH) && (change ? change > 0 : has_popped);
    }
    return 0;
}

/* The kernel must single-step an endbr, but can often emulate the push after it. */
static uint64_t skip_endbr(struct code *code, uint64_t start)
{
    struct cursor bytes = code_bytes(code, start);
    bool has_endbr = !abi_has_link_register(code->abi) && cursor_u32(&bytes) == 0xfa1e0ff3;
    return start + (has_endbr ? sizeof(uint32_t) : 0);
}

/*
 * The first instruction that takes a probe, if all before it run straight on and leave the stack
 * alone. On arm64 a probe after an exclusive load would make the store fail for ever.
 */
static int find_entry(struct sweep *sweep)
{
    const struct abi *abi = sweep->code.abi;
    struct instruction next;
    sweep->entry = skip_endbr(&sweep->code, sweep->start);
    for (; abi->decode(code_bytes(&sweep->code, sweep->entry), &next); sweep->entry += next.size) {
        if (!next.resists_probe)
            return 0;
        if (next.flow != FLOW_NEXT || stack_change(abi, &next) || abi_has_link_register(abi))
            break;
    }
    return -ENOEXEC;
}

int function_sites(struct image *image, uint64_t start, found_site_vec *sites)
{
    GUARD(sweep_fini) struct sweep sweep = {image, .start = start, .sites = sites};
    code_init(&sweep.code, image, &sweep.spent);
    TRY(find_entry(&sweep));
    TRY(vec_push(sites, (struct found_site){sweep.entry, SITE_ENTERS}));
    TRY(vec_push(&sweep.functions, start));
    for (size_t i = 0; i < sweep.functions.len; i++) {
        const struct symbol *symbol = function_at(image, sweep.functions.items[i]);
        TRY(symbol ? decode_body(&sweep, symbol) : -ENOEXEC);
        TRY(add_exits(&sweep));
    }
    return 0;
}

int caller_sites(struct image *image, const struct map *starts, found_site_vec *sites)
{
    GUARD(sweep_fini) struct sweep sweep = {image};
    code_init(&sweep.code, image, &sweep.spent);
    vec_each(symbol, &image->names.symbols) {
        int rc = symbol->size_is_guessed ? -ENOEXEC : decode_body(&sweep, symbol);
        if (rc == -ENOEXEC)
            continue;
        TRY(rc);
        vec_each(placed, &sweep.body)
            if (placed->is.flow == FLOW_CALL && placed != vec_last(&sweep.body) &&
                placed[1].is.flow != FLOW_TRAP && !placed[1].is.resists_probe &&
                map_get(starts, target_of(placed)) != MAP_NONE)
                TRY(vec_push(sites, (struct found_site){placed[1].at, SITE_RESUMES}));
    }
    return 0;
}
