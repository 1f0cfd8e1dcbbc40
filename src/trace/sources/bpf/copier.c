#include "trace/sources/bpf/copier.h"

#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/bounds.h"

extern const struct embedded_bpf bpf_on_overflow, bpf_on_trace, bpf_on_switch;

static bool has_stack(const struct member *member)
{
    return member->attr.f.sample_type & PERF_SAMPLE_REGS_USER;
}

static bool is_traced(const struct member *member)
{
    return has_stack(member) &&
           (member->attr.f.type == PERF_TYPE_TRACEPOINT || member->part->probe);
}

static bool overflows(const struct member *member)
{
    return has_stack(member) && !is_traced(member);
}

static bool has_member(const struct setup *setup, bool (*is_wanted)(const struct member *))
{
    vec_each(group, &setup->selection.plan.groups)
        vec_each(member, &group->members)
            if (is_wanted(member))
                return true;
    return false;
}

bool stack_copier_would_trace(const struct setup *setup)
{
    return has_member(setup, is_traced);
}

/*
 * With HARDENED_USERCOPY, such a kernel takes vmap_area_lock when a program reads user memory, and
 * so hangs if the sample interrupted that lock's holder. Its commit d319f344561d ended that.
 */
bool stack_copier_can_hang(const struct utsname *system)
{
    /* Debian's release is always x.y.0. Its version has the true one, perhaps after an epoch. */
    const char *packaged = strstr(system->version, " Debian ");
    const char *release = packaged ? packaged + strlen(" Debian ") : system->release;
    release = after_prefix(release, "1:") ?: release;
    bool is_mended = strverscmp(release, "6.1.36") >= 0 && strverscmp(release, "6.2") < 0;
    return strverscmp(release, "6.4") < 0 && !is_mended;
}

static int load(struct loaded_bpf *bpf, const struct embedded_bpf *object, uint32_t cpus,
                struct tally_error *err)
{
    struct utsname system;
    if (uname(&system) == 0 && stack_copier_can_hang(&system))
        return error_set_hint(err, EOPNOTSUPP, "use Linux 6.4 or later, or 6.1 from 6.1.36 on",
                              "the BPF sampler cannot run safely on Linux %s", system.release);
    return loaded_bpf_init(bpf, object, "tally_rings", cpus, err);
}

int stack_copier_probe(struct tally_error *err)
{
    GUARD(loaded_bpf_fini) struct loaded_bpf bpf = {0};
    TRY(load(&bpf, &bpf_on_overflow, 1, err));
    union perf_attr attr = perf_dummy();
    GUARD(fd_close) int fd = perf_open(&attr, (struct perf_site){.cpu = -1}, -1);
    TRY(error_if_shortage(err, fd));
    if (fd < 0)
        return error_set(err, -fd, "it needs perf events");
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, loaded_bpf_program(&bpf, "tally_overflow")) < 0)
        return error_set(err, errno, "cannot attach a BPF program: %s", strerror(errno));
    return 0;
}

/* Without this program, switches are sampled like any other event. */
static int load_on_switch(struct stack_copier *copier, uint32_t cpus)
{
    TRY(loaded_bpf_init(&copier->on_switch, &bpf_on_switch, "tally_rings", cpus, NULL));
    void *logs = mmap(NULL, cpus * sizeof *copier->logs, PROT_READ | PROT_WRITE, MAP_SHARED,
                      loaded_bpf_map(&copier->on_switch, "tally_rings_log"), 0);
    if (logs == MAP_FAILED)
        return -errno;
    copier->logs = logs;
    copier->log_count = cpus;
    return 0;
}

int stack_copier_init(struct stack_copier *copier, const struct setup *setup,
                      struct tally_error *err)
{
    const struct plan *plan = &setup->selection.plan;
    *copier = (struct stack_copier){.settings.every_task = plan->target.kind == TARGET_CPUS};
    uint32_t cpus = 0;
    cpuset_each(cpu, &plan->online)
        cpus = (uint32_t)cpu + 1;
    if (has_member(setup, overflows))
        TRY(load(&copier->on_overflow, &bpf_on_overflow, cpus, err));
    if (has_member(setup, is_traced))
        TRY(load(&copier->on_trace, &bpf_on_trace, cpus, err));
    return setup->wall ? error_if_shortage(err, load_on_switch(copier, cpus)) : 0;
}

void stack_copier_fini(struct stack_copier *copier)
{
    loaded_bpf_fini(&copier->on_overflow);
    loaded_bpf_fini(&copier->on_trace);
    loaded_bpf_fini(&copier->on_switch);
    if (copier->logs)
        munmap(copier->logs, copier->log_count * sizeof *copier->logs);
}

static int set_in_all(const struct stack_copier *copier, const char *map, const void *key,
                      const void *value, struct tally_error *err)
{
    const struct loaded_bpf *all[] = {&copier->on_overflow, &copier->on_trace, &copier->on_switch};
    int rc = 0;
    for (size_t i = 0; i < ARRAY_LEN(all) && rc == 0; i++)
        rc = all[i]->object ? loaded_bpf_set(all[i], map, key, value) : 0;
    return rc < 0 ? error_set(err, -rc, "cannot set up the BPF program: %s", strerror(-rc)) : 0;
}

