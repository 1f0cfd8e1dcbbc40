#include "cli/reading.h"

#include <sys/stat.h>

#include "base/text.h"
#include "render/sink.h"

void reading_init(struct reading *reading)
{
    *reading = (struct reading){.replay.progress = true};
}

void reading_fini(struct reading *reading)
{
    filter_fini(&reading->replay.filter);
}

int reading_take_path(const struct cli_option *option, const char *text, const char **path,
                      struct tally_error *err)
{
    *path = text;
    return access(text, R_OK) == 0 ? 0
                                   : error_set(err, errno, "cannot read --%s %.200s: %s",
                                               option->name, text, strerror(errno));
}

int reading_handle(struct reading *reading, const struct cli_option *option, const char *text,
                   struct tally_error *err)
{
    static const struct {
        char name[8];
        enum filter_kind kind;
    } filters[] = {{"time", FILTER_TIME},      {"pid", FILTER_PIDS}, {"tid", FILTER_TIDS},
                   {"comms", FILTER_COMMS},    {"cpu", FILTER_CPUS}, {"dsos", FILTER_FILES},
                   {"symbols", FILTER_SYMBOLS}};
    struct name_options *names = &reading->replay.names;
    /* By name, since a command may have the same letter for something else. */
    array_each(filter, filters)
        if (streq(option->name, filter->name))
            return filter_add(&reading->replay.filter, filter->kind, text, err);
    if (streq(option->name, "input"))
        reading->replay.input = text;
    if (streq(option->name, "output"))
        reading->output = streq(text, "-") ? NULL : text;
    if (streq(option->name, "event"))
        reading->event = text;
    if (streq(option->name, "vmlinux"))
        return reading_take_path(option, text, &names->vmlinux, err);
    switch (option->id) {
    case OPT_SYMFS:
        return reading_take_path(option, text, &names->symfs, err);
    case OPT_KALLSYMS:
        return reading_take_path(option, text, &names->kallsyms, err);
    case OPT_BUILDID_DIR:
        return reading_take_path(option, text, &names->buildid_dir, err);
    case OPT_INLINE:
        reading->keep |= KEEP_INLINED;
        return 0;
    case OPT_NO_INLINE:
        reading->keep &= ~(unsigned)KEEP_INLINED;
        return 0;
    case OPT_FULL_NAMES:
        reading->keep |= KEEP_PARAMETERS;
        return 0;
    case OPT_NO_DEMANGLE:
        reading->keep |= KEEP_MANGLED;
        return 0;
    case OPT_DEMANGLE:
        reading->keep &= ~(unsigned)KEEP_MANGLED;
        return 0;
    default:
        return 0;
    }
}

void reading_finish(struct reading *reading)
{
    struct stat input;
    if (!reading->replay.input)
        reading->replay.input = access("perf.data", F_OK) != 0 &&
                                        fstat(STDIN_FILENO, &input) == 0 && S_ISFIFO(input.st_mode)
                                    ? "-"
                                    : "perf.data";
}

/* Whether the path leads to none of the files before it. */
static bool is_new_file(const char *path, struct map *seen)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return true;
    uint64_t key = hash_word(status.st_dev) + status.st_ino;
    if (map_get(seen, key) == MAP_NONE) {
        map_put(seen, key, 0);
        return true;
    }
    say("tally: warning: %s is given twice, and counts once", path);
    return false;
}

static int load_one(struct reading *reading, const char *path, unsigned keep,
                    struct profile *profile, struct tally_error *err)
{
    reading->replay.input = path;
    TRY(profile_read(profile, &reading->replay, keep, err));
    if (profile->damage)
        say("tally: warning: %s", profile->damage);
    return 0;
}

int reading_load(struct reading *reading, const string_vec *inputs, unsigned keep,
                 struct profile *profile, struct tally_error *err)
{
    reading_finish(reading);
    if (!inputs || !inputs->len)
        return load_one(reading, reading->replay.input, keep, profile, err);
    GUARD(map_fini) struct map seen = {0};
    vec_each(input, inputs) {
        GUARD(profile_fini) struct profile other = {0};
        bool is_first = input == inputs->items;
        if (!is_new_file(*input, &seen))
            continue;
        TRY(load_one(reading, *input, keep, is_first ? profile : &other, err));
        if (!is_first)
            TRY(profile_absorb(profile, &other, err));
    }
    profile_order_moments(profile);
    return 0;
}

int reading_choose_event(const struct profile *profile, const char *name, uint32_t *event,
                         struct tally_error *err)
{
    *event = profile_next_event(profile, 0);
    if (!name) {
        *event = *event < profile->events.len ? *event : 0;
        return 0;
    }
    GUARD(buf_fini) struct buf known = {0};
    size_t count = profile_is_wall(profile) ? 1 : profile->events.len;
    /* The whole name, and failing that the name without its modifiers. */
    for (size_t i = 0; i < 2 * count; i++) {
        *event = (uint32_t)(i < count ? i : i - count);
        const char *rest = text_after(profile_event_name(profile, *event), name);
        if (rest && *rest == (i < count ? '\0' : ':'))
            return 0;
        if (i < count)
            buf_join(&known, ", ", profile_event_name(profile, *event));
    }
    error_write(err, ENOENT, "%.200s has no event '%.100s'", profile->input, name);
    error_hint(err, "it has %s", known.len ? buf_text(&known) : "none");
    return -ENOENT;
}
