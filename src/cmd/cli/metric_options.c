#include "cmd/cli/metric_options.h"

int metric_options_handle(struct metric_options *options, struct tables *tables,
                          const struct cli_option *option, const char *text,
                          struct tally_error *err)
{
    int id = option->id;
    options->topdown |= id == OPT_TOPDOWN || id == OPT_TOPDOWN_LEVEL;
    options->no_group |= id == OPT_METRIC_NO_GROUP;
    options->no_threshold |= id == OPT_METRIC_NO_THRESHOLD;
    if (id == OPT_TOPDOWN_LEVEL)
        return cli_number(option, text, 0, 2, &options->topdown_level, err);
    string_vec *list = NULL;
    if (id == 'M' || id == OPT_METRIC)
        list = id == 'M' ? &options->names : &options->definitions;
    else if (id == OPT_EVENTS_DIR)
        list = &tables->paths;
    return list && vec_push(list, text) < 0 ? error_oom(err) : 0;
}
