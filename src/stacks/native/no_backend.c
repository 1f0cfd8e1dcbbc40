/* Stands in for libdw's support of other architectures; meson.build says why. */
#include <stddef.h>

void *no_backend(void);

/* libdw then goes by its defaults. */
void *no_backend(void)
{
    return NULL;
}
