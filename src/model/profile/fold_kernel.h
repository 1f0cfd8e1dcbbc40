/* Turns the kernel's frames in each stack into one, which is named for how it was entered. */
#pragma once

#include "model/profile/profile.h"

/*
 * The frame is "[kernel: read]", "[kernel: page fault]" or the like, or else "[kernel]". Nodes
 * move. Folding twice changes nothing.
 */
int profile_fold_kernel(struct profile *profile);
