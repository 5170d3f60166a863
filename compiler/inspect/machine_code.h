// What the C or CUDA compiler made of a step's functions.
#ifndef GRADCC_INSPECT_MACHINE_CODE_H
#define GRADCC_INSPECT_MACHINE_CODE_H

#include "inspect/document.h"
#include "support/session.h"

// Both return an array with an object for each compiled form of the functions in `names`: its
// `function`, its `code` as text, and figures.

// From an ELF object for x86-64 or AArch64. The figures are `instructions` and `hot_loop`.
json_t *disassemble(Session *session, const char *object, size_t size, const json_t *names);
// From PTX followed by what `ptxas -v` printed. The figures are `variant`, `registers`,
// `shared_bytes`, `stack_bytes` and `spill_bytes`.
json_t *split_ptx(Session *session, const char *text, const json_t *names);

// The code of each, then a table of the figures.
const char *machine_code_text(Arena *arena, const json_t *functions);

#endif
