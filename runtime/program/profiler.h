// --profile: collects the times of training steps, and prints them by kernel and by stage.
#ifndef GRADCC_RUNTIME_PROGRAM_PROFILER_H
#define GRADCC_RUNTIME_PROGRAM_PROFILER_H

#include "runtime/core/context.h"

// On a clock that never jumps.
double gc_seconds(void);

// From now on, gc_profiled_step times the context's steps.
bool gc_profile_start(GcContext *context, const GcModel *model, GcError *error);
// As gc_context_step, whether or not a profile was started.
bool gc_profiled_step(const GcContext *context, const GcModel *model, const GcSamples *samples,
                      GcBatchResult *results, GcError *error);
// To standard output, as tables or as one line of JSON. Prints nothing if none was started.
void gc_profile_print(const GcContext *context, bool json);
// Also accepts a context on which none was started.
void gc_profile_stop(GcContext *context);

#endif
