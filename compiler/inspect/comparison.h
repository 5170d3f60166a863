// What `bench` makes of the two programs' reports.
#ifndef GRADCC_INSPECT_COMPARISON_H
#define GRADCC_INSPECT_COMPARISON_H

#include "inspect/description.h"
#include "inspect/peak.h"

typedef struct {
    CompiledStep step;
    json_t *start, *profile; // lines of the program's `bench --json`
    json_t *rounds;          // a step's milliseconds in each
} Contender;

// Fails if their first steps differ by more than rounding explains.
void require_agreement(Session *session, const Contender *fused, const Contender *unfused);
// docs/inspect.md lists the document's members.
json_t *compare_steps(Arena *arena, const Contender *fused, const Contender *unfused, GcPeak peak);
const char *comparison_text(Arena *arena, const json_t *comparison);

#endif
