#include "picture/picture.h"

int picture_html(const struct profile *profile, uint32_t event, struct buf *out)
{
    return -ENOSYS;
}

int picture_svg(const struct profile *profile, uint32_t event, struct buf *out)
{
    return -ENOSYS;
}

int picture_svg_diff(const struct profile *before, uint32_t before_event,
                     const struct profile *after, uint32_t after_event, struct buf *out)
{
    return -ENOSYS;
}
