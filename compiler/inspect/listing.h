// A step's description as plain text.
#ifndef GRADCC_INSPECT_LISTING_H
#define GRADCC_INSPECT_LISTING_H

#include "inspect/document.h"

const char *step_listing(Arena *arena, const json_t *description);

#endif
