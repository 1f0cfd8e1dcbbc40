#include "trace/syscalls/tracer.h"

#include <sys/stat.h>

#include "sys/file.h"
#include "trace/sources/bpf/copier.h"

#define FIRST_PID_NAMESPACE 0xeffffffcU

extern const struct embedded_bpf bpf_on_syscall;

static int cannot_set_up(int rc, struct tally_error *err)
{
    return error_set(err, -rc, "cannot set up the BPF program: %s", strerror(-rc));
}

static int connect_output(struct sample_feeder *feeder, int cpu, int fd)
{
    struct syscall_tracer *tracer = (struct syscall_tracer *)feeder;
    tracer->settings.has_cpu[cpu % TRACED_CPUS] = true;
    return loaded_bpf_set(&tracer->bpf, "tally_rings", &(uint32_t){(uint32_t)cpu}, &fd);
}

static int want(const struct syscall_tracer *tracer, pid_t id, uint32_t how)
{
    return loaded_bpf_set(&tracer->bpf, "tally_wanted", &id, &how);
}

static int set_target(struct syscall_tracer *tracer, const struct target *target, pid_t child)
{
    struct syscall_settings *settings = &tracer->settings;
    struct stat namespace;
    if (stat("/proc/self/ns/pid", &namespace) == 0)
        settings->pid_namespace =
            namespace.st_ino == FIRST_PID_NAMESPACE ? 0 : (uint32_t) namespace.st_ino;
    else if (errno != ENOENT)
        return -errno;
    settings->own_pid = (uint32_t)getpid();
    settings->every_task = target->kind == TARGET_CPUS;
    settings->inherits = target->inherit;
    settings->some_cpus = target->cpus != NULL;
    if (target->kind == TARGET_COMMAND)
        TRY(want(tracer, child, WANTS_FROM_EXEC));
    for (size_t i = 0; target_is_attached(target) && i < target->id_count; i++)
        TRY(want(tracer, target->ids[i],
                 target->kind == TARGET_THREADS ? WANTS_THREAD : WANTS_PROCESS));
    return loaded_bpf_set(&tracer->bpf, "tally_settings", &(uint32_t){0}, settings);
}

static int start(struct sample_feeder *feeder, const struct target *target, pid_t child,
                 struct tally_error *err)
{
    /* In this order, no call is seen to begin whose end could be missed. */
    static const char *const programs[] = {"tally_fork", "tally_exit", "tally_enter"};
    struct syscall_tracer *tracer = (struct syscall_tracer *)feeder;
    int rc = set_target(tracer, target, child);
    if (rc < 0)
        return cannot_set_up(rc, err);
    array_each(program, programs) {
        int link = loaded_bpf_attach(&tracer->bpf, *program);
        if (link < 0)
            return cannot_set_up(link, err);
        tracer->links[tracer->link_count++] = link;
    }
    return 0;
}

static int count_possible_cpus(uint32_t *count, struct tally_error *err)
{
    char list[4096];
    int rc = file_read(AT_FDCWD, "/sys/devices/system/cpu/possible", list, sizeof list);
    if (rc < 0)
        return error_set(err, -rc, "cannot read the list of CPUs: %s", file_strerror(rc));
    const char *last = list + strlen(list);
    while (last > list && !char_in(last[-1], ",-"))
        last--;
    *count = (uint32_t)strtoul(last, NULL, 10) + 1;
    return 0;
}

int syscall_tracer_load(struct syscall_tracer *tracer, const struct syscall_table *table,
                        struct tally_error *err)
{
    struct utsname system;
    if (uname(&system) == 0 && stack_copier_can_hang(&system))
        return error_set_hint(err, EOPNOTSUPP, "use Linux 6.4 or later, or 6.1 from 6.1.36 on",
                              "tally's BPF programs cannot run safely on Linux %s", system.release);
    tracer->feeder = (struct sample_feeder){connect_output, start};
    tracer->settings.wants_unnamed = table->unnamed.shape.traits & CALL_IS_WANTED;
    for (size_t i = 0; i < SYSCALL_NUMBERS; i++)
        tracer->settings.shapes[i] = table->types[i].shape;
    TRY(count_possible_cpus(&tracer->cpus, err));
    return loaded_bpf_init(&tracer->bpf, &bpf_on_syscall, "tally_rings", tracer->cpus, err);
}

void syscall_tracer_stop(struct syscall_tracer *tracer)
{
    while (tracer->link_count)
        fd_close(&tracer->links[--tracer->link_count]);
}

void syscall_tracer_fini(struct syscall_tracer *tracer)
{
    syscall_tracer_stop(tracer);
    loaded_bpf_fini(&tracer->bpf);
}

/* Returns 1 with the name, which is absent for the key 0, or 0 if there was no room for it. */
static int find_name(const struct syscall_tracer *tracer, uint64_t key, struct call_name *name)
{
    name->head = (struct call_name_head){0};
    int rc = key ? loaded_bpf_get(&tracer->bpf, "tally_names", &key, name) : 0;
    return rc == -ENOENT ? 0 : rc ?: 1;
}

static int visit_file(const struct syscall_tracer *tracer, const struct call_file_key *key,
                      const struct sum_visitor *visitor)
{
    struct call_file_sum sum;
    struct call_name file;
    struct call_name path;
    TRY(loaded_bpf_get(&tracer->bpf, "tally_files", key, &sum));
    int has_file = find_name(tracer, key->file, &file);
    int has_path = find_name(tracer, key->path, &path);
    TRY(has_file);
    TRY(has_path);
    GUARD(buf_fini) struct buf name = {0};
    name_view_put_joined((struct name_view){file.head, file.text},
                         (struct name_view){path.head, path.text}, &name);
    return name.failed ? -ENOMEM
                       : visitor->file(visitor->context, (uint32_t)key->number,
                                       has_file && has_path ? buf_text(&name) : NULL, &sum);
}

int syscall_tracer_visit(const struct syscall_tracer *tracer, const struct sum_visitor *visitor)
{
    const struct loaded_bpf *bpf = &tracer->bpf;
    struct call_time_key time;
    int rc;
    for (const void *after = NULL; !(rc = loaded_bpf_next(bpf, "tally_times", after, &time));
         after = &time) {
        struct call_time_sum sum;
        TRY(loaded_bpf_get(bpf, "tally_times", &time, &sum));
        TRY(visitor->time(visitor->context, &time, &sum));
    }
    if (rc != -ENOENT)
        return rc;
    struct call_file_key file;
    for (const void *after = NULL; !(rc = loaded_bpf_next(bpf, "tally_files", after, &file));
         after = &file)
        TRY(visit_file(tracer, &file, visitor));
    return rc == -ENOENT ? 0 : rc;
}

int syscall_tracer_count(const struct syscall_tracer *tracer, struct syscall_counters *counters)
{
    struct syscall_cpu *cpus = calloc(tracer->cpus, sizeof *cpus);
    int rc = cpus ? loaded_bpf_get(&tracer->bpf, "tally_cpus", &(uint32_t){0}, cpus) : -ENOMEM;
    *counters = (struct syscall_counters){0};
    for (uint32_t i = 0; rc == 0 && i < tracer->cpus; i++) {
        const struct syscall_counters *own = &cpus[i].counters;
        counters->unfinished += own->unfinished;
        counters->written += own->written;
        counters->unsummed += own->unsummed;
        counters->unfiled += own->unfiled;
        counters->missed_threads += own->missed_threads;
    }
    free(cpus);
    return rc;
}
