#ifndef CLI_PAGES_H
#define CLI_PAGES_H

#include <stddef.h>

/* For fresh memory that is about to be filled: faulting in small pages takes several times as long as the filling.
 * Its start keeps small pages, so a block that is filled in order takes at most twice what it has been given.
 * Returns `block`, which may be NULL. */
void *pages_make_huge(void *block, size_t bytes);

#endif
