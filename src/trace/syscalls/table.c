#include "trace/syscalls/table.h"

#include <fnmatch.h>
#include <stdio.h>

#include "base/text.h"
#include "sys/file.h"
#include "sys/tracefs.h"

/* Whether the name matches one of the globs, which spaces separate. */
static bool is_like(const char *name, const char *globs)
{
    for (size_t len; *globs; globs += len + (globs[len] == ' ')) {
        char glob[32];
        len = strcspn(globs, " ");
        snprintf(glob, sizeof glob, "%.*s", (int)len, globs);
        if (fnmatch(glob, name, 0) == 0)
            return true;
    }
    return false;
}

/* What no format says about a call. */
static uint8_t traits_of(const char *name)
{
    bool moves = is_like(name, "read readv pread* write writev pwrite* sendto sendmsg sendfile "
                               "recvfrom recvmsg splice copy_file_range getdents*");
    return (after_prefix(name, "execve") ? CALL_IS_EXEC : 0) |
           (is_like(name, "exit exit_group") ? CALL_NEVER_RETURNS : 0) |
           (streq(name, "rt_sigreturn") ? CALL_NEVER_FAILS : 0) |
           (is_like(name, "bind connect") ? CALL_NAMES_SOCKET : 0) | (moves ? CALL_MOVES_BYTES : 0);
}

void syscall_table_init(struct syscall_table *table)
{
    *table = (struct syscall_table){
        .unnamed.shape = {CALL_IS_WANTED, NO_ARGUMENT, {NO_ARGUMENT, NO_ARGUMENT}}};
    array_each(type, table->types)
        *type = table->unnamed;
    for (const struct numbered_name *call = header_syscalls; call->name; call++) {
        if (call->number >= SYSCALL_NUMBERS)
            continue;
        table->types[call->number].name = call->name;
        table->types[call->number].shape.traits |= traits_of(call->name);
    }
}

void syscall_table_fini(struct syscall_table *table)
{
    tracepoints_fini(&table->formats);
}

static void set_wanted(struct syscall_type *type, bool is_wanted)
{
    type->shape.traits = (type->shape.traits & ~CALL_IS_WANTED) | (is_wanted ? CALL_IS_WANTED : 0);
}

static int select_matches(struct syscall_table *table, const char *glob, bool is_wanted,
                          struct tally_error *err)
{
    bool has_match = false;
    array_each(type, table->types) {
        if (type->name && fnmatch(glob, type->name, 0) == 0) {
            set_wanted(type, is_wanted);
            has_match = true;
        }
    }
    if (has_match)
        return 0;
    struct nearest nearest = {glob};
    for (const struct numbered_name *call = header_syscalls; call->name; call++)
        nearest_offer(&nearest, call->name);
    int rc = error_set(err, EINVAL, "no system call is named '%.100s'", glob);
    if (*nearest.best)
        error_hint(err, "did you mean '%s'?", nearest.best);
    return rc;
}

int syscall_table_select(struct syscall_table *table, const char *list, bool is_first,
                         struct tally_error *err)
{
    bool is_negated = *list == '!';
    if (is_first) {
        set_wanted(&table->unnamed, is_negated);
        array_each(type, table->types)
            set_wanted(type, is_negated);
    }
    for (list += is_negated;; list++) {
        size_t len = strcspn(list, ",");
        const char *glob = arena_trimmed(&table->formats.arena, list, len);
        if (table->formats.arena.failed)
            return error_oom(err);
        TRY(select_matches(table, glob + (is_negated && *glob == '!'), !is_negated, err));
        if (!*(list += len))
            return 0;
    }
}

static enum argument_kind kind_of(const struct tracepoint_field *field)
{
    const char *name = field->name;
    const char *type = after_prefix(field->type, "const ") ?: field->type;
    if (streq(type, "char *")) {
        bool is_text =
            type != field->type ? !is_like(name, "*buf* *msg*") : is_like(name, "*_name");
        return is_text ? ARGUMENT_STRING : ARGUMENT_ADDRESS;
    }
    if (strchr(type, '*') || is_like(name, "*addr start brk *sp tls arg arg?"))
        return ARGUMENT_ADDRESS;
    if (is_like(name, "*fd fd_* fdin fdout fildes") && !streq(name, "max_fd"))
        return ARGUMENT_FD;
    if (streq(type, "umode_t"))
        return ARGUMENT_MODE;
    if (is_like(name, "*flag *flags prot *mask cmd options op"))
        return ARGUMENT_FLAGS;
    if (is_like(type, "int pid_t clockid_t key_t timer_t mqd_t key_serial_t *s32"))
        return ARGUMENT_INT;
    return is_like(type, "unsigned unsigned?int *u32 ?id_t") ? ARGUMENT_UNSIGNED : ARGUMENT_LONG;
}

/* The target of a symbolic link is only text. */
static bool is_path(const struct syscall_type *type, unsigned index)
{
    const char *name = type->arguments[index].name;
    return type->arguments[index].kind == ARGUMENT_STRING &&
           is_like(name, "*path* filename oldname newname dir_name special*") &&
           !(after_prefix(type->name, "symlink") && index == 0);
}

