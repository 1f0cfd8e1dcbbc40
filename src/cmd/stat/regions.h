/* --regions: passes stat's events to the command's libtally, and gathers its processes' reports. */
#pragma once

#include "cmd/stat/request.h"
#include "lib/region/summary.h"

/* A zeroed struct means that --regions was not given; every call accepts it. */
struct stat_regions {
    const struct stat_request *request;
    DIR *entries;      /* of the folder */
    struct buf folder; /* where the reports go */
    struct region_summary summary;
};

/* Sets TALLY_EVENTS and TALLY_OUTPUT for the command. */
int regions_prepare(struct stat_regions *regions, const struct stat_request *request,
                    struct tally_error *err);
/* A report that cannot be read gets a note. Returns 0, or the negative errno of a shortage. */
int regions_collect(struct stat_regions *regions, struct notes *notes);
void regions_fini(struct stat_regions *regions);

void regions_to_text(const struct stat_regions *regions, const struct look *look, struct buf *out);
void regions_to_json(const struct stat_regions *regions, struct json *json);
