#include "cmd/cli/sampling_options.h"

#include "base/bounds.h"
#include "base/text.h"
#include "lib/ring/ring.h"

const struct cli_choice sampler_choices[] = {
    {"auto", SAMPLER_AUTO},
    {"perf", SAMPLER_PERF},
    {"bpf", SAMPLER_BPF},
    {"pause", SAMPLER_PAUSE},
    {0},
};

enum {
    PERFS_FREQUENCY = 4000
};

void sampling_init(struct setup *setup, char **argv)
{
    setup_init(setup);
    setup->command_line = argv - 1;
    if (!cli_runs_as_perf())
        return;
    setup->default_frequency = PERFS_FREQUENCY;
    setup->stacks = STACKS_NONE;
}

static int set_call_graph(struct setup *setup, const struct cli_option *option, const char *text,
                          struct tally_error *err)
{
    const char *size = after_prefix(text, "dwarf,");
    const char *depth = after_prefix(text, "fp,");
    uint64_t bytes = 0;
    setup->max_stack = 0;
    setup->stacks_chosen = true;
    if (depth)
        TRY(cli_number(option, depth, 1, LIMIT_FRAMES, &setup->max_stack, err));
    if (size)
        TRY(cli_number(option, size, 512, UINT16_MAX + 1, &bytes, err));
    setup->stack_bytes = bytes;
    if (size || streq(text, "dwarf"))
        setup->stacks = STACKS_UNWOUND;
    else if (depth || streq(text, "fp"))
        setup->stacks = STACKS_BY_FRAME_POINTER;
    else if (streq(text, "lbr"))
        setup->stacks = STACKS_BY_BRANCHES;
    else if (streq(text, "none") || streq(text, "no"))
        setup->stacks = STACKS_NONE;
    else
        return error_set(err, EINVAL,
                         "--call-graph is dwarf[,BYTES], fp[,FRAMES], lbr or none, not '%.100s'",
                         text);
    return 0;
}

void sampling_keep_stacks(struct setup *setup)
{
    if (!setup->stacks_chosen)
        setup->stacks = STACKS_UNWOUND;
}

static int set_pages(struct setup *setup, const char *text, struct tally_error *err)
{
    text += strspn(text, " ");
    uint64_t count = 0;
    uint64_t each = text_to_u64(text, &count) ? ring_page_size() : cli_size(text, &count);
    if (!each || !count || count > LIMIT_RING / each)
        return error_set(
            err, EINVAL,
            "-m takes a number of pages, or a size such as 512K, up to 1024M, not '%.100s'", text);
    /* As perf does, round up to a power of two. */
    for (setup->pages = 1; setup->pages * ring_page_size() < count * each;)
        setup->pages *= 2;
    return 0;
}

int sampling_handle(struct setup *setup, const struct cli_option *option, const char *text,
                    struct tally_error *err)
{
    switch (option->id) {
    case 'F':
        setup->frequency = UINT64_MAX;
        return text_is_word(text, "max")
                   ? 0
                   : cli_number(option, text, 1, UINT32_MAX, &setup->frequency, err);
    case 'c':
        return cli_number(option, text, 1, INT64_MAX, &setup->period, err);
    case 'm':
        return set_pages(setup, text, err);
    case OPT_CALL_GRAPH:
        return set_call_graph(setup, option, text, err);
    case OPT_WALL:
        setup->wall = true;
        sampling_keep_stacks(setup);
        return 0;
    case OPT_SAMPLER:
        return cli_choose(option, text, &setup->sampler, err);
    case 'g':
        if (cli_runs_as_perf() && setup->stacks == STACKS_NONE)
            setup->stacks = STACKS_BY_FRAME_POINTER;
        return 0;
    case 'u':
        setup->selection.user = text;
        return 0;
    case 't':
        setup->selection.no_inherit |= cli_runs_as_perf();
        return selection_options_handle(&setup->selection, option, text, err);
    default:
        return selection_options_handle(&setup->selection, option, text, err);
    }
}