static void find_shape(struct syscall_type *type)
{
    struct syscall_shape *shape = &type->shape;
    for (unsigned i = 0; i < type->argument_count && !(shape->traits & CALL_HAS_PATH); i++) {
        if (!is_path(type, i))
            continue;
        bool has_directory =
            i && type->arguments[i - 1].kind == ARGUMENT_FD && !after_prefix(type->name, "inotify");
        shape->traits |= CALL_HAS_PATH;
        shape->strings[0] = (uint8_t)i;
        shape->file = has_directory ? (uint8_t)(i - 1) : IN_WORKING_DIRECTORY;
    }
    for (unsigned i = 0; i < type->argument_count; i++) {
        enum argument_kind kind = type->arguments[i].kind;
        uint8_t *slot = &shape->strings[shape->strings[0] != NO_ARGUMENT];
        if (kind == ARGUMENT_FD && shape->file == NO_ARGUMENT)
            shape->file = (uint8_t)i;
        else if (kind == ARGUMENT_STRING && i != shape->strings[0] && *slot == NO_ARGUMENT)
            *slot = (uint8_t)i;
    }
}

int syscall_table_take_format(struct syscall_table *table, uint32_t number, const char *format)
{
    struct syscall_type *type = &table->types[number];
    TRY(tracepoints_add(&table->formats, "syscalls", format));
    bool is_argument = false;
    vec_each(field, &vec_last(&table->formats.formats)->fields) {
        if (is_argument && field->storage == TRACEPOINT_INLINE &&
            type->argument_count < SYSCALL_ARGUMENTS) {
            type->arguments[type->argument_count].name = field->name;
            type->arguments[type->argument_count++].kind = kind_of(field);
        }
        is_argument |= streq(field->name, "__syscall_nr");
    }
    type->is_described = is_argument;
    find_shape(type);
    return table->formats.arena.failed ? -ENOMEM : 0;
}

/* A format has the name of the kernel's function: newfstat for fstat, umount for umount2. */
static int read_format(int folder, const char *name, struct buf *text)
{
    static const struct {
        const char *prefix, *suffix;
        int dropped;
    } spellings[] = {{"", ""}, {"new", ""}, {"", "64"}, {"", "_64"}, {"", "", 1}};
    int len = (int)strlen(name);
    int rc = -ENOENT;
    array_each(spelling, spellings) {
        struct path path;
        if (rc != -ENOENT || (spelling->dropped && !streq(name, "umount2")))
            break;
        buf_clear(text);
        rc = file_read_all(folder,
                           path_printf(&path, "sys_enter_%s%.*s%s/format", spelling->prefix,
                                       len - spelling->dropped, name, spelling->suffix),
                           text);
    }
    return rc;
}

int syscall_table_describe(struct syscall_table *table, struct tally_error *err)
{
    GUARD(fd_close) int root = tracefs_open(err);
    TRY(root);
    GUARD(fd_close) int folder = openat(root, "events/syscalls", O_PATH | O_CLOEXEC);
    if (folder < 0)
        return errno == ENOENT ? 0 : tracefs_refusal(errno, "events/syscalls", err);
    GUARD(buf_fini) struct buf text = {0};
    int count = 0;
    for (uint32_t i = 0; i < SYSCALL_NUMBERS; i++) {
        const struct syscall_type *type = &table->types[i];
        if (!type->name || !(type->shape.traits & CALL_IS_WANTED))
            continue;
        int rc = read_format(folder, type->name, &text);
        if (rc == -ENOENT)
            continue;
        if (rc < 0)
            return error_if_shortage(err, rc) ?: tracefs_refusal(-rc, "events/syscalls", err);
        const char *format = arena_strdup(&table->formats.arena, buf_text(&text));
        if (text.failed || syscall_table_take_format(table, i, format) < 0)
            return error_oom(err);
        count++;
    }
    return count;
}

void syscall_put_name(const struct syscall_table *table, uint32_t number, struct buf *out)
{
    const char *name = syscall_type_of(table, number)->name;
    if (name)
        buf_puts(out, name);
    else if (number % SYSCALL_COMPAT == SYSCALL_INVALID)
        buf_puts(out, "syscall_invalid");
    else
        buf_printf(out, "syscall%s_%u", number >= SYSCALL_COMPAT ? "32" : "",
                   number % SYSCALL_COMPAT);
}

void syscall_put_error(unsigned error, struct buf *out)
{
    /* A tracer sees these when a signal interrupts a call. No exported header has them. */
    static const struct numbered_name restarts[] = {{512, "ERESTARTSYS"},
                                                    {513, "ERESTARTNOINTR"},
                                                    {514, "ERESTARTNOHAND"},
                                                    {516, "ERESTART_RESTARTBLOCK"},
                                                    {0}};
    const struct numbered_name *known = error >= restarts->number ? restarts : header_errors;
    while (known->name && known->number != error)
        known++;
    if (known->name)
        buf_puts(out, known->name);
    else
        buf_printf(out, "E%u", error);
}
