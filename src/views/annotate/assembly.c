#include "views/annotate/assembly.h"

#include <inttypes.h>

#include "model/profile/offsets.h"
#include "symbols/image/demangle.h"
#include "trace/symbolizer/code.h"

/* The state while one function's ranges are added. */
struct assembler {
    struct annotation *annotation;
    const struct annotation_input *input;
    struct symbolizer *symbolizer;
    const struct annotated_function *annotated;
    struct function_assembly *assembly;
    uint64_t bytes, misplaced;
};

static void drop_ranges(struct function_assembly *assembly)
{
    vec_each(range, &assembly->ranges) {
        vec_fini(&range->decoded);
        vec_fini(&range->loops);
    }
    vec_fini(&assembly->ranges);
    vec_fini(&assembly->notes);
}

void annotation_fini(struct annotation *annotation)
{
    vec_each(assembly, &annotation->functions)
        drop_ranges(assembly);
    vec_fini(&annotation->functions);
    listing_fini(&annotation->listing);
    profile_fini(&annotation->lined);
    arena_fini(&annotation->arena);
}

static const char *shown_name(struct assembler *a, const char *symbol)
{
    struct arena *arena = &a->annotation->arena;
    const struct profile *profile = a->input->profile;
    const char *name = profile_shown_name(profile, symbol, arena);
    return arena_strdup(arena, profile->keep & KEEP_PARAMETERS ? name : name_brief(name, arena));
}

static int add_note(struct assembler *a, const char *note)
{
    string_vec *notes = &a->assembly->notes;
    return !note || string_vec_has(notes, note) ? 0 : vec_push(notes, note);
}

/* As objdump writes it for a whole binary: "call 1139 <parse+0x10>". The name may show that the
 * flow ends here. */
static int name_target(struct assembler *a, const struct function_code *code,
                       struct decoded_instruction *decoded, const char **text)
{
    struct arena *arena = &a->annotation->arena;
    struct target_name target;
    *text = decoded->text;
    if (!decoded->has_target)
        return 0;
    TRY(symbolizer_name_target(a->symbolizer, code, decoded, &target));
    if (decoded->flow == FLOW_CALL && target.name && !target.offset &&
        symbol_never_returns(target.name))
        decoded->flow = FLOW_END;
    const char *label = "";
    if (target.name && target.offset)
        label =
            arena_printf(arena, " <%s+0x%" PRIx64 ">", shown_name(a, target.name), target.offset);
    else if (target.name)
        label = arena_printf(arena, " <%s>", shown_name(a, target.name));
    *text = arena_printf(arena, "%.*s %" PRIx64 "%s", (int)(strrchr(*text, ' ') - *text), *text,
                         decoded->target, label);
    return 0;
}

static int add_frames(struct assembler *a, const struct code_range *range,
                      const struct code_location *place, struct annotated_instruction *instruction)
{
    struct source_frame frames[LIMIT_SOURCE_FRAMES];
    size_t count = symbolizer_source(a->symbolizer, place, frames);
    instruction->is_foreign = range->is_host;
    if (!count)
        return 0;
    frames[count - 1].function = range->name;
    for (size_t i = 0; i + 1 < count; i++) {
        frames[i].function = shown_name(a, frames[i].function ?: "[inlined]");
        instruction->is_foreign &= !streq(frames[i].function, a->annotated->whole.function->brief);
    }
    instruction->frame_count = count;
    instruction->frames = arena_copy(&a->annotation->arena, frames, count * sizeof *frames);
    return instruction->frames ? 0 : -ENOMEM;
}

static void charge_site(struct assembler *a, struct code_range *range, uint64_t address,
                        const struct line_cost *cost)
{
    size_t index = vec_count_up_to(&range->decoded, address, address) - 1;
    struct annotated_instruction *instruction = &range->instructions[index];
    instruction->samples += cost->samples;
    instruction->self += cost->self;
    instruction->total += cost->total;
    instruction->is_foreign = false;
    if (range->decoded.items[index].address != address)
        a->misplaced += cost->samples;
}

static int fill_range(struct assembler *a, struct code_range *range,
                      const struct function_code *code, const struct code_site *sites, size_t count)
{
    range->instructions =
        arena_new(&a->annotation->arena, struct annotated_instruction, range->decoded.len);
    if (!range->instructions)
        return -ENOMEM;
    range->name = code->name           ? shown_name(a, code->name)
                  : !sites->is_inlined ? a->annotated->whole.function->brief
                                       : "[unknown]";
    range->is_host = true;
    for (size_t i = 0; i < count; i++)
        range->is_host &= sites[i].is_inlined;
    for (size_t i = 0; i < range->decoded.len; i++) {
        struct decoded_instruction *decoded = &range->decoded.items[i];
        struct code_location place = {code->image,
                                      code->start + (decoded->address - code->code.address)};
        TRY(name_target(a, code, decoded, &range->instructions[i].text));
        TRY(add_frames(a, range, &place, &range->instructions[i]));
    }
    for (size_t i = 0; i < count; i++)
        charge_site(a, range, code->code.address + (sites[i].offset - code->start), &sites[i].cost);
    TRY(add_note(a, code->remark));
    return range_find_loops(range, a->annotated->whole.total);
}

