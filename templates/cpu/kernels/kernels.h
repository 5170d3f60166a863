// Everything that emitted kernels use.
#ifndef GRADCC_KERNELS_KERNELS_H
#define GRADCC_KERNELS_KERNELS_H

#include "grouped.h"
#include "paired.h"
#include "parts.h"
#include "patches.h"
#include "pool.h"
#include "random.h"
#include "sparse.h"
#include "step.h"
#include "tile.h"
#include "winograd.h"

#endif
