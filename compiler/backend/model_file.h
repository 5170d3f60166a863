// model.c: the tables and the recipe that the runtime reads; and the headers beside it.
#ifndef GRADCC_BACKEND_MODEL_FILE_H
#define GRADCC_BACKEND_MODEL_FILE_H

#include "backend/backend.h"

uint64_t text_digest(const Text *text);
// Tells apart models whose tensors are alike. Call it before the passes.
uint64_t program_digest(Arena *arena, const Program *program);

// `features` are the names that __builtin_cpu_supports must confirm, ending with null. For CUDA
// there is no such list, and no count of threads.
const char *print_model_file(Arena *arena, const Program *program, const Emitted *sizes,
                             uint64_t digest, int useful_threads, const char *const *features);

// Adds the files of templates/common and of templates/TARGET/kernels, all under kernels/.
void add_kernel_headers(Arena *arena, Emitted *emitted, const char *target);

#endif
