// Stacks to switch between, on x86-64 and AArch64. swapcontext would do, but it makes a system
// call at each switch, and a warp switches 32 times for each tensor-core instruction.
#ifndef GRADCC_SIM_FIBER_H
#define GRADCC_SIM_FIBER_H

#include <stddef.h>

// All zeros stands for the host thread's own stack.
typedef struct {
    void *stack_pointer; // while it is suspended
    const void *stack;
    size_t stack_bytes;
} Fiber;

// The first switch to the fiber calls `body`, which must not return. Fibers live until exit.
void sim_create_fiber(Fiber *fiber, void (*body)(void));
// `from` is the running fiber.
void sim_switch_fiber(Fiber *from, Fiber *to);

#endif
