#ifndef TENURE_CTRACE_BLOCKS_H
#define TENURE_CTRACE_BLOCKS_H

#include "internal.h"

#pragma GCC visibility push(hidden)

// ct_insert_block does nothing with a block that has no site.
void ct_insert_block(ct_block b);
// ct_quarantine takes a block that has been freed, and returns the one to free in its place, if any.
void *ct_quarantine(void *p, size_t size);
// ct_note_collected records that a finalizer has freed a block.
void ct_note_collected(ct_block b, int is_root);

#pragma GCC visibility pop

#endif