/* The event whose samples of user code the program can write itself. Its attr is NULL for none. */
static struct record_origin sole_plain_event(const struct setup *setup)
{
    const uint64_t known =
        SOURCE_SAMPLE_TYPE | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER;
    struct record_origin sole = {0};
    vec_each(group, &setup->selection.plan.groups) {
        vec_each(member, &group->members) {
            const struct perf_event_attr *attr = &member->attr.f;
            if (!overflows(member) || member->series == setup->switches)
                continue;
            if (sole.attr || attr->sample_type & ~known || !attr->exclude_callchain_user)
                return (struct record_origin){0};
            sole = (struct record_origin){attr, member->series, setup->wall};
        }
    }
    return sole;
}

/* The kernel would take the event's chain before it runs the program, which often needs none. */
static void prepare_switches(struct stack_copier *copier, struct member *member)
{
    member->program = loaded_bpf_program(&copier->on_switch, "tally_switch");
    member->attr.f.sample_type &= ~(uint64_t)PERF_SAMPLE_CALLCHAIN;
    copier->switch_attr = member->attr;
    copier->switch_attr.f.sample_type |= PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;
    copier->switch_origin = (struct record_origin){&copier->switch_attr.f, member->series, true};
}

int stack_copier_prepare(struct stack_copier *copier, struct setup *setup, struct tally_error *err)
{
    vec_each(group, &setup->selection.plan.groups) {
        vec_each(member, &group->members) {
            member->attr.f.sample_type &= ~(uint64_t)PERF_SAMPLE_STACK_USER;
            member->attr.f.sample_stack_user = 0;
            if (member->series == setup->switches && copier->logs)
                prepare_switches(copier, member);
            else if (overflows(member))
                member->program = loaded_bpf_program(&copier->on_overflow, "tally_overflow");
        }
    }
    size_t ring = setup->pages * ring_page_size();
    if (!setup->stack_chosen) {
        setup->stack_bytes = min_u64(LIMIT_LIVE_STACK, ring / 2);
        setup->stack_lowered = setup->stack_bytes < LIMIT_LIVE_STACK / 2;
    }
    copier->settings.most_bytes = (uint32_t)setup->stack_bytes;
    copier->sampled_origin = sole_plain_event(setup);
    copier->settings.writes_samples = copier->sampled_origin.attr != NULL;
    copier->output_attr = (union perf_attr){{
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_BPF_OUTPUT,
        .sample_period = 1,
        .sample_type = SOURCE_SAMPLE_TYPE | PERF_SAMPLE_RAW,
        .read_format = PERF_READ_LOST,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
        .watermark = 1,
        .wakeup_watermark = setup_watermark(setup, ring / 8),
    }};
    copier->output_origin = (struct record_origin){&copier->output_attr.f, NO_SERIES};
    return set_in_all(copier, "tally_settings", &(uint32_t){0}, &copier->settings, err);
}

void stack_copier_withdraw(struct setup *setup, size_t pages)
{
    vec_each(group, &setup->selection.plan.groups) {
        vec_each(member, &group->members) {
            member->program = 0;
            if (has_stack(member))
                member->attr.f.sample_type |= PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CALLCHAIN;
        }
    }
    setup->stack_lowered = false;
    setup_fit_rings(setup, pages);
}

int stack_copier_attach(const struct stack_copier *copier, const struct open_event *event,
                        bool is_first, struct tally_error *err)
{
    /* All the events of a tracepoint share its programs. One from a probe's PMU has its own. */
    if (!is_traced(event->member) ||
        (!is_first && event->member->attr.f.type == PERF_TYPE_TRACEPOINT))
        return 0;
    /* Only the kernel knows whether someone has defined a tracepoint as a probe. */
    static const char *const programs[] = {"tally_tracepoint", "tally_probe"};
    array_each(name, programs) {
        int program = loaded_bpf_program(&copier->on_trace, *name);
        if (ioctl(event->fd, PERF_EVENT_IOC_SET_BPF, program) == 0)
            return 0;
        if (errno != EINVAL)
            break;
    }
    return error_set_hint(err, errno, "--sampler perf needs none",
                          "cannot attach a BPF program to the event: %s", strerror(errno));
}

int stack_copier_open_output(const struct stack_copier *copier, int cpu,
                             struct copier_output *output, struct tally_error *err)
{
    int fd = perf_open(&copier->output_attr, (struct perf_site){-1, cpu}, -1);
    *output = (struct copier_output){fd};
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_ID, &output->id) < 0) {
        int code = fd < 0 ? -fd : errno;
        return error_set(err, code, "cannot open the BPF program's output: %s", strerror(code));
    }
    return set_in_all(copier, "tally_rings", &(uint32_t){(uint32_t)cpu}, &fd, err);
}

