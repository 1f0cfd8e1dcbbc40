/*
 * A compiler may describe only the places where its code calls the runtime. For any other
 * instruction, the next such place that it leads to is an estimate of where it is in the source.
 */
#pragma once

#include "stacks/native/abi.h"
#include "stacks/runtime/remote.h"

struct landmarks {
    struct remote *memory;
    const struct abi *abi;
    uint64_t start, end; /* of the code */
    /* What is described for the instruction that ends at that address; 0 if nothing is. */
    uint32_t (*at)(const void *context, uint64_t addr);
    const void *context;
};

/* 0 if none is near. */
uint32_t landmark_after(const struct landmarks *landmarks, uint64_t addr);
