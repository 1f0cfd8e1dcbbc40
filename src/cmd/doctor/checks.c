#include "cmd/doctor/checks.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "base/scratch.h"
#include "lib/api/counters.h"
#include "lib/counter/diagnose.h"
#include "lib/event/vendor.h"
#include "lib/ring/ring.h"
#include "sys/cpuid.h"
#include "sys/holders.h"
#include "target/trial/trial.h"
#include "trace/sources/bpf/copier.h"
#include "trace/sources/pause/pause.h"

enum {
    PMUS_SHOWN = 4
};

struct check_result {
    enum check_status status;
    const char *detail, *fix;
};

/* A shortage says nothing about the machine, so it is kept, and fails the whole report. */
static int keep_shortage(struct event_list *list, int rc)
{
    return pmu_table_keep(&list->pmus, rc);
}

static struct privilege read_privilege(struct event_list *list)
{
    struct privilege privilege = privilege_read();
    keep_shortage(list, -privilege.shortage);
    return privilege;
}

static struct check_result found(enum check_status status, const char *detail, const char *fix)
{
    /* The report puts its own label before a fix. */
    const char *command = after_prefix(fix, "to allow it: ");
    return (struct check_result){status, detail, command ? command : fix};
}

static struct check_result from_trial(struct event_trial trial, const char *success)
{
    if (trial.usability == USABLE)
        return found(CHECK_OK, success, "");
    return found(trial.usability == USABLE_IN_PART ? CHECK_LIMITED : CHECK_FAILED, trial.why.reason,
                 trial.why.fix);
}

static struct check_result from_error(struct event_list *list, const struct tally_error *err)
{
    keep_shortage(list, -err->code);
    return found(CHECK_FAILED, arena_strdup(&list->arena, err->message),
                 arena_strdup(&list->arena, err->hint));
}

static struct check_result check_machine(struct event_list *list)
{
    struct utsname system = {0};
    uname(&system);
    const char *hypervisor = cpuid_hypervisor();
    keep_shortage(list, hypervisor ? 0 : -errno);
    long cpus = sysconf(_SC_NPROCESSORS_ONLN);
    return found(CHECK_INFO,
                 arena_printf(&list->arena, "Linux %s on %s, %ld CPU%s%s%s", system.release,
                              system.machine, cpus, plural((uint64_t)cpus),
                              hypervisor ? ", under " : "", hypervisor ? hypervisor : ""),
                 "");
}

static struct check_result check_user(struct event_list *list)
{
    struct privilege privilege = read_privilege(list);
    const char *held = privilege.sys_admin ? "CAP_SYS_ADMIN"
                       : privilege.perfmon ? "CAP_PERFMON"
                                           : "neither CAP_PERFMON nor CAP_SYS_ADMIN";
    const char *level =
        privilege.has_sysctl ? arena_printf(&list->arena, "%d", privilege.paranoid) : "unknown";
    return found(CHECK_INFO,
                 arena_printf(&list->arena, "uid %u with %s%s; kernel.perf_event_paranoid is %s",
                              geteuid(), held,
                              privilege.user_namespace ? " (in a user namespace)" : "", level),
                 "");
}

static struct check_result check_system_call(struct event_list *list)
{
    int code = perf_blocked();
    keep_shortage(list, -code);
    if (!code)
        return found(CHECK_OK,
                     read_privilege(list).seccomp ? "the seccomp filter lets it through"
                                                  : "reaches the kernel; no seccomp filter",
                     "");
    union perf_attr dummy = perf_dummy();
    struct absence why = diagnose_refusal(&list->arena, NULL, &dummy, (struct perf_site){0}, -code);
    keep_shortage(list, -why.shortage);
    return found(CHECK_FAILED, why.reason, why.fix);
}

static struct check_result check_own(struct event_list *list)
{
    return from_trial(trial_event(list, "page-faults:u", TARGET_SELF, NULL), "can be counted");
}

