#include "views/script/lines.h"

#include "base/escape.h"
#include "views/script/details.h"
#include "views/script/digits.h"

enum {
    COMM_COLUMNS = 16,
    ID_COLUMNS = 5,
    PERIOD_COLUMNS = 10,
    WORD_COLUMNS = 16,
};

struct layout {
    unsigned fields;
    unsigned stack_style; /* 0 if no stack is shown */
    size_t label, label_len;
    uint64_t registers;
    bool split_weight;
    bool names_data; /* perf looks up the data address only for page faults */
};

void lines_fini(struct lines *lines)
{
    frames_fini(&lines->frames);
    payloads_fini(&lines->payloads);
    vec_fini(&lines->layouts);
    buf_fini(&lines->out);
    buf_fini(&lines->labels);
    buf_fini(&lines->scratch);
    buf_fini(&lines->comm_text);
}

static int lay_out_event(struct lines *l, uint32_t event, size_t columns, struct tally_error *err)
{
    const union perf_attr *attr = &l->replay->reader.events.items[event].attr;
    const char *name = replay_event_name(l->replay, event);
    uint64_t type = attr->f.sample_type;
    bool stacks = !l->options->hide_stacks && type & PERF_SAMPLE_CALLCHAIN;
    bool silent = perf_is_software(attr, PERF_COUNT_SW_DUMMY);
    struct layout layout = {
        .label = l->labels.len,
        .registers = attr->f.sample_regs_user,
        .split_weight = type & SAMPLE_SPLIT_WEIGHT,
        .names_data = perf_is_software(attr, PERF_COUNT_SW_PAGE_FAULTS) ||
                      perf_is_software(attr, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
                      perf_is_software(attr, PERF_COUNT_SW_PAGE_FAULTS_MAJ),
    };
    TRY(fields_of_event(&l->options->fields, &attr->f, silent ? UINT64_MAX : l->recorded, stacks,
                        &layout.fields, err));
    if (type & PERF_SAMPLE_REGS_USER)
        l->group_registers &= layout.registers;
    bool inlined = l->options->inlined == INLINED_IN_COPIED_STACKS
                       ? type & PERF_SAMPLE_STACK_USER
                       : l->options->inlined == INLINED_ALWAYS;
    if (stacks && layout.fields & FIELD_IP)
        layout.stack_style = layout.fields | STYLE_STACK | (inlined ? STYLE_INLINED : 0);
    buf_repeat(&l->labels, ' ', columns - min_u64(columns, strlen(name)));
    escape_terminal(&l->labels, name);
    buf_puts(&l->labels, ": ");
    layout.label_len = l->labels.len - layout.label;
    return l->labels.failed || vec_push(&l->layouts, layout) < 0 ? error_oom(err) : 0;
}

int lines_lay_out(struct lines *lines, struct tally_error *err)
{
    enum {
        MOST_LABEL_COLUMNS = 256 /* or one long name would be paid for by every event */
    };
    struct replay *replay = lines->replay;
    lines->payloads.replay = replay;
    lines->frames.namer = replay->namer;
    lines->frames.mangled = lines->options->mangled;
    lines->frames.full_names = lines->options->full_names;
    lines->frames.full_paths = lines->options->full_paths;
    lines->arch = reader_feature_text(&replay->reader, FEATURE_ARCH);
    size_t columns = lines->layouts.len ? lines->label_columns : 0;
    for (uint32_t i = (uint32_t)lines->layouts.len; i < replay->reader.events.len; i++) {
        lines->recorded |= replay->reader.events.items[i].attr.f.sample_type;
        columns = max_u64(columns, strnlen(replay_event_name(replay, i), MOST_LABEL_COLUMNS));
    }
    if (!lines->layouts.len || columns > lines->label_columns) {
        lines->group_registers = UINT64_MAX;
        lines->layouts.len = 0;
        buf_clear(&lines->labels);
    }
    lines->label_columns = columns;
    while (lines->layouts.len < replay->reader.events.len)
        TRY(lay_out_event(lines, (uint32_t)lines->layouts.len, columns, err));
    return 0;
}

static void add_comm(struct lines *l, const struct thread *thread, bool padded)
{
    if (!l->comm_text.len || memcmp(l->comm, thread->comm, COMM_SIZE) != 0) {
        memcpy(l->comm, thread->comm, COMM_SIZE);
        buf_clear(&l->comm_text);
        escape_terminal(&l->comm_text, thread->comm);
        buf_putc(&l->comm_text, ' ');
        l->out.failed |= l->comm_text.failed;
    }
    if (padded && l->comm_text.len <= COMM_COLUMNS)
        buf_repeat(&l->out, ' ', COMM_COLUMNS + 1 - l->comm_text.len);
    buf_add(&l->out, buf_text(&l->comm_text), l->comm_text.len);
}

static void add_ids(struct buf *out, unsigned fields, const struct sample *sample)
{
    uint32_t id = fields & FIELD_PID ? sample->pid : sample->tid;
    if (fields & FIELD_PID && fields & FIELD_TID)
        buf_printf(out, "%*d/%-*d ", ID_COLUMNS, (int)id, ID_COLUMNS, (int)sample->tid);
    else if (id > INT32_MAX)
        buf_printf(out, "%*d ", ID_COLUMNS, (int)id);
    else
        add_decimal(out, id, ID_COLUMNS, " ");
}

static void add_time(struct lines *l, uint64_t time)
{
    if (l->options->times != TIME_AS_RECORDED) {
        uint64_t base = l->base_time ? l->base_time : time;
        l->base_time = l->options->times == TIME_SINCE_FIRST ? base : time;
        time -= min_u64(base, time);
    }
    add_decimal(&l->out, time / NS_PER_SEC, 5, ".");
    if (l->options->nanoseconds)
        digits_add(&l->out, time % NS_PER_SEC, 10, 9, '0', ": ");
    else
        digits_add(&l->out, time % NS_PER_SEC / 1000, 10, 6, '0', ": ");
}

/* The columns that samples and other records share. */
static void add_start(struct lines *l, const struct layout *layout, const struct thread *thread,
                      const struct sample *sample, const struct perf_event_header *record)
{
    if (layout->fields & FIELD_COMM)
        add_comm(l, thread, !layout->stack_style);
    if (layout->fields & (FIELD_PID | FIELD_TID))
        add_ids(&l->out, layout->fields, sample);
    if (layout->fields & FIELD_CPU) {
        buf_putc(&l->out, '[');
        digits_add(&l->out, sample->cpu, 10, 3, '0', "] ");
    }
    if (layout->fields & FIELD_MISC)
        details_misc(record, &l->out);
    if (layout->fields & FIELD_TIME)
        add_time(l, sample->time);
}

/* For an address that comes with no mode. */
static struct stack_frame frame_at(const struct process *process, uint64_t addr)
{
    return (struct stack_frame){addr, addr > INT64_MAX && !process_find(process, addr)};
}

static void add_memory(struct lines *l, const struct layout *layout,
                       const struct replayed_sample *hit)
{
    const struct sample *sample = &hit->sample;
    const struct process *process = hit->thread->process;
    struct buf *out = &l->out;
    if (layout->fields & FIELD_ADDR) {
        add_hex(out, sample->address, WORD_COLUMNS);
        if (layout->names_data)
            frames_add(&l->frames, process, frame_at(process, sample->address),
                       layout->fields & ~FIELD_SRCLINE, out);
    }
    if (layout->fields & FIELD_DATA_SRC) {
        digits_add(out, sample->data_source, 16, WORD_COLUMNS, ' ', " ");
        size_t start = out->len;
        details_data_source(sample->data_source, out);
        l->source_columns = max_u64(l->source_columns, out->len - start);
        buf_repeat(out, ' ', l->source_columns - (out->len - start));
    }
    if (layout->fields & FIELD_WEIGHT)
        add_decimal(out, layout->split_weight ? (uint32_t)sample->weight : sample->weight,
                    WORD_COLUMNS, "");
    if (layout->fields & FIELD_INS_LAT)
        add_decimal(out, (uint16_t)(sample->weight >> 32), WORD_COLUMNS, "");
}

static void add_stack(struct lines *l, unsigned style, struct replayed_sample *hit)
{
    const struct stack_frame *stack;
    size_t depth = replay_stack(l->replay, hit, &stack);
    uint64_t most = l->options->most_frames;
    buf_putc(&l->out, '\n');
    for (size_t i = 0; i < min_u64(depth, most); i++)
        frames_add(&l->frames, hit->thread->process, stack[i], style, &l->out);
    if (hit->quality != STACK_CUT || depth >= most)
        return;
    if (style & FIELD_CUT)
        frames_add_cut(style, &l->out);
    else
        l->unmarked_cuts++;
}

static void add_branch_end(struct lines *l, unsigned fields, const struct process *process,
                           uint64_t addr)
{
    unsigned style = STYLE_BRANCH | (fields & FIELD_DSO);
    if (fields & FIELD_BRSTACKSYM) {
        style |= FIELD_SYM | FIELD_SYMOFF;
    } else {
        const struct mapping *mapping = fields & FIELD_BRSTACK ? NULL : process_find(process, addr);
        buf_puts(&l->out, "0x");
        add_hex(&l->out, mapping ? mapping_offset(mapping, addr) : addr, 0);
    }
    if (style != STYLE_BRANCH)
        frames_add(&l->frames, process, frame_at(process, addr), style, &l->out);
}

static void add_branches(struct lines *l, unsigned fields, const struct replayed_sample *hit)
{
    if (fields & FIELD_BRSTACK)
        fields &= ~FIELD_BRSTACKSYM;
    for (size_t i = 0; i < hit->sample.branch_count; i++) {
        uint64_t branch[BRANCH_WORDS];
        memcpy(branch, hit->sample.branches + i * BRANCH_WORDS, sizeof branch);
        buf_puts(&l->out, fields & FIELD_BRSTACKSYM ? "" : " ");
        add_branch_end(l, fields, hit->thread->process, branch[0]);
        buf_putc(&l->out, '/');
        add_branch_end(l, fields, hit->thread->process, branch[1]);
        details_branch(branch[2], &l->out);
    }
}

void lines_add_sample(struct lines *lines, struct replayed_sample *hit)
{
    const struct layout *layout = &lines->layouts.items[hit->event];
    const struct sample *sample = &hit->sample;
    unsigned fields = layout->fields;
    struct buf *out = &lines->out;
    if (!fields)
        return;
    struct perf_event_header header = {PERF_RECORD_SAMPLE, hit->misc};
    add_start(lines, layout, hit->thread, sample, &header);
    if (fields & FIELD_PERIOD)
        add_decimal(out, sample->period, PERIOD_COLUMNS, " ");
    if (fields & FIELD_EVENT)
        buf_add(out, lines->labels.data + layout->label, layout->label_len);
    if (fields & FIELD_TRACE && sample->raw)
        payloads_defer(&lines->payloads, hit, out);
    add_memory(lines, layout, hit);
    if (layout->stack_style) {
        add_stack(lines, layout->stack_style, hit);
    } else if (fields & FIELD_IP) {
        add_hex(out, sample->ip, 1 + WORD_COLUMNS);
        frames_add(&lines->frames, hit->thread->process,
                   (struct stack_frame){sample->ip, hit->in_kernel}, fields, out);
    }
    if (fields & FIELD_UREGS)
        /* A member of a sampled group has its leader's registers, whatever its own mask says. */
        details_registers(sample, sample->read ? lines->group_registers : layout->registers,
                          lines->arch, out);
    if (fields & FIELDS_OF_BRANCHES)
        add_branches(lines, fields, hit);
    buf_putc(out, '\n');
}

static unsigned kind_of(uint32_t type)
{
    switch (type) {
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return SHOW_TASKS;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return SHOW_MAPPINGS;
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        return SHOW_SWITCHES;
    default:
        return type == PERF_RECORD_LOST ? SHOW_LOSS : 0;
    }
}

bool lines_shows(const struct lines *lines, const struct perf_event_header *record)
{
    return lines->options->show & kind_of(record->type) && lines->replay->reader.events.len;
}

void lines_add_record(struct lines *lines, const struct perf_event_header *record, uint64_t time)
{
    struct replay *replay = lines->replay;
    struct sample trailer = {0};
    bool has_trailer = reader_trailer(&replay->reader, record, &trailer);
    uint32_t pid = trailer.pid;
    uint32_t tid = trailer.tid;
    buf_clear(&lines->scratch);
    if (!details_record(record, &pid, &tid, &lines->scratch))
        return;
    if (!has_trailer)
        trailer = (struct sample){.pid = pid, .tid = tid, .time = time};
    const struct thread *thread = thread_get(&replay->processes, (pid_t)pid, (pid_t)tid);
    lines->out.failed |= !thread || lines->scratch.failed;
    if (!thread)
        return;
    /* As in perf, only the CPUs narrow these down: they explain the samples that are shown. */
    const struct cpuset *cpus = replay->options->filter.cpus;
    if (cpus && !cpuset_has(cpus, (int)trailer.cpu))
        return;
    const struct file_event *event = reader_event_by_id(&replay->reader, trailer.id);
    size_t index = event ? (size_t)(event - replay->reader.events.items) : 0;
    add_start(lines, &lines->layouts.items[index], thread, &trailer, record);
    buf_add(&lines->out, buf_text(&lines->scratch), lines->scratch.len);
    buf_putc(&lines->out, '\n');
}
