// Finds definitions in emitted code, and highlights them, with libclang.
#ifndef GRADCC_INSPECT_SOURCE_H
#define GRADCC_INSPECT_SOURCE_H

#include "backend/backend.h"
#include "inspect/document.h"

// The definitions named in `roots` and all that they use of the step file and the kernels' headers,
// in the order of the source: objects with `name`, `kind`, `file`, `line`, `is_helper` (a macro, or
// in a header), `uses` (names) and `pieces`. A piece is a letter for its kind, then its text:
// keyword, comment, number, function, type, macro, variable, or a blank. `files` holds all that the
// step includes.
json_t *find_definitions(Session *session, const EmittedFile *files, int file_count, bool is_cuda,
                         const json_t *roots);

// Sets `dynamic_shared_bytes` in each object of split_ptx's, from the kernel's table of variants.
void add_dynamic_shared_memory(Session *session, const EmittedFile *files, int file_count,
                               json_t *functions);

// Those that are no helpers, with a terminal's colours or without.
const char *definitions_text(Arena *arena, const json_t *definitions, bool coloured);

#endif
