/* Chooses among the sources of samples. */
#include "trace/sources/bpf/copier.h"
#include "trace/sources/pause/pause.h"
#include "trace/sources/perf_source.h"
#include "trace/sources/python_target.h"

/* A program on a tracepoint runs for all the machine's tasks, so only a user may ask for it. */
static bool wants_bpf(const struct setup *setup)
{
    return setup->stacks == STACKS_UNWOUND &&
           (setup->sampler == SAMPLER_BPF ||
            (setup->sampler == SAMPLER_AUTO && !stack_copier_would_trace(setup)));
}

static void close_failed(struct sample_source **source)
{
    if (*source)
        (*source)->ops->close(*source);
    *source = NULL;
}

/* With events of the user's choice, or with --wall, perf events give what pausing cannot. */
static int pauses_for_python(const struct setup *setup)
{
    const struct selection *selection = &setup->selection;
    if (!setup->may_pause_python || !pause_can_serve(setup))
        return false;
    int rc = target_is_python(selection);
    if (rc <= 0)
        return rc;
    rc = pause_probe(NULL)
             ?: selection->pids.len || selection->tids.len ? pause_probe_attach(NULL)
                                                           : 0;
    return error_if_shortage(NULL, rc) ?: rc == 0;
}

int sample_source_open(struct sample_source **source, struct setup *setup, pid_t child,
                       struct notes *notes, struct tally_error *err)
{
    if (setup->sampler == SAMPLER_PAUSE || pause_is_only_way(setup)) {
        setup->sampler_used = SAMPLER_PAUSE;
        return pause_source_open(source, setup, child, notes, err);
    }
    if (wants_bpf(setup)) {
        setup->sampler_used = SAMPLER_BPF;
        int rc = bpf_source_open(source, setup, child, notes, err);
        if (rc == 0 || setup->sampler == SAMPLER_BPF || error_is_shortage(-rc))
            return rc;
        close_failed(source);
        rc = pauses_for_python(setup);
        TRY(error_if_shortage(err, rc));
        if (rc) {
            setup->sampler_used = SAMPLER_PAUSE;
            rc = pause_source_open(source, setup, child, notes, err);
            if (rc == 0)
                notes_add(notes,
                          "without BPF, Python's frames are read by pausing the program for each "
                          "sample; --sampler perf gives only its machine code, with no pause");
            if (rc != -EBUSY) /* perf events can sample a process that has a debugger */
                return rc;
            close_failed(source);
        }
    } else if (setup->sampler == SAMPLER_BPF) {
        notes_add(notes, "with this --call-graph no stack is copied, so BPF is not used");
    }
    setup->sampler_used = SAMPLER_PERF;
    return perf_source_open(source, setup, child, notes, err);
}
