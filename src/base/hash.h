/* Hashes for tables. Recordings store keys made with hash_bytes(), so it must not change. */
#pragma once

#include "base/util.h"

#define HASH_START 0xcbf29ce484222325ULL

/* FNV-1a. */
static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3ULL;
    return hash;
}

static inline uint64_t hash_text(const char *text)
{
    return hash_bytes(HASH_START, text, strlen(text));
}

/* The result's high bits are mixed best. */
static inline uint64_t hash_word(uint64_t word)
{
    return (word ^ word >> 32) * 0x9e3779b97f4a7c15ULL;
}