/* Adds the code around the first site. Returns how many sites lie in it, or a negative errno. */
static int add_range(struct assembler *a, const struct code_site *sites, size_t left,
                     struct tally_error *err)
{
    if (a->annotated->whole.function->of_runtime)
        return error_set_hint(err, ENODATA, "without --asm, annotate shows its source lines",
                              "its runtime's frames give lines of source, not addresses of code");
    if (sites->mapping == NO_MAPPING)
        return error_set(err, ENODATA, "no known binary was mapped at its address");
    struct arena *arena = &a->annotation->arena;
    struct function_code code;
    TRY(symbolizer_read_code(a->symbolizer, loader_image(a->input->loader, sites->mapping),
                             sites->offset, arena, &code, err));
    /* A caller's address is inside its call, where decoding cannot begin. */
    if (code.is_unbounded && !sites->cost.samples)
        return error_set(err, ENODATA, "no symbol or unwind rule says where it begins");
    a->bytes += code.code.size;
    if (a->bytes > LIMIT_DISASSEMBLY || a->assembly->ranges.len >= LIMIT_CODE_RANGES)
        return error_set_hint(err, ENODATA, "name one of the functions that it is inlined into",
                              "its copies are in over %d functions or %d MiB of code",
                              LIMIT_CODE_RANGES, LIMIT_DISASSEMBLY >> 20);
    size_t count = 1;
    while (count < left && sites[count].mapping == sites->mapping &&
           sites[count].offset - code.start < code.code.size)
        count++;
    if (vec_push(&a->assembly->ranges, (struct code_range){0}) < 0)
        return error_oom(err);
    struct code_range *range = vec_last(&a->assembly->ranges);
    TRY(disassemble(&code.code, a->input->objdump, arena, &range->decoded, err));
    return fill_range(a, range, &code, sites, count) < 0 ? error_oom(err) : (int)count;
}

/* A function gets all of its samples or no instructions, so that they always add up. */
static int assemble(struct assembler *a, struct tally_error *err)
{
    struct tally_error *missing = &a->assembly->missing;
    const struct listing *listing = &a->annotation->listing;
    const struct code_site *at = &listing->sites.items[a->annotated->first_site];
    for (const struct code_site *end = at + a->annotated->site_count; at < end;) {
        int count = add_range(a, at, (size_t)(end - at), missing);
        if (count < 0) {
            drop_ranges(a->assembly);
            return error_if_shortage(err, count);
        }
        at += count;
    }
    const struct function *function = a->annotated->whole.function;
    struct arena *arena = &a->annotation->arena;
    const char *no_lines = function->why_no_source && !function->source
                               ? arena_printf(arena, "no source lines: %s", function->why_no_source)
                               : NULL;
    const char *misplaced =
        a->misplaced
            ? arena_printf(arena,
                           "%" PRIu64 " of its samples are not at the start of an "
                           "instruction, so the decoding is wrong there or the code changed",
                           a->misplaced)
            : NULL;
    return add_note(a, no_lines) < 0 || add_note(a, misplaced) < 0 ? error_oom(err) : 0;
}

static const char *skid_of(const struct annotation_input *input)
{
    const struct perfdata_reader *reader = &loader_replay(input->loader)->reader;
    if (input->event >= reader->events.len)
        return NULL;
    const union perf_attr *attr = &reader->events.items[input->event].attr;
    if (profile_total(input->profile, input->event).is_time)
        return "skid: a timer interrupts after a slow instruction ends, so its samples are usually "
               "on the next one";
    if (attr->f.type == PERF_TYPE_SOFTWARE || attr->f.type == PERF_TYPE_TRACEPOINT)
        return NULL;
    if (attr->f.type == PERF_TYPE_BREAKPOINT)
        return "skid: on x86 a watchpoint's samples are on the instruction after the access";
    if (attr->f.precise_ip >= 2)
        return NULL;
    return attr->f.precise_ip ? "skid: a sample is usually one instruction late; record the event "
                                "with :pp to avoid that"
                              : "skid: the event is not precise, so a sample may be many "
                                "instructions late; record it with :pp if the CPU allows";
}

/*
 * A function that has a symbol needs the lines of no other. If there is none of that name, it may
 * have been inlined anywhere.
 */
static int read_lines(struct annotation *annotation, const struct annotation_input *input)
{
    const struct profile *profile = input->profile;
    GUARD(listing_fini) struct listing symbols = {0};
    int rc = listing_init(&symbols, profile, input->event, input->name, input->file, NULL);
    bool *wanted = arena_new(&annotation->arena, bool, profile->table.functions.len + 1);
    if (!wanted || rc == -ENOMEM)
        return -ENOMEM;
    vec_each(line, &symbols.lines)
        wanted[line->function - profile->table.functions.items] = true;
    return profile_with_lines(&annotation->lined, profile, input->loader, rc == 0 ? wanted : NULL);
}

int annotation_init(struct annotation *annotation, const struct annotation_input *input,
                    struct tally_error *err)
{
    *annotation = (struct annotation){.skid = skid_of(input)};
    struct replay *replay = loader_replay(input->loader);
    if (read_lines(annotation, input) < 0)
        return error_oom(err);
    TRY(replay_check(replay, err));
    TRY(listing_init(&annotation->listing, &annotation->lined, input->event, input->name,
                     input->file, err));
    vec_each(annotated, &annotation->listing.functions) {
        if (vec_push(&annotation->functions, (struct function_assembly){0}) < 0)
            return error_oom(err);
        TRY(assemble(&(struct assembler){annotation, input, replay->symbolizer, annotated,
                                         vec_last(&annotation->functions)},
                     err));
    }
    return annotation->arena.failed ? error_oom(err) : replay_check(replay, err);
}

int annotation_check(const struct annotation *annotation, struct tally_error *err)
{
    vec_each(assembly, &annotation->functions)
        if (assembly->ranges.len)
            return 0;
    const struct tally_error *missing = &annotation->functions.items->missing;
    return error_set_hint(err, ENODATA, missing->hint, "cannot show the instructions of %.200s: %s",
                          annotation->listing.functions.items->whole.function->brief,
                          missing->message);
}
