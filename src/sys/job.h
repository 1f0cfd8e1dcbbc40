/* This process's place in an MPI or Slurm job, from its launcher's environment. */
#pragma once

#include "base/json.h"

struct job {
    bool has_rank;
    uint64_t rank;  /* 0 outside a job */
    uint64_t ranks; /* 0 if the launcher does not say */
    char id[128];   /* the same in each rank of one launch; "" if unknown */
};

struct job job_find(void);
/* Writes those of the members `rank`, `ranks` and `job` that are known. */
void job_to_json(struct json *json);
