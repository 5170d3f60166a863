// Everything that emitted kernels use.
#ifndef GRADCC_KERNELS_KERNELS_CUH
#define GRADCC_KERNELS_KERNELS_CUH

#include "busy.cuh"
#include "depthwise.cuh"

#endif
