#include "sys/job.h"

#include <stdio.h>

#include "base/text.h"

static bool number_in(const char *variable, uint64_t *value)
{
    const char *text = getenv(variable);
    return text && text_to_u64(text, value);
}

struct job job_find(void)
{
    /* MPI's variables come first: under mpirun, all ranks inherit the same SLURM_PROCID. */
    static const struct {
        const char *rank, *ranks, *id;
    } launchers[] = {
        {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE"},
        {"PMIX_RANK", "PMIX_SIZE", "PMIX_NAMESPACE"},
        {"PMI_RANK", "PMI_SIZE", "PMI_JOBID"},
        {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_JOB_ID"},
    };
    struct job job = {0};
    array_each(launcher, launchers) {
        uint64_t rank;
        if (!number_in(launcher->rank, &rank))
            continue;
        job = (struct job){true, rank};
        bool by_slurm = launcher == &launchers[ARRAY_LEN(launchers) - 1];
        /* srun --mpi=pmix gives the size only in Slurm's own variable. */
        const char *ranks = getenv("SLURM_PMIX_MAPPING_SERV") && !getenv(launcher->ranks)
                                ? "SLURM_STEP_NUM_TASKS"
                                : launcher->ranks;
        if (!number_in(ranks, &job.ranks) || job.ranks <= rank)
            job.ranks = 0;
        const char *step = by_slurm ? getenv("SLURM_STEP_ID") : NULL;
        snprintf(job.id, sizeof job.id, "%s%s%s", getenv(launcher->id) ?: "", step ? "." : "",
                 step ?: "");
        break;
    }
    return job;
}

void job_to_json(struct json *json)
{
    struct job job = job_find();
    if (job.has_rank)
        json_put_u64(json, "rank", job.rank);
    if (job.ranks)
        json_put_u64(json, "ranks", job.ranks);
    if (job.id[0])
        json_put_string(json, "job", job.id);
}
