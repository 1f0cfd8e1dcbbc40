/* From a replay's samples to the rows of a histogram. */
#include <inttypes.h>

#include "base/bounds.h"
#include "base/text.h"
#include "symbols/image/demangle.h"
#include "symbols/image/short_names.h"
#include "trace/replay/data_names.h"
#include "views/histogram/data_source.h"
#include "views/histogram/histogram.h"

enum {
    CODE_SLOTS = 16384,
    SAMPLE_WEIGHT_STRUCT = 1 << 24, /* Linux 5.12; the latency is its low half */
    BRANCH_MISPREDICTED = 1 << 0,
    BRANCH_PREDICTED = 1 << 1,
    BRANCH_CYCLES_SHIFT = 4,
    NOT_SHOWN = -1,
};

struct named_code {
    uint64_t addr, version;
    bool in_kernel;
    uint32_t texts[CODE_PARTS];
};

struct row_maker {
    struct histogram *histogram;
    struct data_names data;
    struct named_code *codes; /* a cache */
    bool wants[HISTOGRAM_KEYS];
    VEC(int64_t) table_of_event; /* an index plus one, NOT_SHOWN, or 0 if not yet known */
    uint64_t values[HISTOGRAM_KEYS];
    uint64_t other_operations; /* samples that are no access to memory */
    uint64_t unmapped;
    bool knows_sources;
    struct buf scratch;
};

static void row_maker_fini(struct row_maker *maker)
{
    data_names_fini(&maker->data);
    free(maker->codes);
    vec_fini(&maker->table_of_event);
    buf_fini(&maker->scratch);
}

static const char *readable(const struct histogram_options *options, const char *name,
                            struct arena *arena)
{
    if (options->mangled)
        return name;
    name = demangle(name, options->full_names, arena);
    return options->full_names ? name : name_brief(name_without_tier(name, arena), arena);
}

static const char *source_line(struct replay *replay, const struct code_location *location,
                               struct arena *arena)
{
    struct source_frame frames[LIMIT_SOURCE_FRAMES];
    if (!symbolizer_source(replay->symbolizer, location, frames) || !frames[0].path)
        return NULL;
    return arena_printf(arena, "%s:%u", basename(frames[0].path), frames[0].line);
}

static int name_code(struct row_maker *maker, const struct process *process,
                     struct named_code *code)
{
    struct histogram *histogram = maker->histogram;
    struct code_location at;
    TRY(symbolizer_locate(histogram->replay.symbolizer, process, code->addr, code->in_kernel, &at));
    GUARD(arena_fini) struct arena arena = {0};
    const char *texts[CODE_PARTS] = {at.file, at.name};
    if (!at.name)
        texts[CODE_SYMBOL] = code_location_label(&at, &arena);
    else if (!at.function)
        texts[CODE_SYMBOL] = readable(histogram->options, at.name, &arena);
    if (at.function)
        texts[CODE_ADDRESS] = at.name;
    else if (at.name)
        texts[CODE_ADDRESS] =
            arena_printf(&arena, "%s+0x%" PRIx64, texts[CODE_SYMBOL], at.offset - at.start);
    else if (at.image && !code->in_kernel)
        texts[CODE_ADDRESS] = arena_printf(&arena, "%s+0x%" PRIx64, at.file, at.offset);
    else
        texts[CODE_ADDRESS] = arena_printf(&arena, "0x%" PRIx64, code->addr);
    const bool *wants = maker->wants;
    if (wants[BY_LINE] || wants[BY_FROM_LINE] || wants[BY_TO_LINE])
        texts[CODE_LINE] = source_line(&histogram->replay, &at, &arena);
    for (size_t part = 0; part < CODE_PARTS; part++)
        if (wants[BY_FILE + part] || wants[BY_FROM_FILE + part] || wants[BY_TO_FILE + part])
            code->texts[part] = histogram_text(histogram, texts[part]);
    return arena.failed ? -ENOMEM : 0;
}

/* Sets the four keys from `first` on. */
static int set_code(struct row_maker *maker, const struct process *process, uint64_t addr,
                    bool in_kernel, enum histogram_key first)
{
    uint64_t version = in_kernel ? maker->histogram->replay.kernel_changes + 1 : process->version;
    struct named_code *code = &maker->codes[(hash_word(addr + version) >> 32) % CODE_SLOTS];
    if (code->addr != addr || code->version != version || code->in_kernel != in_kernel) {
        *code = (struct named_code){addr, version, in_kernel};
        TRY(name_code(maker, process, code));
    }
    for (size_t part = 0; part < CODE_PARTS; part++)
        maker->values[first + part] = code->texts[part];
    return 0;
}

