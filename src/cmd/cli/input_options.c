#include "cmd/cli/input_options.h"

#include "base/text.h"
#include "io/sink.h"
#include "sys/file.h"

void input_init(struct input_options *input)
{
    *input = (struct input_options){.replay = {.progress = true, .as_perf = cli_runs_as_perf()}};
}

void input_fini(struct input_options *input)
{
    filter_fini(&input->replay.filter);
}

int input_take_path(const struct cli_option *option, const char *text, const char **path,
                    struct tally_error *err)
{
    *path = text;
    return access(text, R_OK) == 0 ? 0
                                   : error_set(err, errno, "cannot read --%s %.200s: %s",
                                               option->name, text, strerror(errno));
}

int input_take_separator(const char *text, const char **separator, struct tally_error *err)
{
    if (!*text || streq(text, "."))
        return error_set_hint(err, EINVAL, "give another separator, such as a comma",
                              "'%s' cannot separate fields", text);
    *separator = streq(text, "\\t") ? "\t" : text;
    return 0;
}

int input_refuse_word(const char *command, const char *word, struct tally_error *err)
{
    return !word ? 0
                 : error_set_hint(err, EINVAL, "name the recording with -i",
                                  "%s takes no argument, but was given '%.100s'", command, word);
}

int input_handle(struct input_options *input, const struct cli_option *option, const char *text,
                 struct tally_error *err)
{
    static const struct {
        const char *name;
        enum filter_kind kind;
    } filters[] = {{"time", FILTER_TIME},      {"pid", FILTER_PIDS}, {"tid", FILTER_TIDS},
                   {"comms", FILTER_COMMS},    {"cpu", FILTER_CPUS}, {"dsos", FILTER_FILES},
                   {"symbols", FILTER_SYMBOLS}};
    struct symbolizer_options *names = &input->replay.names;
    /* Match by name, since a command may use the same letter for something else. */
    array_each(filter, filters)
        if (streq(option->name, filter->name))
            return filter_add(&input->replay.filter, filter->kind, text, err);
    if (streq(option->name, "input"))
        input->replay.input = text;
    if (streq(option->name, "output"))
        input->output = streq(text, "-") ? NULL : text;
    if (streq(option->name, "event"))
        input->event = text;
    if (streq(option->name, "vmlinux"))
        return input_take_path(option, text, &names->vmlinux, err);
    switch (option->id) {
    case OPT_SYMFS:
        return input_take_path(option, text, &names->symfs, err);
    case OPT_KALLSYMS:
        return input_take_path(option, text, &names->kallsyms, err);
    case OPT_BUILDID_DIR:
        return input_take_path(option, text, &names->buildid_dir, err);
    case OPT_INLINE:
        input->keep |= KEEP_INLINED;
        return 0;
    case OPT_NO_INLINE:
        input->keep &= ~(unsigned)KEEP_INLINED;
        return 0;
    case OPT_FULL_NAMES:
        input->keep |= KEEP_PARAMETERS;
        return 0;
    case OPT_FOLD_KERNEL:
        input->keep |= KEEP_KERNEL_FOLDED;
        return 0;
    case OPT_SHOW_PLUMBING:
        input->replay.shows_plumbing = true;
        return 0;
    case OPT_NO_DEMANGLE:
        input->keep |= KEEP_MANGLED;
        return 0;
    case OPT_DEMANGLE:
        input->keep &= ~(unsigned)KEEP_MANGLED;
        return 0;
    default:
        return 0;
    }
}

void input_finish(struct input_options *input)
{
    if (input->replay.input)
        return;
    bool prefers_pipe =
        cli_runs_as_perf() || (access("perf.data", F_OK) != 0 && !error_is_shortage(errno));
    bool is_piped = prefers_pipe && fd_is_pipe(STDIN_FILENO);
    input->replay.input = is_piped ? "-" : "perf.data";
}

void seen_files_fini(struct seen_files *seen)
{
    vec_fini(&seen->files);
    interner_fini(&seen->index);
}

int input_is_repeated(struct seen_files *seen, const char *path, struct tally_error *err)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return error_is_shortage(errno) ? error_shortage(err, errno) : 0;
    uint64_t hash = hash_word(status.st_dev) + status.st_ino;
    if (interner_find(&seen->index, hash, i,
                      i < seen->files.len && file_is_same(&seen->files.items[i], &status)) !=
        INTERNER_NONE) {
        say("tally: warning: %s is given twice, and counts once", path);
        return 1;
    }
    if (vec_push(&seen->files, status) < 0 ||
        interner_add(&seen->index, hash, (uint32_t)seen->files.len - 1) < 0)
        return error_oom(err);
    return 0;
}

static int load_one(struct input_options *input, const char *path, unsigned keep,
                    struct profile *profile, struct tally_error *err)
{
    input->replay.input = path;
    TRY(profile_read(profile, &input->replay, keep, err));
    if (profile->damage)
        say("tally: warning: %s", profile->damage);
    return 0;
}

int input_load(struct input_options *input, const string_vec *inputs, unsigned keep,
               struct profile *profile, struct tally_error *err)
{
    input_finish(input);
    if (!inputs || !inputs->len)
        return load_one(input, input->replay.input, keep, profile, err);
    GUARD(seen_files_fini) struct seen_files seen = {0};
    vec_each(path, inputs) {
        GUARD(profile_fini) struct profile other = {0};
        bool is_first = path == inputs->items;
        int repeated = input_is_repeated(&seen, *path, err);
        TRY(repeated);
        if (repeated)
            continue;
        TRY(load_one(input, *path, keep, is_first ? profile : &other, err));
        if (!is_first)
            TRY(profile_merge(profile, &other, err));
    }
    profile_sort_by_time(profile);
    return 0;
}

int input_print(struct input_options *input, replay_printer *print, const void *context,
                struct tally_error *err)
{
    input_finish(input);
    GUARD(replay_close) struct replay replay = {0};
    GUARD(buf_fini) struct buf out = {0};
    TRY(replay_open(&replay, &input->replay, err));
    TRY(print(&replay, context, &out, err));
    TRY(replay_check(&replay, err));
    if (replay.damage)
        say("tally: warning: %s", replay.damage);
    return cli_write(input->output, &out, err);
}

int input_choose_event(const struct profile *profile, const char *name, uint32_t *event,
                       struct tally_error *err)
{
    *event = profile_next_event(profile, 0);
    if (!name) {
        *event = *event < profile->events.len ? *event : 0;
        return 0;
    }
    GUARD(buf_fini) struct buf known = {0};
    size_t count = profile_is_wall(profile) ? 1 : profile->events.len;
    /* Try the whole names first, and then the names without their modifiers. */
    for (size_t i = 0; i < 2 * count; i++) {
        *event = (uint32_t)(i < count ? i : i - count);
        const char *rest = text_after(profile_event_name(profile, *event), name);
        if (rest && *rest == (i < count ? '\0' : ':'))
            return 0;
        if (i < count)
            buf_join(&known, ", ", profile_event_name(profile, *event));
    }
    if (known.failed)
        return error_oom(err);
    error_write(err, ENOENT, "%.200s has no event '%.100s'", profile->input, name);
    error_hint(err, "it has %s", known.len ? buf_text(&known) : "none");
    return -ENOENT;
}