void copier_output_close(struct copier_output *output)
{
    fd_close(&output->fd);
    stack_assembly_fini(&output->assembly);
}

static void queue_loss(const struct stack_copier *copier, const struct sample *id, uint64_t count,
                       struct batch_builder *builder)
{
    struct {
        struct perf_event_header header;
        uint64_t id, lost, sample_id[4];
    } loss = {{PERF_RECORD_LOST, 0, sizeof loss}, id->id, count};
    sample_id_encode(id, SOURCE_SAMPLE_TYPE, loss.sample_id);
    batch_add(builder, &copier->output_origin, &loss.header);
}

/* The kernel counts lost pieces and lost samples together. Only the samples are the user's loss. */
static void take_loss(const struct stack_copier *copier, struct copier_output *output,
                      const struct perf_event_header *record, struct batch_builder *builder)
{
    struct cursor body = record_body(record);
    cursor_u64(&body); /* the event's id */
    uint64_t lost = cursor_u64(&body);
    struct sample id;
    struct {
        uint64_t count, lost;
    } pieces;
    if (sample_id_decode(record, SOURCE_SAMPLE_TYPE, &id) < 0 ||
        read(output->fd, &pieces, sizeof pieces) != sizeof pieces) {
        builder->losses.damaged = true;
        return;
    }
    uint64_t discount = min_u64(lost, pieces.lost - output->pieces_discounted);
    output->pieces_discounted += discount;
    queue_loss(copier, &id, lost - discount, builder);
}

static void take_sample(const struct stack_copier *copier, struct copier_output *output,
                        const struct record_origin *origin, struct sample *sample, uint16_t misc,
                        struct batch_builder *builder)
{
    if (stack_assembly_take(&output->assembly, sample)) {
        batch_add_sample(builder, origin, sample, misc);
    } else {
        output->stackless++;
        queue_loss(copier, sample, 1, builder);
    }
}

void stack_copier_take(const struct stack_copier *copier, struct copier_output *output,
                       const struct record_origin *origin, const struct perf_event_header *record,
                       struct batch_builder *builder)
{
    const struct perf_event_attr *attr = origin ? origin->attr : &copier->output_attr.f;
    struct sample sample;
    if (record->type == PERF_RECORD_LOST) {
        stack_assembly_see_loss(&output->assembly);
        take_loss(copier, output, record, builder);
    } else if (record->type != PERF_RECORD_SAMPLE) {
        if (origin)
            batch_add(builder, origin, record);
    } else if (sample_decode(record, attr, &sample) < 0) {
        builder->losses.damaged = true;
    } else if (origin) {
        take_sample(copier, output, origin, &sample, record->misc, builder);
    } else if (copier->switch_origin.attr &&
               stack_assembly_add_switch(&output->assembly, &sample)) {
        take_sample(copier, output, &copier->switch_origin, &sample, record->misc, builder);
    } else if (stack_assembly_add(&output->assembly, &sample) && copier->sampled_origin.attr) {
        take_sample(copier, output, &copier->sampled_origin, &sample, record->misc, builder);
    }
    builder->losses.out_of_memory |= output->assembly.bytes.failed ||
                                     output->assembly.goroutine.failed ||
                                     output->assembly.snapshot.failed;
}

void stack_copier_take_repeats(const struct stack_copier *copier, int cpu,
                               struct batch_builder *builder)
{
    if ((uint32_t)cpu >= copier->log_count)
        return;
    struct repeat_log *log = &copier->logs[cpu];
    uint64_t end = __atomic_load_n(&log->head, __ATOMIC_ACQUIRE);
    struct switch_head head = {.kind = SWITCH_REPEATS};
    struct sample sample = {.cpu = (uint32_t)cpu, .raw = &head, .raw_size = sizeof head};
    for (uint64_t at = log->tail; at != end; at++) {
        sample.time = log->repeats[at % LOGGED_REPEATS].time;
        head.key = log->repeats[at % LOGGED_REPEATS].key;
        batch_add_sample(builder, &copier->switch_origin, &sample, 0);
    }
    __atomic_store_n(&log->tail, end, __ATOMIC_RELEASE);
}

void stack_copier_deepen(struct stack_copier *copier, uint64_t sp)
{
    uint8_t *is_deep = &copier->settings.is_deep[region_slot(sp)];
    if (*is_deep)
        return;
    *is_deep = true;
    /* If it fails, such stacks stay cut, and the next one tries again. */
    *is_deep = set_in_all(copier, "tally_settings", &(uint32_t){0}, &copier->settings, NULL) == 0;
}

int stack_copier_add_python(struct stack_copier *copier, const struct python_program *program)
{
    int rc = set_in_all(copier, "tally_pythons", &program->key, &program->layout, NULL);
    if (rc == 0 && !copier->settings.has_python) {
        copier->settings.has_python = true;
        rc = set_in_all(copier, "tally_settings", &(uint32_t){0}, &copier->settings, NULL);
    }
    return error_if_shortage(NULL, rc);
}
