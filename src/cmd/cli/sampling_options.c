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

static int set_call_graph(struct setup *setup, const struct cli_option *option, const char *text,
                          struct tally_error *err)
{
    const char *size = after_prefix(text, "dwarf,");
    uint64_t bytes = 0;
    if (size)
        TRY(cli_number(option, size, 512, UINT16_MAX + 1, &bytes, err));
    setup->stack_bytes = bytes;
    if (size || streq(text, "dwarf"))
        setup->stacks = STACKS_UNWOUND;
    else if (streq(text, "fp"))
        setup->stacks = STACKS_BY_FRAME_POINTER;
    else if (streq(text, "lbr"))
        setup->stacks = STACKS_BY_BRANCHES;
    else if (streq(text, "none") || streq(text, "no"))
        setup->stacks = STACKS_NONE;
    else
        return error_set(err, EINVAL,
                         "--call-graph is dwarf[,BYTES], fp, lbr or none, not '%.100s'", text);
    return 0;
}

static int set_pages(struct setup *setup, const char *text, struct tally_error *err)
{
    char *unit;
    uint64_t count = strtoull(text, &unit, 10);
    uint64_t each = !*unit                 ? ring_page_size()
                    : text_same(unit, "K") ? 1 << 10
                    : text_same(unit, "M") ? 1 << 20
                                           : 0;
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
        return streq(text, "max") ? 0
                                  : cli_number(option, text, 1, UINT32_MAX, &setup->frequency, err);
    case 'c':
        return cli_number(option, text, 1, INT64_MAX, &setup->period, err);
    case 'm':
        return set_pages(setup, text, err);
    case OPT_CALL_GRAPH:
        return set_call_graph(setup, option, text, err);
    case OPT_WALL:
        setup->wall = true;
        return 0;
    case OPT_SAMPLER:
        return cli_choose(option, text, &setup->sampler, err);
    case 'g':
        return 0;
    default:
        return selection_options_handle(&setup->selection, option, text, err);
    }
}
