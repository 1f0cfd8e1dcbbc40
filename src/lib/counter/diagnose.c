#include "lib/counter/diagnose.h"

#include <sys/utsname.h>

#include "lib/counter/grouping.h"
#include "sys/cpuid.h"
#include "sys/holders.h"

static struct absence not_permitted(const char *reason, const char *fix)
{
    return (struct absence){TALLY_NOT_PERMITTED, reason, fix};
}

static struct absence not_supported(const char *reason, const char *fix)
{
    return (struct absence){TALLY_NOT_SUPPORTED, reason, fix};
}

static struct absence undiagnosed(int shortage)
{
    return (struct absence){TALLY_NOT_SUPPORTED,
                            shortage == ENOMEM ? "the cause is unknown: out of memory"
                                               : "the cause is unknown: too many open files",
                            "", shortage};
}

struct absence diagnose_no_core_pmu(struct arena *arena)
{
    const char *hypervisor = cpuid_hypervisor();
    if (!hypervisor && error_is_shortage(errno))
        return undiagnosed(errno);
    if (!hypervisor)
        return not_supported("the kernel found no hardware PMU that it has a driver for",
                             "see 'dmesg | grep -i -e perf -e pmu'");
    return not_supported(
        arena_printf(arena, "this virtual machine (%s) is given no hardware PMU", hypervisor),
        "turn on the hypervisor's virtual PMU, or use bare metal");
}

static struct absence paranoid(struct arena *arena, const struct privilege *privilege,
                               const char *forbids, int level)
{
    const char *reason = arena_printf(
        arena, "kernel.perf_event_paranoid is %d, which %s%s", privilege->paranoid, forbids,
        privilege->user_namespace ? " (root in a user namespace is an ordinary user here)" : "");
    return not_permitted(
        reason, arena_printf(arena, "to allow it: sudo sysctl kernel.perf_event_paranoid=%d%s",
                             level, privilege->user_namespace ? ", on the host" : ""));
}

struct absence diagnose_privilege(struct arena *arena, const struct privilege *privilege,
                                  const union perf_attr *attr, struct perf_site site)
{
    bool cpu_wide = site.tid < 0 || site.cgroup_path;
    if (privilege->all_denied)
        return paranoid(arena, privilege, "refuses all counting to ordinary users",
                        cpu_wide ? 0 : 1 + (int)attr->f.exclude_kernel);
    if (privilege->perfmon)
        return (struct absence){0};
    if (cpu_wide && privilege->paranoid > 0)
        return paranoid(arena, privilege, "keeps ordinary users from counting whole CPUs", 0);
    if (!attr->f.exclude_kernel && privilege->paranoid > 1)
        return paranoid(arena, privilege, "hides the kernel from ordinary users", 1);
    return (struct absence){0};
}

struct absence diagnose_probe(const struct privilege *privilege, const struct probe *probe,
                              bool by_pmu)
{
    if (probe->in_kernel && by_pmu)
        return not_permitted(privilege->perfmon ? NULL : "making a kprobe needs CAP_PERFMON",
                             "run as root");
    return not_permitted(privilege->sys_admin ? NULL : "making a probe needs CAP_SYS_ADMIN",
                         "run as root");
}

/* Returns 0, or the negative errno with which the kernel refuses a dummy event. */
static int try_dummy(struct perf_site site)
{
    union perf_attr dummy = perf_dummy();
    GUARD(fd_close) int fd = perf_open(&dummy, site, -1);
    return fd < 0 ? fd : 0;
}

/*
 * Raw tracepoint data needs privilege, except for a task's system calls and uprobes, which fire in
 * user mode.
 */
static bool wants_payloads(const union perf_attr *attr, struct perf_site site)
{
    return attr->f.type == PERF_TYPE_TRACEPOINT && (attr->f.sample_type & PERF_SAMPLE_RAW) &&
           (site.tid < 0 || !attr->f.exclude_kernel);
}

static struct absence blocked(struct arena *arena, const struct privilege *privilege, int code)
{
    if (privilege->shortage)
        return undiagnosed(privilege->shortage);
    if (code == ENOSYS && !privilege->has_sysctl && !privilege->seccomp)
        return not_supported("this kernel or sandbox has no perf_event_open",
                             "use a kernel built with CONFIG_PERF_EVENTS");
    if (privilege->seccomp)
        return not_permitted("a seccomp filter blocks perf_event_open",
                             "allow that call in the profile (Docker: --cap-add PERFMON; "
                             "systemd: SystemCallFilter=perf_event_open)");
    return not_permitted(
        arena_printf(arena, "a sandbox intercepts perf_event_open (%s)", strerror(code)),
        "run outside it");
}

