/* From a sample's registers and stack bytes to its frames. One thread at a time. */
#pragma once

#include "base/bounds.h"
#include "lib/ring/sample.h"
#include "stacks/frame.h"
#include "stacks/native/outline.h"
#include "symbols/process/process.h"

struct walker;

/* Called before an image's rules are looked up, so that its file can be opened only then. */
typedef void image_opener(void *context, struct image *image);

/* `open` may be NULL. */
struct walker *walker_new(image_opener *open, void *context);
void walker_free(struct walker *walker);
/* Of the latest walk, which was complete. */
void walker_outline(const struct walker *walker, struct outline *outline);

/*
 * Writes up to LIMIT_FRAMES addresses, innermost first. A return address has 1 taken off, so that
 * each lies inside the instruction that the frame is at.
 */
enum stack_quality walk(struct walker *walker, const struct thread *thread,
                        const struct sample *sample, const struct island *islands,
                        size_t island_count, uint64_t *frames, size_t *count);