static int set_leaf(struct row_maker *maker, const struct replayed_sample *sampled)
{
    struct stack_frame leaf = replay_leaf(&maker->histogram->replay, sampled);
    return set_code(maker, sampled->thread->process, leaf.addr, leaf.kind == FRAME_KERNEL, BY_FILE);
}

static void set_text(struct row_maker *maker, enum histogram_key key, const char *text)
{
    if (maker->wants[key])
        maker->values[key] = histogram_text(maker->histogram, text);
}

/* `member` is the event's place in its table. */
static int add(struct row_maker *maker, uint32_t table, uint32_t member,
               const struct histogram_sums *sums)
{
    struct histogram_table *whole = &maker->histogram->tables.items[table];
    struct histogram_row *row;
    TRY(histogram_row(maker->histogram, table, maker->values, &row));
    histogram_add_sums(&row->sums, sums);
    histogram_add_sums(&whole->sums, sums);
    if (row->periods) {
        row->periods[member] = add_saturating(row->periods[member], sums->cost);
        whole->periods[member] = add_saturating(whole->periods[member], sums->cost);
    }
    return 0;
}

static int add_branches(struct row_maker *maker, uint32_t table,
                        const struct replayed_sample *sampled)
{
    const struct process *process = sampled->thread->process;
    for (size_t i = 0; i < sampled->sample.branch_count; i++) {
        const uint64_t *branch = &sampled->sample.branches[i * BRANCH_WORDS];
        uint64_t from = branch[0], to = branch[1], flags = branch[2];
        if (!from && !to)
            continue; /* a part of the CPU's buffer that was not yet filled */
        TRY(set_code(maker, process, from, address_is_kernel(from), BY_FROM_FILE));
        TRY(set_code(maker, process, to, address_is_kernel(to), BY_TO_FILE));
        uint64_t cycles = flags >> BRANCH_CYCLES_SHIFT & UINT16_MAX;
        struct histogram_sums sums = {1,
                                      1,
                                      cycles,
                                      cycles > 0,
                                      flags & BRANCH_MISPREDICTED,
                                      (flags & (BRANCH_MISPREDICTED | BRANCH_PREDICTED)) != 0};
        maker->values[BY_CYCLES] = cycles;
        set_text(maker, BY_MISPREDICT, sums.mispredicted ? "yes" : sums.judged ? "no" : NULL);
        TRY(add(maker, table, 0, &sums));
    }
    return 0;
}

static int set_data(struct row_maker *maker, const struct replayed_sample *sampled)
{
    struct histogram *histogram = maker->histogram;
    const struct sample *sample = &sampled->sample;
    struct data_location data;
    TRY(data_names_locate(&maker->data, &histogram->replay, sampled, &data));
    GUARD(arena_fini) struct arena arena = {0};
    const char *variable =
        data.variable ? readable(histogram->options, data.variable, &arena) : NULL;
    maker->unmapped += data.is_unmapped && !variable;
    set_text(maker, BY_VARIABLE, variable);
    set_text(maker, BY_DATA_OBJECT, data.object);
    if (maker->wants[BY_DATA_SYMBOL])
        set_text(maker, BY_DATA_SYMBOL,
                 variable ? arena_printf(&arena, "%s+0x%" PRIx64, variable, data.within)
                          : arena_printf(&arena, "0x%" PRIx64, sample->address));
    maker->values[BY_DATA_ADDRESS] = sample->address;
    maker->values[BY_PHYS_ADDRESS] = sample->phys_address;
    maker->values[BY_SPACE] = data.space;
    maker->values[BY_PLACE] = data.place;
    return arena.failed ? -ENOMEM : 0;
}

static int add_access(struct row_maker *maker, uint32_t table,
                      const struct replayed_sample *sampled, uint64_t sample_type)
{
    struct histogram *histogram = maker->histogram;
    const struct sample *sample = &sampled->sample;
    uint64_t source =
        sample_type & PERF_SAMPLE_DATA_SRC ? sample->data_source : PERF_MEM_S(LOCK, NA);
    if (!sample->address &&
        (!source_operation(source) || histogram->options->view != VIEW_MEMORY)) {
        maker->other_operations++;
        return 0;
    }
    TRY(set_leaf(maker, sampled));
    TRY(set_data(maker, sampled));
    set_text(maker, BY_OPERATION, source_operation(source));
    set_text(maker, BY_LEVEL, source_level(source, &maker->scratch));
    set_text(maker, BY_SNOOP, source_snoop(source));
    set_text(maker, BY_TLB, source_tlb(source));
    set_text(maker, BY_LOCKED, source_locked(source));
    maker->knows_sources |= source_operation(source) != NULL;
    uint64_t weight =
        sample_type & SAMPLE_WEIGHT_STRUCT ? (uint32_t)sample->weight : sample->weight;
    maker->values[BY_WEIGHT] = weight;
    /* As in perf, an access that has no latency weighs 1. */
    uint64_t cost = histogram->tables.items[table].by_latency ? max_u64(weight, 1) : sample->period;
    return add(maker, table, 0,
               &(struct histogram_sums){
                   1, cost, weight, weight > 0, .loads = source_is_load(source),
                   .stores = source_is_store(source), .contended = source_is_contended(source)});
}

