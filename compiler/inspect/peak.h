// The most that this machine's processor and memory do, as measured.
#ifndef GRADCC_INSPECT_PEAK_H
#define GRADCC_INSPECT_PEAK_H

#include "runtime/core/profile.h"

// Multiply-adds on vectors of `lanes` floats in registers, and an update in place of far more
// memory than the caches hold, by all the threads at once. It takes about half a second.
GcPeak measure_cpu_peak(int lanes, int threads);

#endif
