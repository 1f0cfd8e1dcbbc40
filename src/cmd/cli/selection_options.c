#include "cmd/cli/selection_options.h"

#include "base/bounds.h"
#include "base/text.h"
#include "target/launch/control.h"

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

static int add_ids(pid_vec *ids, const struct cli_option *option, const char *list,
                   struct tally_error *err)
{
    /* Spaces and newlines too, as pidof and pgrep print them. */
    static const char separators[] = ", \t\n";
    size_t before = ids->len;
    for (const char *at = list; *(at += strspn(at, separators));) {
        GUARD(buf_fini) struct buf word = {0};
        buf_add(&word, at, strcspn(at, separators));
        at += strcspn(at, separators);
        if (word.failed)
            return error_oom(err);
        uint64_t id;
        TRY(cli_number(option, buf_text(&word), 1, INT32_MAX, &id, err));
        if (vec_push(ids, (pid_t)id) < 0)
            return error_oom(err);
    }
    if (ids->len == before)
        return error_set(err, EINVAL, "--%s names no task", option->name);
    return 0;
}

static int add_event_option(struct selection *s, struct event_option option,
                            struct tally_error *err)
{
    return vec_push(&s->event_options, option) < 0 ? error_oom(err) : 0;
}

static int set_cpu_level(struct selection *s, enum cpu_level level, struct tally_error *err)
{
    if (s->breakdown.cpu && s->breakdown.cpu != level)
        return error_set_hint(
            err, EINVAL, "give one of them",
            "-A, --per-core, --per-die, --per-socket and --per-node cannot be combined");
    s->breakdown.cpu = level;
    return 0;
}

static int set_task_level(struct selection *s, enum task_level level, struct tally_error *err)
{
    if (s->breakdown.task && s->breakdown.task != level)
        return error_set_hint(err, EINVAL, "give one of them",
                              "--per-thread and --per-process cannot be combined");
    s->breakdown.task = level;
    return 0;
}

int selection_options_handle(struct selection *s, const struct cli_option *option, const char *text,
                             struct tally_error *err)
{
    int id = option->id;
    switch (id) {
    case 'e':
        return add_event_option(s, (struct event_option){EVENT_LIST, text}, err);
    case OPT_FILTER:
        return add_event_option(s, (struct event_option){EVENT_FILTER, text}, err);
    case 'G':
        s->has_cgroups = true;
        return add_event_option(s, (struct event_option){EVENT_CGROUPS, text}, err);
    case 'p':
    case 't':
        return add_ids(id == 'p' ? &s->pids : &s->tids, option, text, err);
    case OPT_TREE:
        s->tree = true;
        return 0;
    case 'd':
        s->detail++;
        return 0;
    case OPT_ALL_USER:
    case OPT_ALL_KERNEL:
        s->levels |= id == OPT_ALL_USER ? MOD_USER : MOD_KERNEL;
        return 0;
    case 'i':
        s->no_inherit = true;
        return 0;
    case 'a':
        s->all_cpus = true;
        return 0;
    case 'C':
        s->cpu_list = text;
        return 0;
    case OPT_EACH_CGROUP:
        s->each_cgroup = text;
        return 0;
    case OPT_NO_MERGE:
        s->no_merge = true;
        return 0;
    case 'A':
        return set_cpu_level(s, BY_CPU, err);
    case OPT_PER_CORE ... OPT_PER_NODE:
        return set_cpu_level(s, BY_CORE + id - OPT_PER_CORE, err);
    case OPT_PER_THREAD:
    case OPT_PER_PROCESS:
        return set_task_level(s, id == OPT_PER_THREAD ? BY_THREAD : BY_PROCESS, err);
    default:
        return metric_options_handle(&s->metric_options, &s->tables, option, text, err);
    }
}

int delay_option_parse(const struct cli_option *option, const char *text, int64_t *delay_ms,
                       struct tally_error *err)
{
    if (streq(text, "-1")) {
        *delay_ms = DELAY_UNTIL_ENABLED;
        return 0;
    }
    uint64_t ms;
    TRY(cli_number(option, text, 0, LIMIT_MILLISECONDS, &ms, err));
    *delay_ms = (int64_t)ms;
    return 0;
}