/* A recording that declares no group counts as one, as in perf. */
static void find_group(struct perfdata_reader *reader, uint32_t event,
                       struct histogram_table *table)
{
    struct cursor groups = reader_feature(reader, FEATURE_GROUPS);
    uint32_t count = cursor_u32(&groups);
    uint64_t first = count ? event : 0, end = count ? event + 1 : reader->events.len;
    for (; count && !groups.failed; count--) {
        feature_string(&groups);
        uint64_t leader = cursor_u32(&groups);
        uint64_t members = cursor_u32(&groups);
        if (!groups.failed && leader <= event && event < leader + members) {
            first = leader;
            end = min_u64(leader + members, reader->events.len);
        }
    }
    table->first_event = (uint32_t)(event - (event - first) % LIMIT_GROUP_COLUMNS);
    table->width = (uint32_t)min_u64(end - table->first_event, LIMIT_GROUP_COLUMNS);
}

static bool is_shown(struct histogram *histogram, uint32_t event)
{
    const struct histogram_options *options = histogram->options;
    const struct perf_event_attr *attr = &histogram->replay.reader.events.items[event].attr.f;
    const char *rest =
        options->event ? text_after(replay_event_name(&histogram->replay, event), options->event)
                       : "";
    if (!rest || (*rest && *rest != ':'))
        return false;
    if (options->view == VIEW_BRANCHES)
        return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
               !(attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
    return options->view == VIEW_GROUP || attr->sample_type & PERF_SAMPLE_ADDR;
}

/* Returns the index of the event's table, after adding it if need be. */
static int64_t add_table(struct histogram *histogram, uint32_t event)
{
    const struct perf_event_attr *attr = &histogram->replay.reader.events.items[event].attr.f;
    struct histogram_table table = {event, 1};
    table.by_latency = histogram->options->view == VIEW_MEMORY &&
                       attr->type != PERF_TYPE_SOFTWARE &&
                       attr->sample_type & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT);
    if (histogram->options->view == VIEW_GROUP) {
        find_group(&histogram->replay.reader, event, &table);
        vec_each(known, &histogram->tables)
            if (event - known->first_event < known->width)
                return known - histogram->tables.items;
    }
    table.periods = arena_new(&histogram->arena, uint64_t, table.width);
    TRY(table.periods ? vec_push(&histogram->tables, table) : -ENOMEM);
    return (int64_t)histogram->tables.len - 1;
}

static int check_fields(const struct row_maker *maker, uint64_t sample_type,
                        struct tally_error *err)
{
    const char *name = maker->histogram->replay.reader.name;
    if (maker->wants[BY_SAMPLED_CPU] && !(sample_type & PERF_SAMPLE_CPU))
        return error_set_hint(err, ENODATA, NO_CPUS_FIX, NO_CPUS_ERROR, name);
    if (maker->wants[BY_PHYS_ADDRESS] && !(sample_type & PERF_SAMPLE_PHYS_ADDR))
        return error_set_hint(err, ENODATA, "record with --phys-data",
                              "%.200s has no physical addresses", name);
    return 0;
}

static int take_sample(struct row_maker *maker, const struct replayed_sample *sampled,
                       struct tally_error *err)
{
    struct histogram *histogram = maker->histogram;
    uint64_t sample_type = histogram->replay.reader.events.items[sampled->event].attr.f.sample_type;
    int64_t *known = vec_reach(&maker->table_of_event, sampled->event);
    if (!known)
        return -ENOMEM;
    if (!*known && !is_shown(histogram, sampled->event))
        *known = NOT_SHOWN;
    if (*known == NOT_SHOWN)
        return 0;
    if (!*known) {
        TRY(check_fields(maker, sample_type, err));
        *known = add_table(histogram, sampled->event) + 1;
        if (*known <= 0)
            return -ENOMEM;
    }
    uint32_t table = (uint32_t)*known - 1;
    histogram->tables.items[table].samples++;
    set_text(maker, BY_COMMAND, sampled->thread->comm);
    maker->values[BY_THREAD] = sampled->sample.tid;
    maker->values[BY_PROCESS] = sampled->sample.pid;
    maker->values[BY_SAMPLED_CPU] = sampled->sample.cpu;
    if (histogram->options->view == VIEW_BRANCHES)
        return add_branches(maker, table, sampled);
    if (histogram->options->view != VIEW_GROUP)
        return add_access(maker, table, sampled, sample_type);
    TRY(set_leaf(maker, sampled));
    return add(maker, table, sampled->event - histogram->tables.items[table].first_event,
               &(struct histogram_sums){1, sampled->sample.period});
}