static struct check_result check_kernel(struct event_list *list)
{
    return from_trial(trial_event(list, "page-faults:k", TARGET_SELF, NULL), "is counted too");
}

static struct check_result check_system_wide(struct event_list *list)
{
    return from_trial(trial_event(list, "cpu-clock", TARGET_CPUS, NULL), "-a and -C work");
}

static struct check_result check_cgroups(struct event_list *list)
{
    struct tally_error err;
    const struct cgroup *root;
    if (cgroup_find("/", &list->arena, &root, &err) < 0)
        return from_error(list, &err);
    return from_trial(trial_event(list, "cpu-clock", TARGET_CPUS, root),
                      arena_printf(&list->arena, "-G works, below %s", root->path));
}

/* The most copies of an event that the kernel takes in one group. */
static unsigned group_capacity(struct pmu_table *table, const struct pmu *pmu, uint64_t config)
{
    struct event_part part = event_part_of(pmu);
    part.attr = perf_dummy();
    part.attr.f.type = PERF_TYPE_HARDWARE;
    part.attr.f.config =
        config | (pmu_is_hybrid(table, pmu) ? (uint64_t)pmu->type << PERF_PMU_SHIFT : 0);
    int fds[40];
    unsigned count = 0;
    for (; count < ARRAY_LEN(fds); count++) {
        part.attr.f.disabled = count == 0;
        fds[count] = perf_open(&part.attr, (struct perf_site){.cpu = -1}, count ? fds[0] : -1);
        if (pmu_table_keep(table, fds[count]) < 0)
            break;
    }
    for (unsigned i = count; i-- > 0;)
        close(fds[i]);
    /* Arm does not count a disabled leader when it checks a group. */
    return count - (count && after_prefix(pmu->name, "arm"));
}

static struct check_result check_hardware(struct event_list *list)
{
    struct event_trial trial = trial_event(list, "cycles:u", TARGET_SELF, NULL);
    SCRATCH_BUF(text, list->arena.failed);
    vec_each(core, &list->pmus.cores) {
        unsigned counters = group_capacity(&list->pmus, *core, PERF_COUNT_HW_BRANCH_MISSES);
        counters =
            counters ? counters : group_capacity(&list->pmus, *core, PERF_COUNT_HW_INSTRUCTIONS);
        buf_join(&text, "; ", (*core)->name);
        if (counters)
            buf_printf(&text, ", with %u general counters", counters);
    }
    return from_trial(trial, arena_strdup(&list->arena, buf_text(&text)));
}

static struct check_result check_holders(struct event_list *list)
{
    SCRATCH_BUF(text, list->arena.failed);
    SCRATCH_BUF(processes, list->arena.failed);
    bool has_pmu = list->pmus.cores.len && !list->pmus.cores.items[0]->absent;
    bool watchdog = has_pmu && keep_shortage(list, holders_nmi_watchdog()) > 0;
    bool msr = keep_shortage(list, holders_msr_module()) > 0;
    if (watchdog)
        buf_puts(&text, "the NMI watchdog holds one counter on each CPU");
    if (keep_shortage(list, holders_processes(&processes)) > 0)
        buf_printf(&text, "%sperf events are open in %s", text.len ? "; " : "",
                   buf_text(&processes));
    if (msr)
        buf_join(
            &text, "; ",
            "the msr module is loaded, so a tool could program counters behind the kernel's back");
    if (!text.len)
        return found(CHECK_OK,
                     geteuid() ? "no NMI watchdog on a counter, msr module or perf session of yours"
                               : "no NMI watchdog on a counter, msr module or other perf session",
                     "");
    return found(watchdog ? CHECK_LIMITED : CHECK_INFO, arena_strdup(&list->arena, buf_text(&text)),
                 watchdog ? "sudo sysctl kernel.nmi_watchdog=0" : "");
}

