/* An exporter's figures in Prometheus's text format. */
#pragma once

#include "cmd/serve/exporter.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Reads the counters and appends the page. After a shortage, the page must not be shown. */
int exposition_scrape(struct prometheus_exporter *exporter, struct buf *out,
                      struct tally_error *err);
