/* The plan that `stat` would run, for people or as JSON. Nothing is opened or run. */
#pragma once

#include "cmd/stat/request.h"
#include "io/table.h"

int explain_text(struct stat_request *request, const struct look *look, struct buf *out,
                 struct tally_error *err);
int explain_json(struct stat_request *request, struct buf *out, struct tally_error *err);
