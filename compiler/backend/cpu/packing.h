// A weight that several stages use, as a recurrent layer's steps do, is packed once for them all.
#ifndef GRADCC_BACKEND_CPU_PACKING_H
#define GRADCC_BACKEND_CPU_PACKING_H

#include "backend/cpu/algorithms.h"

// Call it before the memory is planned.
void share_packed_weights(Plan *plan, Lowering *lowerings);

#endif
