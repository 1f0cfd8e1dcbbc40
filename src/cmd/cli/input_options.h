/* The options of every command that reads a recording. */
#pragma once

#include <sys/stat.h>

#include "cmd/cli/cli.h"
#include "model/profile/profile.h"

enum {
    OPT_SYMFS = CLI_LONG_ONLY + 200,
    OPT_KALLSYMS,
    OPT_VMLINUX,
    OPT_BUILDID_DIR,
    OPT_INLINE,
    OPT_NO_INLINE,
    OPT_FULL_NAMES,
    OPT_DEMANGLE,
    OPT_NO_DEMANGLE,
    OPT_FOLD_KERNEL,
    OPT_SHOW_PLUMBING,
    OPT_FILTERS, /* plus an enum filter_kind */
};

/* Rows for a command's table of options. */
// clang-format off
#define INPUT_OPTION {'i', "input", "FILE", "by default perf.data; - is stdin"}
#define OUTPUT_OPTION {'o', "output", "FILE", "write to FILE, not to stdout"}
#define FOLD_KERNEL_OPTION \
    {OPT_FOLD_KERNEL, "fold-kernel", NULL, "one frame for the kernel, such as [kernel: read]"}
#define PLUMBING_OPTION \
    {OPT_SHOW_PLUMBING, "show-plumbing", NULL, "keep the frames of interpreters and VMs"}

#define NAME_OPTIONS \
    {.help = "Names"}, \
    {OPT_INLINE, "inline", NULL, "show inlined functions too"}, \
    {OPT_NO_INLINE, "no-inline"}, \
    {OPT_FULL_NAMES, "full-names", NULL, "keep parameters and template arguments"}, \
    {OPT_NO_DEMANGLE, "no-demangle", NULL, "names as the linker has them"}, \
    {OPT_DEMANGLE, "demangle"}, \
    {OPT_SYMFS, "symfs", "DIR", "look for binaries below DIR"}, \
    {OPT_KALLSYMS, "kallsyms", "FILE", "the recorded kernel's /proc/kallsyms"}, \
    {'k', "vmlinux", "FILE", "the recorded kernel's image"}, \
    {OPT_BUILDID_DIR, "buildid-dir", "DIR", "perf's cache of binaries; by default ~/.debug"}, \
    {'f', "force"}, \
    {'v', "verbose"}

#define FILTER_OPTIONS FILTER_OPTIONS_WITH('c', 'C')
#define FILTER_OPTIONS_WITH(comms, cpu) \
    {.help = "Only these samples"}, \
    {OPT_FILTERS + FILTER_TIME, "time", "RANGE", "START,END in seconds, +1,+2 or 10%-20%"}, \
    {OPT_FILTERS + FILTER_PIDS, "pid", "PID,...", "of these processes"}, \
    {OPT_FILTERS + FILTER_TIDS, "tid", "TID,...", "of these threads"}, \
    {comms, "comms", "NAME,...", "of threads with these names"}, \
    {cpu, "cpu", "LIST", "on these CPUs, such as 0,2-3"}, \
    {'d', "dsos", "FILE,...", "running in these binaries"}, \
    {'S', "symbols", "NAME,...", "running in these functions"}
// clang-format on

struct input_options {
    struct replay_options replay;
    unsigned keep;      /* the KEEP_ flags that the options above ask for */
    const char *output; /* NULL for stdout */
    const char *event;  /* NULL unless one is named */
};

void input_init(struct input_options *input);
void input_fini(struct input_options *input);
/* Handles the options above, -i, -o and -e, and ignores any other. */
int input_handle(struct input_options *input, const struct cli_option *option, const char *text,
                 struct tally_error *err);
/* Sets *path to an option's argument, which must be readable. */
int input_take_path(const struct cli_option *option, const char *text, const char **path,
                    struct tally_error *err);
/* Sets *separator to the argument of --field-separator. */
int input_take_separator(const char *text, const char **separator, struct tally_error *err);
/* For a command that takes only options: fails unless `word` is NULL. */
int input_refuse_word(const char *command, const char *word, struct tally_error *err);
/*
 * Without -i, chooses perf.data; or stdin, if that is a pipe and there is no such file. Under the
 * name perf a pipe comes first.
 */
void input_finish(struct input_options *input);
/*
 * Merges the recordings into one profile, and warns of truncated ones. If there are none, it reads
 * the one of -i.
 */
int input_load(struct input_options *input, const string_vec *inputs, unsigned keep,
               struct profile *profile, struct tally_error *err);
typedef int replay_printer(struct replay *replay, const void *context, struct buf *out,
                           struct tally_error *err);
/* Opens the recording of -i, and writes out what `print` makes of it. Warns if it is truncated. */
int input_print(struct input_options *input, replay_printer *print, const void *context,
                struct tally_error *err);
/* Finds the event with that name or, if it is NULL, the first that has samples. */
int input_choose_event(const struct profile *profile, const char *name, uint32_t *event,
                       struct tally_error *err);

/* The recordings that have been read. A zeroed struct is empty. */
struct seen_files {
    VEC(struct stat) files;
    struct interner index;
};

void seen_files_fini(struct seen_files *seen);
/* Warns and returns 1 if the path leads to a file that was seen before; else 0, or an error. */
int input_is_repeated(struct seen_files *seen, const char *path, struct tally_error *err);
