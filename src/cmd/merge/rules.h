/* What a result file may hold. The lists of words end with NULL. */
#pragma once

#include "io/jsonfile.h"

extern const char *const merge_scopes[];
extern const char *const merge_levels[];
extern const char *const merge_units[]; /* those that metrics convert; there may be others */
extern const struct member_rule merge_document_rules[];
