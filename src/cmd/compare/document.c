#include "cmd/compare/document.h"

#include "base/json.h"

static void put_measure(struct json *json, const struct compared_quantity *quantity,
                        const struct quantity_samples *measure)
{
    const struct sample_summary *summary = &measure->summary;
    enum tally_state state = quantity->estimated ? TALLY_ESTIMATED : TALLY_COUNTED;
    bool absent = !summary->count && quantity->absent.reason;
    json_open_object(json, NULL, JSON_FLAT);
    json_put_string(json, "event", quantity->name);
    json_put_string(json, "unit", quantity->unit);
    json_put_string(json, "state", state_name(absent ? quantity->absent.state : state));
    if (absent)
        json_put_string(json, "reason", quantity->absent.reason);
    json_put_double(json, "median", summary->median);
    json_put_double(json, "spread", summary->spread);
    json_put_double(json, "mean", summary->mean);
    json_put_double(json, "min", summary->min);
    json_put_double(json, "max", summary->max);
    json_put_u64(json, "outliers", summary->outliers);
    json_open_array(json, "samples", JSON_FLAT);
    vec_each(sample, &measure->samples)
        json_put_double(json, NULL, *sample);
    json_close_array(json);
    json_close_object(json);
}

static void put_commands(struct json *json, const struct comparison *comparison)
{
    json_open_array(json, "commands", JSON_LINES);
    vec_each(command, &comparison->commands) {
        json_open_object(json, NULL, JSON_LINES);
        json_put_string(json, "command", command->line);
        json_put_u64(json, "failures", command->failures);
        json_open_array(json, "events", JSON_LINES);
        for (size_t i = 0; i < comparison->quantities.len; i++)
            put_measure(json, &comparison->quantities.items[i], &command->measures[i]);
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
}

static void open_entry(struct json *json, const struct comparison *comparison,
                       const struct compared_command *command, size_t quantity)
{
    json_open_object(json, NULL, JSON_FLAT);
    json_put_string(json, "command", command->line);
    json_put_u64(json, "command_index", (uint64_t)(command - comparison->commands.items));
    json_put_string(json, "event", comparison->quantities.items[quantity].name);
}

static void put_comparisons(struct json *json, const struct comparison *comparison)
{
    json_open_array(json, "comparisons", JSON_LINES);
    vec_each(command, &comparison->commands) {
        for (size_t i = 0; command->reference && i < comparison->quantities.len; i++) {
            const struct estimate *estimate = &command->measures[i].estimate;
            if (!estimate->known)
                continue;
            open_entry(json, comparison, command, i);
            json_put_double(json, "ratio", estimate->ratio);
            json_put_double(json, "ci_low", estimate->low);
            json_put_double(json, "ci_high", estimate->high);
            json_put_string(json, "verdict", verdict_name(estimate->verdict));
            json_put_string(json, "against", command->reference->line);
            json_put_double(json, "against_median", command->reference->measures[i].summary.median);
            json_close_object(json);
        }
    }
    json_close_array(json);
}

static void put_gates(struct json *json, const struct comparison *comparison)
{
    json_open_array(json, "gates", JSON_LINES);
    vec_each(gate, &comparison->gates) {
        vec_each(command, &comparison->commands) {
            if (!command->reference)
                continue;
            open_entry(json, comparison, command, gate->quantity);
            json_put_double(json, "limit_percent", gate->percent);
            json_put_string(json, "state", gate_state_name(gate_state(gate, command)));
            json_close_object(json);
        }
    }
    json_close_array(json);
}

void document_write(const struct comparison *comparison, struct buf *out)
{
    static const char *const endings[] = {"runs", "precision", "time", "signal", "failure"};
    struct json json = {.out = out};
    json_open_object(&json, NULL, JSON_LINES);
    json_put_u64(&json, "schema", COMPARE_SCHEMA);
    json_put_string(&json, "kind", "compare");
    json_open_object(&json, "machine", JSON_FLAT);
    for (size_t i = 0; i < PLATFORM_TRAITS; i++)
        json_put_string(&json, platform_trait_name(i), comparison->platform.traits[i]);
    json_close_object(&json);
    json_put_string(&json, "baseline", comparison->baseline);
    json_put_u64(&json, "runs", comparison->rounds);
    json_put_u64(&json, "warmup_runs", comparison->warmups);
    json_put_u64(&json, "elapsed_ns", comparison->elapsed_ns);
    json_put_string(&json, "ended_by", endings[comparison->end_reason]);
    json_put_strings(&json, "notes", &comparison->notes.lines);
    put_comparisons(&json, comparison);
    put_gates(&json, comparison);
    put_commands(&json, comparison);
    json_close_object(&json);
}