static struct check_result check_user_reads(struct event_list *list)
{
    struct tally_error err;
    struct tally_counters *counters;
    if (tally_counters_open("cycles:u", NULL, &counters, &err) < 0)
        return from_error(list, &err);
    bool works = tally_counters_read_path(counters) == TALLY_READ_USER;
    bool has_event = !counters->has_absent;
    const event_page *page = counters->single.page;
    bool lacks_clock = page && page->index && !(page->capabilities & PAGE_HAS_TIME);
    tally_counters_close(counters);

    if (works)
        return found(CHECK_OK, "libtally reads hardware counters with no system call", "");
    if (!has_event)
        return found(CHECK_FAILED, "they need hardware counters; libtally uses read()", "");
    if (lacks_clock)
        return found(CHECK_LIMITED,
                     "the kernel does not share its clock with user space, so libtally uses read()",
                     "give the machine a stable TSC");
    int64_t setting;
    struct path path;
    if (keep_shortage(list, sysctl_read("perf_user_access", &setting)) == 0 && !setting)
        return found(CHECK_LIMITED, "kernel.perf_user_access is 0, so libtally uses read()",
                     "sudo sysctl kernel.perf_user_access=1");
    const char *core = list->pmus.cores.len ? list->pmus.cores.items[0]->name : "cpu";
    if (keep_shortage(
            list, file_read_int(AT_FDCWD, pmu_path(&path, core, NULL, "rdpmc"), &setting)) == 0 &&
        !setting)
        return found(CHECK_LIMITED, "rdpmc is turned off, so libtally uses read()",
                     arena_printf(&list->arena, "echo 1 | sudo tee %s", path.text));
    return found(CHECK_LIMITED,
                 list->pmus.cores.len > 1 ? "on a hybrid CPU libtally uses read()"
                                          : "this kernel offers none, so libtally uses read()",
                 "");
}

static struct check_result check_tracepoints(struct event_list *list)
{
    struct tally_error err;
    if (event_list_tracefs(list, &err) < 0)
        return from_error(list, &err);
    struct event_trial trial = trial_event(list, "sched:sched_switch", TARGET_SELF, NULL);
    struct check_result finding = from_trial(trial, "can be counted through tracefs");
    if (trial.usability != USABLE &&
        trial_event(list, "syscalls:sys_enter_close", TARGET_SELF, NULL).usability == USABLE)
        finding =
            found(CHECK_LIMITED,
                  arena_printf(&list->arena, "only system calls: %s", finding.detail), finding.fix);
    return finding;
}

/* The trial goes through the probe's PMU, but a command's probes are defined in tracefs. */
static struct check_result check_probes(struct event_list *list, bool in_kernel)
{
    /* An event that is never enabled plants no breakpoint, so any offset will do. */
    struct event_trial trial = trial_event(
        list, in_kernel ? "kprobe:vfs_read" : "uprobe:/proc/self/exe:0", TARGET_SELF, NULL);
    if (trial.usability != USABLE)
        return from_trial(trial, "");
    struct tally_error err;
    int tracefs = event_list_tracefs(list, &err);
    if (tracefs >= 0 && keep_shortage(list, probe_check(tracefs, in_kernel, &err)) == 0)
        return found(CHECK_OK, in_kernel ? "kprobe:SYMBOL works" : "uprobe:PATH:SYMBOL works", "");
    return found(CHECK_LIMITED, arena_printf(&list->arena, "only with -i or -a: %s", err.message),
                 arena_strdup(&list->arena, err.hint));
}

static struct check_result check_uprobes(struct event_list *list)
{
    return check_probes(list, false);
}

static struct check_result check_kprobes(struct event_list *list)
{
    return check_probes(list, true);
}

