/* The metrics of one page, each worked out over its ledger's window. */
#pragma once

#include "cmd/serve/ledger.h"

struct figure {
    const char *labels;
    const char *remark; /* further labels: why it is absent, or its caveats; NULL if none */
    bool absent;
    double value; /* in the base unit */
};

/* Set `context`, zero the rest. */
struct figures {
    const struct ledger_context *context;
    struct arena arena;
    VEC(struct figure) all;
};

int figures_add(struct figures *figures, const struct ledger *ledger);
void figures_fini(struct figures *figures);
