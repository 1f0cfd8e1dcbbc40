/* Events whose names need no file: generic, cache, software and tool events, and PAPI presets. */
#pragma once

#include "base/util.h"

/* Where an event's figure comes from. */
enum event_source {
    SOURCE_PERF,
    SOURCE_DURATION,
    SOURCE_USER_TIME,
    SOURCE_SYSTEM_TIME,
    SOURCE_POWERCAP,
};

enum builtin_kind {
    BUILTIN_HARDWARE,
    BUILTIN_CACHE,
    BUILTIN_SOFTWARE,
    BUILTIN_TOOL,
    BUILTIN_PRESET,
    BUILTIN_RAW,
};

struct builtin {
    enum builtin_kind kind;
    enum event_source source;
    uint32_t type;
    uint64_t config;
    char name[40];
    const char *alias; /* "" if it has none */
    char description[128];
    const char *approximates; /* for a preset with no exact generic event: the one used instead */
};

/* Finds an event by any of its names, in either letter case, or as rNNN. */
bool builtin_find(const char *name, struct builtin *builtin);
/* Gives every listed event in turn, from index 0 until it returns false. */
bool builtin_at(size_t index, struct builtin *builtin);
