/* The threads that the program has made known, with their pointers, and the program's two locks. */
#pragma once

#include "lib/papi/library.h"

/* Call these with the library's lock held. */
void threads_forget(void);
/* In a forked child: keeps only the calling thread. */
void threads_disown(void);