static struct absence permission(struct arena *arena, const struct event_part *part,
                                 const union perf_attr *attr, struct perf_site site)
{
    struct privilege privilege = privilege_read();
    /* Without Debian's patch, a level above 2 means the same as 2. */
    privilege.all_denied =
        privilege.all_denied &&
        error_keep_shortage(&privilege.shortage, try_dummy((struct perf_site){.cpu = -1})) < 0;
    struct proc_task task;
    bool is_task =
        site.tid > 0 && error_keep_shortage(&privilege.shortage, proc_task(site.tid, &task)) == 0;
    if (privilege.shortage)
        return undiagnosed(privilege.shortage);
    struct absence absence = {0};
    if (part && part->probe && attr->f.type != PERF_TYPE_TRACEPOINT)
        absence = diagnose_probe(&privilege, part->probe, true);
    if (absence.reason)
        return absence;
    /* Asking about another user's task fails at every level, so lowering it would not help. */
    bool foreign = is_task && !privilege.perfmon;
    if (foreign && task.uid != getuid())
        return not_permitted(
            arena_printf(arena, "process %d belongs to another user (uid %u)", task.pid, task.uid),
            "run as that user or as root");
    if (!privilege.perfmon && privilege.paranoid >= 0 && wants_payloads(attr, site))
        return paranoid(arena, &privilege, "keeps tracepoints' payloads from ordinary users", -1);
    absence = diagnose_privilege(arena, &privilege, attr, site);
    if (absence.reason)
        return absence;
    if (foreign && task.pid != getpid())
        return not_permitted(
            arena_printf(arena, "process %d is not dumpable, or has more privilege", task.pid),
            "run as root");
    if (!privilege.sys_admin && attr->f.type == PERF_TYPE_BREAKPOINT)
        return not_permitted("watching a kernel address needs CAP_SYS_ADMIN", "run as root");
    if (!privilege.perfmon && part && part->pmu->kind != PMU_SOFTWARE)
        return not_permitted(arena_printf(arena,
                                          "the driver of the PMU %s or a security module "
                                          "keeps this event from ordinary users",
                                          part->pmu->name),
                             "run as root");
    return not_permitted("a security module (SELinux, AppArmor or lockdown) or the event's own "
                         "rules refuse it",
                         "see the audit log or dmesg");
}

static struct absence breakpoint(int code)
{
    if (code == ENOSPC)
        return not_supported("the CPU's few debug registers are all taken",
                             "watch fewer addresses");
    return not_supported("the CPU cannot watch that address with that length and access",
                         "align the address to the length; x86 has no read-only watch, so use :rw");
}

static struct absence support(struct arena *arena, const struct event_part *part,
                              const union perf_attr *attr, struct perf_site site, int code)
{
    const char *pmu = part ? part->pmu->name : "software";
    int rc = site.cgroup_path ? try_dummy(site) : 0;
    if (error_is_shortage(-rc))
        return undiagnosed(-rc);
    if (rc < 0)
        return not_supported(
            arena_printf(arena, "the perf_event controller does not reach %s", site.cgroup_path),
            "on cgroup v1, use the perf_event hierarchy");
    if (attr->f.type == PERF_TYPE_BREAKPOINT)
        return breakpoint(code);
    if (part && part->probe)
        return not_supported(arena_printf(arena, "the kernel cannot probe %s: %s",
                                          part->probe->where, probe_strerror(part->probe, code)),
                             "");
    struct utsname system;
    if (code == E2BIG || (attr->f.type == PERF_TYPE_SOFTWARE && code == ENOENT))
        return not_supported(arena_printf(arena, "Linux %s is too old for this event",
                                          uname(&system) == 0 ? system.release : "here"),
                             "");
    if (code == EBUSY)
        return not_supported(arena_printf(arena, "another user holds the PMU %s exclusively", pmu),
                             "'tally doctor' names the likely holders");
    if (part && attr->f.sample_period && grouping_is_led_by_slots(part))
        return not_supported("a top-down share can be counted but not sampled",
                             "count it with 'tally stat'");
    if (perf_is_generic(attr))
        return not_supported(arena_printf(arena, "this CPU's PMU (%s) has no such event", pmu),
                             "'tally list' shows what it has");
    if (code == ENOENT)
        return not_supported(
            arena_printf(arena, "the running kernel's PMU %s has no such event", pmu),
            "'tally list' shows what it has");
    if (part && part->pmu->kind == PMU_TASK && site.tid >= 0)
        return not_supported(arena_printf(arena, "the PMU %s refuses this event for a task (%s)",
                                          pmu, strerror(code)),
                             "check its terms, or try -a");
    return not_supported(
        arena_printf(arena, "the PMU %s refuses this encoding (%s)", pmu, strerror(code)),
        "'tally explain' shows it");
}

