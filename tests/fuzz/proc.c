/* The files of /proc that the pause sampler reads. A process chooses its own name and paths in
 * them. */
#include "base/bounds.h"
#include "fuzz.h"
#include "trace/sources/pause/mappings.h"
#include "trace/sources/pause/procfs.h"

static int count_code(void *count, const struct sideband *change)
{
    CHECK(!change->is_data && change->size && strlen(change->file.path) <= LIMIT_MAPPED_PATH);
    ++*(size_t *)count;
    return 0;
}

static size_t update(struct known_mappings *mappings, struct cursor input)
{
    GUARD(buf_fini) struct buf text = {0};
    buf_add(&text, input.at, input.left);
    buf_putc(&text, '\n');
    size_t count = 0;
    CHECK(!text.failed && mappings_update(mappings, 1, text.data, count_code, &count) == 0);
    return count;
}

static bool read_maps(struct cursor input)
{
    GUARD(mappings_fini) struct known_mappings mappings = {0};
    size_t count = update(&mappings, input);
    CHECK(update(&mappings, input) == 0);
    vec_each(region, &mappings.regions) {
        CHECK(mappings_find(&mappings, region->start) == region);
        CHECK(mappings_find(&mappings, region->end - 1) == region);
        CHECK(mappings_stack_size(&mappings, region->start) <=
              min_u64(region->end - region->start, LIMIT_LIVE_STACK));
    }
    return count;
}

static bool run(struct cursor input, unsigned way)
{
    struct task_state state;
    struct task_progress progress;
    struct task_status status;
    struct task_call call;
    bool has_state = task_state_parse(input.at, &state);
    CHECK(!has_state || strnlen(state.comm, COMM_SIZE) < COMM_SIZE);
    bool has_status = task_status_parse(input.at, &status);
    CHECK(!task_is_signalled(&status) || status.pending);
    return has_state + has_status + task_progress_parse(input.at, &progress) +
           task_call_parse(input.at, &call) + read_maps(input);
}

const struct fuzz_target proc_target = {"proc", run, 1};
