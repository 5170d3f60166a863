#include "fiber.h"

#include "internal.h"

enum { STACK_BYTES = 256 << 10, CACHE_LINE = 64 };

// Pushes the registers that a callee must keep, stores the stack pointer at `from`, and pops the
// same from `to`. In a new fiber's frame, the word BODY is the argument of the function in the word
// START, and RETURN leads to sim_enter_fiber, which makes that call and ends backtraces.
void sim_swap_stacks(void **from, void *to);
void sim_enter_fiber(void);

#define FUNCTION(name)                                                                             \
    ".globl " #name "\n.hidden " #name "\n.type " #name ", %function\n" #name ":\n"

// clang-format off
#if defined(__x86_64__)
enum { START = 4, BODY = 5, RETURN = 6, FRAME_WORDS = 7 };
__asm__(".pushsection .text\n"
        FUNCTION(sim_swap_stacks)
        "push %rbx; push %r12; push %rbp; push %r13; push %r14; push %r15\n"
        "mov %rsp, (%rdi)\n"
        "mov %rsi, %rsp\n"
        "pop %r15; pop %r14; pop %r13; pop %rbp; pop %r12; pop %rbx\n"
        "ret\n"
        FUNCTION(sim_enter_fiber)
        ".cfi_startproc\n"
        ".cfi_undefined %rip\n"
        "mov %rbx, %rdi\n"
        "call *%r12\n"
        ".cfi_endproc\n"
        ".popsection");
#elif defined(__aarch64__)
enum { START = 0, BODY = 1, RETURN = 11, FRAME_WORDS = 20 };
#define EACH_PAIR(op)                                                                              \
    op " x19, x20, [sp, #0]\n"   op " x21, x22, [sp, #16]\n"  op " x23, x24, [sp, #32]\n"          \
    op " x25, x26, [sp, #48]\n"  op " x27, x28, [sp, #64]\n"  op " x29, x30, [sp, #80]\n"          \
    op " d8, d9, [sp, #96]\n"    op " d10, d11, [sp, #112]\n" op " d12, d13, [sp, #128]\n"         \
    op " d14, d15, [sp, #144]\n"
__asm__(".pushsection .text\n"
        ".balign 4\n"
        FUNCTION(sim_swap_stacks)
        "sub sp, sp, #160\n"
        EACH_PAIR("stp")
        "mov x2, sp\n"
        "str x2, [x0]\n"
        "mov sp, x1\n"
        EACH_PAIR("ldp")
        "add sp, sp, #160\n"
        "ret\n"
        FUNCTION(sim_enter_fiber)
        ".cfi_startproc\n"
        ".cfi_undefined x30\n"
        "mov x0, x20\n"
        "blr x19\n"
        ".cfi_endproc\n"
        ".popsection");
#else
#error "The simulator runs on x86-64 and AArch64."
#endif
// clang-format on

#ifdef SIM_ASAN
void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom, size_t bytes);
void __sanitizer_finish_switch_fiber(void *fake_stack, const void **bottom, size_t *bytes);

static Fiber *just_left;

UNCHECKED static void leave(Fiber *from, const Fiber *to, void **fake_stack) {
    just_left = from;
    __sanitizer_start_switch_fiber(fake_stack, to->stack, to->stack_bytes);
}

// This is also how the bounds of the host's stack become known.
UNCHECKED static void arrive(void *fake_stack) {
    __sanitizer_finish_switch_fiber(fake_stack, &just_left->stack, &just_left->stack_bytes);
}
#else
#define leave(from, to, fake_stack) ((void)0)
#define arrive(fake_stack) ((void)(fake_stack))
#endif

UNCHECKED static void start(void (*body)(void)) {
    arrive(NULL);
    body();
}

void sim_create_fiber(Fiber *fiber, void (*body)(void)) {
    Region stack = sim_map(STACK_BYTES, CACHE_LINE);
    if (!stack.start)
        sim_fault("the host is out of memory");
    // Stacks that all began at a page's end would compete for the same few cache sets.
    static size_t created;
    char *top = stack.start + STACK_BYTES - (created++ * 13 % 64 + 1) * CACHE_LINE;
    uintptr_t *frame = (uintptr_t *)top - FRAME_WORDS;
    frame[START] = (uintptr_t)start;
    frame[BODY] = (uintptr_t)body;
    frame[RETURN] = (uintptr_t)sim_enter_fiber;
    *fiber = (Fiber){frame, stack.start, STACK_BYTES};
}

UNCHECKED void sim_switch_fiber(Fiber *from, Fiber *to) {
    if (from == to)
        return;
    void *fake_stack = NULL;
    leave(from, to, &fake_stack);
    sim_swap_stacks(&from->stack_pointer, to->stack_pointer);
    arrive(fake_stack);
}
