#include "views/script/counts.h"

#include <inttypes.h>

#include "base/escape.h"
#include "io/sink.h"

/* As in perf, the figures are those of the interval, unscaled. */
static void add_round(const struct count_reader *counts, struct buf *out)
{
    const struct count_round *round = &counts->round;
    if (counts->rounds == 1)
        buf_printf(out, "%3s %8s %15s %15s %15s %15s %s\n", "CPU", "THREAD", "VAL", "ENA", "RUN",
                   "TIME", "EVENT");
    vec_each(count, &round->counts) {
        struct reading change = reading_minus(count->reading, count->before);
        if (round->events.items[count->event].flags & (COUNTED_SNAPSHOT | COUNTED_FAILED))
            change.raw = count->reading.raw;
        buf_printf(out, "%3d %8" PRId64 " %15" PRIu64 " %15" PRIu64 " %15" PRIu64 " %15" PRIu64 " ",
                   count->cpu, round->threads.items[count->thread].tid, change.raw, change.enabled,
                   change.running, round->time_ns);
        escape_terminal(out, reader_event_name(counts->reader, count->event));
        buf_putc(out, '\n');
    }
}

static bool has_fields(const struct field_choice *choice)
{
    array_each(kind, choice->kinds)
        if (kind->asked || kind->dropped || kind->replaced)
            return true;
    return false;
}

int script_print_counts(const struct script_options *options, struct replay *replay,
                        struct tally_error *err)
{
    struct perfdata_reader *reader = &replay->reader;
    if (replay->options->filter.active || options->header || has_fields(&options->fields))
        return error_set(err, EINVAL,
                         "%.200s has counts, to which -F, --header and filters do not apply",
                         reader->name);
    GUARD(count_reader_fini) struct count_reader counts = {reader};
    GUARD(buf_fini) struct buf out = {0};
    for (int rc; (rc = count_reader_next(&counts, err)) != 0; buf_clear(&out)) {
        TRY(rc);
        add_round(&counts, &out);
        out.failed |= reader->arena.failed;
        rc = buf_write(&out, STDOUT_FILENO);
        if (rc < 0)
            return rc == -EPIPE ? 0 : error_stdout(err, -rc);
    }
    vec_each(line, &counts.notes.lines)
        say("tally: note: %s", *line);
    if (reader->damage)
        say("tally: warning: %s is incomplete: %s", reader->name, reader->damage);
    return 0;
}
