// Why fusion stopped where it did, worked out from the finished plan.
#ifndef GRADCC_INSPECT_BOUNDARIES_H
#define GRADCC_INSPECT_BOUNDARIES_H

#include "backend/outline.h"

// Why a kernel, which is not the first, is no part of the one before it.
const char *why_new_kernel(Arena *arena, const Outline *outline, int kernel);
// Why a stage is not a hook of an earlier one.
const char *why_own_stage(Arena *arena, const Outline *outline, const Stage *stage);

#endif
