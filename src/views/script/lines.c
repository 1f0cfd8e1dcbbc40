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

struct event_layout {
    unsigned fields;
    unsigned stack_style; /* 0 if no stack is shown */
    size_t label, label_len;
    uint64_t registers;
    bool split_weight;
    bool names_data; /* perf looks up the data address only for page faults */
};

void lines_fini(struct script_lines *lines)
{
    frames_fini(&lines->frames);
    payloads_fini(&lines->payloads);
    vec_fini(&lines->layouts);
    buf_fini(&lines->out);
    buf_fini(&lines->labels);
    buf_fini(&lines->comm_text);
}

static int lay_out_event(struct script_lines *l, uint32_t event, size_t columns,
                         struct tally_error *err)
{
    const union perf_attr *attr = &l->replay->reader.events.items[event].attr;
    const char *name = replay_event_name(l->replay, event);
    uint64_t type = attr->f.sample_type;
    bool stacks = !l->options->hide_stacks && type & PERF_SAMPLE_CALLCHAIN;
    bool silent = perf_is_software(attr, PERF_COUNT_SW_DUMMY);
    struct event_layout layout = {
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

int lines_lay_out(struct script_lines *lines, struct tally_error *err)
{
    enum {
        MOST_LABEL_COLUMNS = 256 /* so that one long name does not pad every line */
    };
    struct replay *replay = lines->replay;
    lines->payloads.replay = replay;
    lines->frames.symbolizer = replay->symbolizer;
    lines->frames.mangled = lines->options->mangled;
    lines->frames.full_names = lines->options->full_names;
    lines->frames.full_paths = lines->options->full_paths;
    lines->frames.as_perf = replay->options->as_perf;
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
    /* Payloads change the positions in the text. */
    lines->frames.inserts = !(lines->recorded & PERF_SAMPLE_RAW);
    lines->label_columns = columns;
    while (lines->layouts.len < replay->reader.events.len)
        TRY(lay_out_event(lines, (uint32_t)lines->layouts.len, columns, err));
    return 0;
}

static void add_comm(struct script_lines *l, const struct thread *thread, bool padded)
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

static void add_time(struct script_lines *l, uint64_t time)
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
static void add_start(struct script_lines *l, const struct event_layout *layout,
                      const struct replayed_sample *at, const char *flag)
{
    const struct sample *sample = &at->sample;
    if (layout->fields & FIELD_COMM)
        add_comm(l, at->thread, !layout->stack_style);
    if (layout->fields & (FIELD_PID | FIELD_TID))
        add_ids(&l->out, layout->fields, sample);
    if (layout->fields & FIELD_CPU) {
        buf_putc(&l->out, '[');
        digits_add(&l->out, sample->cpu, 10, 3, '0', "] ");
    }
    if (layout->fields & FIELD_MISC)
        details_misc(at->misc, flag, &l->out);
    if (layout->fields & FIELD_TIME)
        add_time(l, sample->time);
}

/* For an address that comes with no CPU mode. */
static void add_address(struct script_lines *l, const struct process *process, uint64_t addr,
                        unsigned style)
{
    bool in_kernel = addr > INT64_MAX && !process_find(process, addr);
    struct stack_frame frame = {addr, .kind = in_kernel ? FRAME_KERNEL : FRAME_USER};
    frames_add(&l->frames, process, &frame, style, &l->out);
}

static void add_memory(struct script_lines *l, const struct event_layout *layout,
                       const struct replayed_sample *sampled)
{
    const struct sample *sample = &sampled->sample;
    const struct process *process = sampled->thread->process;
    struct buf *out = &l->out;
    if (layout->fields & FIELD_ADDR) {
        add_hex(out, sample->address, WORD_COLUMNS);
        if (layout->names_data)
            add_address(l, process, sample->address, layout->fields & ~FIELD_SRCLINE);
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

static void add_stack(struct script_lines *l, unsigned style, struct replayed_sample *sampled)
{
    const struct stack_frame *stack;
    size_t depth = replay_chain(l->replay, sampled, &stack);
    uint64_t most = l->options->max_frames;
    buf_putc(&l->out, '\n');
    frames_add_stack(&l->frames, sampled->thread->process, stack, min_u64(depth, most), style,
                     &l->out);
    bool is_cut = sampled->quality == STACK_CUT;
    if ((!is_cut && sampled->quality != STACK_JOINED) || depth >= most)
        return;
    if (style & FIELD_CUT)
        frames_add_mark(is_cut ? "[cut]" : "[joined]", style, &l->out);
    else if (is_cut)
        l->unmarked_cuts++;
    else
        l->unmarked_joins++;
}

static void add_branch_end(struct script_lines *l, unsigned fields, const struct process *process,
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
        add_address(l, process, addr, style);
}

static void add_branches(struct script_lines *l, unsigned fields,
                         const struct replayed_sample *sampled)
{
    if (fields & FIELD_BRSTACK)
        fields &= ~FIELD_BRSTACKSYM;
    for (size_t i = 0; i < sampled->sample.branch_count; i++) {
        uint64_t branch[BRANCH_WORDS];
        memcpy(branch, sampled->sample.branches + i * BRANCH_WORDS, sizeof branch);
        buf_puts(&l->out, fields & FIELD_BRSTACKSYM ? "" : " ");
        add_branch_end(l, fields, sampled->thread->process, branch[0]);
        buf_putc(&l->out, '/');
        add_branch_end(l, fields, sampled->thread->process, branch[1]);
        details_branch(branch[2], &l->out);
    }
}

void lines_add_sample(struct script_lines *lines, struct replayed_sample *sampled)
{
    const struct event_layout *layout = &lines->layouts.items[sampled->event];
    const struct sample *sample = &sampled->sample;
    unsigned fields = layout->fields;
    struct buf *out = &lines->out;
    if (!fields)
        return;
    const struct process *process;
    struct stack_frame upcoming;
    if (replay_upcoming(lines->replay, &process, &upcoming))
        frames_prefetch(&lines->frames, process, &upcoming);
    add_start(lines, layout, sampled, "");
    if (fields & FIELD_PERIOD)
        add_decimal(out, sample->period, PERIOD_COLUMNS, " ");
    if (fields & FIELD_EVENT)
        buf_add(out, lines->labels.data + layout->label, layout->label_len);
    if (fields & FIELD_TRACE && sample->raw)
        payloads_defer(&lines->payloads, sampled, out);
    add_memory(lines, layout, sampled);
    if (layout->stack_style) {
        add_stack(lines, layout->stack_style, sampled);
    } else if (fields & FIELD_IP) {
        add_hex(out, sample->ip, 1 + WORD_COLUMNS);
        frames_add(&lines->frames, sampled->thread->process,
                   &(struct stack_frame){sample->ip,
                                         .kind = sampled->in_kernel ? FRAME_KERNEL : FRAME_USER},
                   fields, out);
    }
    if (fields & FIELD_UREGS)
        /* A member of a sampled group has its leader's registers, whatever its own mask says. */
        details_registers(sample, sample->read ? lines->group_registers : layout->registers,
                          lines->arch, out);
    if (fields & FIELDS_OF_BRANCHES)
        add_branches(lines, fields, sampled);
    buf_putc(out, '\n');
}

void lines_add_record(struct script_lines *lines, const struct replayed_record *record)
{
    /* As in perf, only -C filters these records, since they explain the samples that are shown. */
    const struct cpuset *cpus = lines->replay->options->filter.cpus;
    if (cpus && !cpuset_has(cpus, (int)record->at.sample.cpu))
        return;
    add_start(lines, &lines->layouts.items[record->at.event], &record->at, details_flag(record));
    details_record(record, &lines->out);
    buf_putc(&lines->out, '\n');
}