struct absence diagnose_refusal(struct arena *arena, const struct event_part *part,
                                const union perf_attr *attr, struct perf_site site, int rc)
{
    /* A missing PMU matters more than a refusal, but only sysfs can show that it is missing. */
    bool refused = rc == -EACCES || rc == -EPERM || rc == -ENOSYS;
    if (part && part->pmu->absent) {
        if (!refused || pmu_exists("software"))
            return diagnose_no_core_pmu(arena);
        if (error_is_shortage(errno))
            return undiagnosed(errno);
    }
    int filtered = perf_blocked();
    if (filtered) {
        struct privilege privilege = privilege_read();
        return blocked(arena, &privilege, filtered);
    }
    return refused ? permission(arena, part, attr, site) : support(arena, part, attr, site, -rc);
}

struct absence diagnose_group_too_large(struct arena *arena, const struct group *group)
{
    return not_supported(
        arena_printf(arena, "its group of %zu events does not fit the counters of the PMU %s",
                     group->members.len, group->pmu->name),
        "make the group smaller, or add :W after it to let it be split");
}

static const struct group *group_of(const struct plan *plan, uint32_t series)
{
    vec_each(group, &plan->groups)
        vec_each(member, &group->members)
            if (member->series == series)
                return group;
    return NULL;
}

/* Says what is likely to hold counters of the group's PMU, and returns the fix. */
static const char *name_holder(const struct plan *plan, const struct group *group, struct buf *out,
                               int *shortage)
{
    vec_each(other, &plan->groups) {
        if (other != group && other->pmu == group->pmu && (other->leader_flags & MOD_PINNED)) {
            buf_printf(out, "the pinned event %s",
                       plan_series_of(plan, other->members.items)->name);
            return "drop its :D";
        }
    }
    GUARD(buf_fini) struct buf processes = {0};
    int count = error_keep_shortage(shortage, holders_processes(&processes));
    if (group->pmu->kind == PMU_CORE && error_keep_shortage(shortage, holders_nmi_watchdog()) > 0) {
        buf_printf(out, "the NMI watchdog%s%s", count ? " or " : "", buf_text(&processes));
        return count ? "end that process, or 'sudo sysctl kernel.nmi_watchdog=0'"
                     : "free its counter with 'sudo sysctl kernel.nmi_watchdog=0'";
    }
    buf_puts(out, count ? buf_text(&processes) : "another perf session or the hypervisor");
    return "end that";
}

static struct absence never_scheduled(struct arena *arena, const struct plan *plan, uint32_t series)
{
    const struct group *group = group_of(plan, series);
    if (!group)
        return (struct absence){TALLY_NEVER_SCHEDULED, "it never got a counter", ""};
    size_t competing = 0;
    vec_each(other, &plan->groups)
        if (other->pmu == group->pmu && !(other->leader_flags & MOD_PINNED))
            competing += other->split ? other->members.len : 1;
    GUARD(buf_fini) struct buf holder = {0};
    int shortage = 0;
    const char *fix = name_holder(plan, group, &holder, &shortage);
    if (shortage || holder.failed) {
        struct absence unknown = undiagnosed(shortage ? shortage : ENOMEM);
        unknown.state = TALLY_NEVER_SCHEDULED;
        return unknown;
    }
    const char *reason;
    if (group->members.len > 1 && !group->split) {
        reason = arena_printf(arena,
                              "its group needs %zu counters at once and never found them free%s; "
                              "the likely holder is %s",
                              group->members.len, competing > 1 ? ", or never had its turn" : "",
                              buf_text(&holder));
        fix = arena_printf(arena, "%s, or add :W after the group to let it be split", fix);
    } else if (competing > 1 && !(group->leader_flags & MOD_PINNED)) {
        reason = "there are more events than free counters, and the time ended before its turn";
        fix = "count fewer events, or for longer";
    } else {
        reason =
            arena_printf(arena, "no counter was free; the likely holder is %s", buf_text(&holder));
    }
    return (struct absence){TALLY_NEVER_SCHEDULED, reason, fix};
}

struct absence diagnose_absence(struct arena *arena, const struct plan *plan, uint32_t index)
{
    const struct series *series = &plan->series.items[index];
    if (series->absent.reason)
        return series->absent;
    if (series->caveats & CAVEAT_RUSAGE)
        return not_supported("the command is still running, so it has no rusage yet", "");
    if (series->event->source == SOURCE_POWERCAP)
        return not_supported("its energy_uj file cannot be read any more", "");
    if (series->event->source != SOURCE_PERF)
        return not_supported("the task or CPU is gone, and /proc keeps no times for it",
                             "count task-clock");
    return never_scheduled(arena, plan, index);
}
