/* Drops the frames of an interpreter or a virtual machine from among those of its program. */
#include "stacks/runtime/plumbing.h"
#include "trace/replay/internal.h"

enum {
    ROLE_CACHE_BITS = 14
};

/* What an address of user space is to each runtime. */
struct code_roles {
    uint64_t addr, version;
    const struct image *image;
    uint8_t runtime;               /* an enum runtime_id, for a runtime's own frame */
    uint8_t plumbing[RUNTIME_IDS]; /* each an enum plumbing */
    bool is_set, is_generated, is_startup;
};

/* The runtimes that have frames in one stack. */
struct stack_runtimes {
    bool present[RUNTIME_IDS];
    const struct image *hosts[RUNTIME_IDS]; /* the binary that executes the innermost of each */
    size_t innermost, outermost;            /* among the frames of them all */
};

int plumbing_begin(struct replay *replay)
{
    struct replay_state *state = replay->state;
    state->roles = state->roles ?: calloc(1 << ROLE_CACHE_BITS, sizeof *state->roles);
    return state->roles ? 0 : -ENOMEM;
}

static struct code_roles find_roles(struct replay *replay, const struct process *process,
                                    uint64_t addr)
{
    struct code_roles roles = {addr, process->version, .is_set = true};
    struct code_location location;
    int rc = symbolizer_peek(replay->symbolizer, process, addr, &location);
    error_keep_file_failure(&replay->state->failure, -rc);
    if (rc < 0 || !location.image)
        return roles;
    if (location.function) {
        roles.runtime = (uint8_t)location.function->runtime;
        return roles;
    }
    roles.image = location.image;
    roles.is_generated = location.image->kind == IMAGE_JIT;
    struct native_code code = {location.file, location.name ?: "", roles.is_generated};
    roles.is_startup = plumbing_may_start_thread(&code);
    for (enum runtime_id runtime = RUNTIME_NONE + 1; runtime < RUNTIME_IDS; runtime++)
        roles.plumbing[runtime] = (uint8_t)plumbing_of(runtime, &code);
    return roles;
}

/* The pointer lasts until the next call. */
static const struct code_roles *roles_of(struct replay *replay, const struct process *process,
                                         const struct stack_frame *frame)
{
    static const struct code_roles none;
    if (frame->kind == FRAME_KERNEL)
        return &none;
    uint64_t addr = frame_instruction(frame);
    struct code_roles *slot =
        &replay->state->roles[hash_word(addr + process->version) >> (64 - ROLE_CACHE_BITS)];
    if (!slot->is_set || slot->addr != addr || slot->version != process->version)
        *slot = find_roles(replay, process, addr);
    return slot;
}

/* False if there are none. */
static bool find_runtimes(struct replay *replay, const struct process *process,
                          const struct stack_frame *frames, size_t count,
                          struct stack_runtimes *found)
{
    *found = (struct stack_runtimes){.innermost = count};
    for (size_t i = 0; i < count; i++) {
        enum runtime_id runtime = is_runtime_address(frames[i].addr)
                                      ? roles_of(replay, process, &frames[i])->runtime
                                      : RUNTIME_NONE;
        if (runtime == RUNTIME_NONE)
            continue;
        found->present[runtime] = true;
        found->innermost = min_u64(found->innermost, i);
        found->outermost = i;
        if (!found->hosts[runtime] && i + 1 < count)
            found->hosts[runtime] = roles_of(replay, process, &frames[i + 1])->image;
    }
    return found->innermost < count;
}

static bool is_plumbing(const struct code_roles *roles, const struct stack_runtimes *runtimes,
                        size_t position)
{
    for (enum runtime_id runtime = RUNTIME_NONE + 1; runtime < RUNTIME_IDS; runtime++) {
        enum plumbing plumbing =
            runtimes->present[runtime] ? roles->plumbing[runtime] : NOT_PLUMBING;
        if (plumbing == PLUMBING_ALWAYS ||
            (plumbing == PLUMBING_UNLESS_LEAF && position > runtimes->innermost) ||
            (plumbing == PLUMBING_IN_HOST && roles->image == runtimes->hosts[runtime]))
            return true;
    }
    return false;
}

size_t plumbing_fold(struct replay *replay, const struct replayed_sample *sampled,
                     struct stack_frame *frames, size_t count)
{
    const struct process *process = sampled->thread->process;
    struct stack_runtimes runtimes;
    if (!find_runtimes(replay, process, frames, count, &runtimes))
        return count;
    /* A cut stack may end anywhere in the C library. */
    size_t end = count;
    while (sampled->quality != STACK_CUT && end - 1 > runtimes.outermost &&
           roles_of(replay, process, &frames[end - 1])->is_startup)
        end--;
    size_t kept = 0;
    bool runs_callee = false;
    for (size_t i = 0; i < end; i++) {
        bool is_runtime = is_runtime_address(frames[i].addr);
        const struct code_roles *roles = is_runtime ? NULL : roles_of(replay, process, &frames[i]);
        if (!roles || !((runs_callee && roles->is_generated) || is_plumbing(roles, &runtimes, i)))
            frames[kept++] = frames[i];
        runs_callee = is_runtime;
    }
    replay->has_folded |= kept < count;
    return kept;
}