static struct check_result check_kernel_symbols(struct event_list *list)
{
    GUARD(buf_fini) struct buf symbols = {0};
    int rc = keep_shortage(list, file_read_all(AT_FDCWD, "/proc/kallsyms", &symbols));
    if (rc < 0)
        return found(CHECK_FAILED,
                     arena_printf(&list->arena, "cannot read /proc/kallsyms: %s", strerror(-rc)),
                     "");
    const char *line = strstr(buf_text(&symbols), " T ");
    while (line && line > buf_text(&symbols) && line[-1] != '\n')
        line--;
    if (line && strtoull(line, NULL, 16))
        return found(CHECK_OK, "/proc/kallsyms shows addresses; kptr_restrict does not hide them",
                     "");
    int64_t level = 0;
    keep_shortage(list, sysctl_read("kptr_restrict", &level));
    struct privilege privilege = read_privilege(list);
    const char *fix = privilege.paranoid > 1
                          ? "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1"
                          : "sudo sysctl kernel.kptr_restrict=0";
    if (!level)
        return found(
            CHECK_FAILED,
            "kptr_restrict is 0, but above perf_event_paranoid 1 addresses need CAP_SYSLOG",
            "sudo sysctl kernel.perf_event_paranoid=1");
    return found(CHECK_FAILED,
                 arena_printf(&list->arena,
                              "kernel.kptr_restrict is %" PRId64 ", which hides addresses from %s",
                              level, level > 1 ? "everyone" : "users without CAP_SYSLOG"),
                 privilege.sys_admin && level > 1 ? "sysctl kernel.kptr_restrict=1" : fix);
}

static struct check_result check_locked_memory(struct event_list *list)
{
    union perf_attr dummy = perf_dummy();
    GUARD(fd_close) int fd = perf_open(&dummy, (struct perf_site){.cpu = -1}, -1);
    if (keep_shortage(list, fd) < 0)
        return found(CHECK_FAILED, "cannot be tried, since no event opens", "");
    size_t cpus = (size_t)sysconf(_SC_NPROCESSORS_ONLN);
    size_t wanted = (512 << 10) / ring_page_size();
    uint64_t budget = 0;
    keep_shortage(list, ring_read_budget(&budget));
    size_t pages = ring_pages_within(budget, cpus, wanted);
    struct ring ring = {0};
    int rc = ring_map(&ring, fd, pages);
    while (rc == -EPERM && pages > 1)
        rc = ring_map(&ring, fd, pages /= 2);
    ring_unmap(&ring);
    struct tally_error err;
    if (rc < 0 && ring_refusal(rc, cpus, &err) < 0)
        return from_error(list, &err);
    const char *size = arena_printf(&list->arena, "a ring of %zu KB fits on each CPU",
                                    pages * ring_page_size() / 1024);
    if (pages == wanted)
        return found(CHECK_OK, size, "");
    return found(CHECK_LIMITED, arena_printf(&list->arena, "only %s", size),
                 arena_printf(&list->arena, "ulimit -l %zu", cpus * 516));
}

static struct check_result check_bpf_sampler(struct event_list *list)
{
    struct tally_error err;
    if (stack_copier_probe(&err) < 0)
        return from_error(list, &err);
    return found(CHECK_OK, "copies live stacks of up to 512 KB", "");
}

static struct check_result check_perf_sampler(struct event_list *list)
{
    struct event_trial trial = trial_event(list, "cpu-clock:u", TARGET_SELF, NULL);
    if (trial.caveats & CAVEAT_RUSAGE) /* that gives a count, but no samples */
        trial.usability = UNUSABLE;
    return from_trial(trial, "copies up to 62 KB of each stack");
}

static struct check_result check_pause_sampler(struct event_list *list)
{
    struct tally_error err;
    if (pause_probe(&err) < 0)
        return from_error(list, &err);
    if (pause_probe_attach(&err) == 0)
        return found(CHECK_OK, "samples time without perf events, and shows no kernel frames", "");
    struct check_result result = from_error(list, &err);
    result.status = CHECK_LIMITED;
    return result;
}

