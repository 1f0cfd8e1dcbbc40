#include "views/annotate/assembly.h"

static void put_source(const struct annotated_instruction *instruction, struct json *json)
{
    const struct source_frame *frames = instruction->frames;
    if (!instruction->frame_count)
        return;
    json_put_string(json, "path", frames->path);
    json_put_u64(json, "line", frames->line);
    if (instruction->frame_count == 1)
        return;
    json_open_array(json, "inlined", JSON_FLAT);
    for (size_t i = 0; i + 1 < instruction->frame_count; i++)
        json_put_string(json, NULL, frames[i].function);
    json_close_array(json);
}

static void put_instructions(const struct code_range *range, struct json *json)
{
    for (size_t i = 0; i < range->decoded.len; i++) {
        const struct annotated_instruction *instruction = &range->instructions[i];
        if (instruction->is_foreign)
            continue;
        json_open_object(json, NULL, JSON_FLAT);
        json_put_hex(json, "address", range->decoded.items[i].address);
        json_put_string(json, "text", instruction->text);
        json_put_u64(json, "samples", instruction->samples);
        json_put_u64(json, "self", instruction->self);
        json_put_u64(json, "total", instruction->total);
        put_source(instruction, json);
        json_close_object(json);
    }
}

static void put_loop(const struct code_range *range, const struct hot_loop *loop, struct json *json)
{
    json_open_object(json, NULL, JSON_FLAT);
    json_put_hex(json, "first", range->decoded.items[loop->first].address);
    json_put_hex(json, "last", range->decoded.items[loop->last].address);
    json_put_u64(json, "samples", loop->samples);
    json_put_u64(json, "self", loop->self);
    json_put_u64(json, "instructions", loop->instructions);
    json_put_u64(json, "calls", loop->calls);
    json_put_u64(json, "vector_instructions", loop->vectors);
    json_put_u64(json, "vector_moves", loop->vector_moves);
    json_put_u64(json, "scalar_float_instructions", loop->scalar_floats);
    if (loop->most_bits == VECTOR_SCALABLE)
        json_put_bool(json, "scalable", true);
    else if (loop->vectors)
        json_put_u64(json, "vector_bits", loop->most_bits);
    json_close_object(json);
}

static void put_assembly(const void *context, size_t function, struct json *json)
{
    const struct annotation *annotation = context;
    const struct function_assembly *assembly = &annotation->functions.items[function];
    if (!assembly->ranges.len) {
        json_put_string(json, "why_no_instructions", assembly->missing.message);
        return;
    }
    json_open_array(json, "instructions", JSON_LINES);
    vec_each(range, &assembly->ranges)
        put_instructions(range, json);
    json_close_array(json);
    json_open_array(json, "loops", JSON_LINES);
    vec_each(range, &assembly->ranges)
        vec_each(loop, &range->loops)
            put_loop(range, loop, json);
    json_close_array(json);
    json_put_string(json, "skid", annotation->skid);
    json_put_strings(json, "notes", &assembly->notes);
}

int annotation_to_json(const struct annotation *annotation, const struct listing_options *options,
                       struct buf *out, struct tally_error *err)
{
    struct listing_options extended = *options;
    extended.put_more = put_assembly;
    extended.more = annotation;
    return listing_to_json(&annotation->listing, &extended, out, err);
}
