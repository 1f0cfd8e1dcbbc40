#include "image/source.h"

size_t source_at(struct image *image, uint64_t file_off, struct source_frame *frames)
{
    return 0;
}