static struct check_result check_other_pmus(struct event_list *list)
{
    SCRATCH_BUF(names, list->arena.failed);
    size_t count = 0;
    const string_vec *all = pmu_names(&list->pmus);
    vec_each(name, all) {
        struct tally_error err;
        const struct pmu *pmu;
        if (pmu_get(&list->pmus, *name, &pmu, &err) < 0)
            return from_error(list, &err);
        if (pmu->kind != PMU_SOFTWARE && pmu->kind != PMU_CORE && ++count <= PMUS_SHOWN)
            buf_join(&names, ", ", *name);
    }
    if (count > PMUS_SHOWN)
        buf_printf(&names, " and %zu more", count - PMUS_SHOWN);
    return found(
        CHECK_INFO,
        count ? arena_printf(&list->arena, "%s; 'tally list' tries their events", buf_text(&names))
              : "the kernel registers none",
        "");
}

static struct check_result check_energy(struct event_list *list)
{
    return from_trial(trial_event(list, "power/energy-pkg/", TARGET_SELF, NULL),
                      pmu_table_has(&list->pmus, "power")
                          ? "power/energy-pkg/ works"
                          : "power/energy-pkg/ works, through powercap");
}

static struct check_result check_vendor_names(struct event_list *list)
{
    keep_shortage(list, vendor_check(NULL));
    const char *why = vendor_unavailable();
    if (!why)
        return found(CHECK_OK, "libpfm4 knows this CPU model", "");
    return found(
        CHECK_FAILED,
        arena_printf(&list->arena, "%s; generic, raw and sysfs events do not need it", why),
        vendor_installed() ? "install a libpfm4 that is newer than the CPU"
                           : "install it (Debian: sudo apt-get install libpfm4)");
}

int doctor_run_checks(struct doctor_report *report, struct tally_error *err)
{
    /*
     * The checks of holders and user-space reads must follow that of the hardware, which finds the
     * core PMUs.
     */
    const struct {
        const char *id, *title;
        struct check_result (*run)(struct event_list *list);
    } steps[] = {
        {"machine", "machine", check_machine},
        {"user", "user", check_user},
        {"system-call", "perf_event_open", check_system_call},
        {"own-processes", "your own processes", check_own},
        {"kernel-mode", "their kernel mode", check_kernel},
        {"system-wide", "whole CPUs", check_system_wide},
        {"cgroups", "cgroups", check_cgroups},
        {"hardware", "hardware counters", check_hardware},
        {"holders", "other holders", check_holders},
        {"user-reads", "user-space reads", check_user_reads},
        {"vendor-names", "vendors' names", check_vendor_names},
        {"other-pmus", "other PMUs", check_other_pmus},
        {"energy", "energy", check_energy},
        {"tracepoints", "tracepoints", check_tracepoints},
        {"uprobes", "uprobes", check_uprobes},
        {"kprobes", "kprobes", check_kprobes},
        {"kernel-symbols", "kernel symbols", check_kernel_symbols},
        {"locked-memory", "locked memory", check_locked_memory},
        {"sampler-bpf", "bpf sampler", check_bpf_sampler},
        {"sampler-perf", "perf sampler", check_perf_sampler},
        {"sampler-pause", "pause sampler", check_pause_sampler},
    };
    *report = (struct doctor_report){0};
    event_list_init(&report->list);
    array_each(step, steps) {
        struct check_result finding = step->run(&report->list);
        TRY(pmu_table_check(&report->list.pmus, err));
        struct doctor_check check = {step->id, step->title, finding.status, finding.detail,
                                     finding.fix};
        if (report->list.arena.failed || vec_push(&report->checks, check) < 0)
            return error_oom(err);
    }
    return 0;
}

void doctor_report_fini(struct doctor_report *report)
{
    vec_fini(&report->checks);
    event_list_fini(&report->list);
}