static int check_content(const struct row_maker *maker, struct tally_error *err)
{
    struct histogram *histogram = maker->histogram;
    const struct histogram_options *options = histogram->options;
    const char *name = histogram->replay.reader.name;
    bool has_event = false;
    for (uint32_t event = 0; event < histogram->replay.reader.events.len; event++)
        has_event |= is_shown(histogram, event);
    const char *of = options->event ? " of an event called " : "";
    const char *event = options->event ?: "";
    if (!has_event && options->view == VIEW_BRANCHES)
        return error_set_hint(err, ENODATA, "record with -b", "%.200s has no branch stacks%s%.100s",
                              name, of, event);
    if (options->view & (VIEW_MEMORY | VIEW_CACHE_LINES) &&
        (!has_event || (maker->other_operations && !histogram->rows.len)))
        return error_set_hint(err, ENODATA, "record with --mem, or with -d -e page-faults",
                              "%.200s has no data addresses%s%.100s", name, of, event);
    if (options->view == VIEW_CACHE_LINES && histogram->rows.len && !maker->knows_sources)
        return error_set_hint(err, ENODATA, "record with --mem",
                              "%.200s does not say from which cache its data came", name);
    return 0;
}

static void add_notes(const struct row_maker *maker)
{
    struct histogram *histogram = maker->histogram;
    struct replay *replay = &histogram->replay;
    if (maker->other_operations)
        notes_add(&replay->notes, "left out: %" PRIu64 " sample%s with no data address",
                  maker->other_operations, plural(maker->other_operations));
    if (maker->wants[BY_DATA_OBJECT] && histogram->rows.len && !maker->data.has_data_mappings)
        notes_add(&replay->notes, "the recording has no mappings of data, so they have no names; "
                                  "record it again with -d");
    else if (maker->wants[BY_DATA_OBJECT] && maker->unmapped)
        notes_add(&replay->notes,
                  "[unknown] has %" PRIu64 " sample%s in no known mapping; the kernel does not "
                  "report memory that mremap() moves or grows, as for a large realloc()",
                  maker->unmapped, plural(maker->unmapped));
    filter_check_times(&replay->options->filter, replay->first_time, replay->last_time,
                       &replay->notes);
    if (replay->filtered && !histogram->rows.len)
        notes_add(&replay->notes, "the filters leave no sample");
}

static int collect(struct row_maker *maker, struct tally_error *err)
{
    struct histogram *histogram = maker->histogram;
    struct replayed_record record;
    for (int more; (more = replay_next(&histogram->replay, &record, err));) {
        TRY(more);
        int rc = record.kind == REPLAY_SAMPLE ? take_sample(maker, &record.at, err)
                                              : data_names_take(&maker->data, &record);
        if (rc == -E2BIG)
            return error_set_hint(err, E2BIG, "choose fewer samples with --time, or fewer keys",
                                  "%s would need over %d rows",
                                  histogram_view_flag(histogram->options->view),
                                  LIMIT_HISTOGRAM_ROWS);
        if (error_is_shortage(-rc))
            return error_shortage(err, -rc);
        TRY(rc);
    }
    return 0;
}

int histogram_read(struct histogram *histogram, const struct histogram_options *options,
                   struct replay_options *source, struct tally_error *err)
{
    *histogram = (struct histogram){
        options, options->keys.len ? options->keys : histogram_default_keys(options->view)};
    source->look_ahead = true;
    source->kinds = options->view & (VIEW_MEMORY | VIEW_CACHE_LINES) ? DATA_NAME_KINDS : 0;
    TRY(replay_open(&histogram->replay, source, err));
    GUARD(row_maker_fini) struct row_maker maker = {histogram};
    maker.codes = calloc(CODE_SLOTS, sizeof *maker.codes);
    if (!maker.codes || vec_push(&histogram->texts, NULL) < 0)
        return error_oom(err);
    for (size_t i = 0; i < histogram->keys.len; i++)
        maker.wants[histogram->keys.items[i]] = true;
    int rc = collect(&maker, err);
    replay_hide_progress(&histogram->replay);
    TRY(rc);
    TRY(check_content(&maker, err));
    add_notes(&maker);
    histogram_sort(histogram);
    if (histogram->arena.failed || maker.scratch.failed)
        return error_oom(err);
    return replay_check(&histogram->replay, err);
}
