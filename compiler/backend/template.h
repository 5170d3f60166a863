// A template is a C file that compiles as it stands. It opens with a comment, and holds a function
// `instance` and two regions between `// BEGIN name` and `// END name`: hooks and constants.
// It may end with a third, sample, which is left out.
#ifndef GRADCC_BACKEND_TEMPLATE_H
#define GRADCC_BACKEND_TEMPLATE_H

#include "support/arena.h"

// The template's code from its hooks on, with both regions replaced and its opening comment above
// the function.
const char *specialise_template(Arena *arena, const char *source, const char *hooks,
                                const char *constants);
// Puts `name` for each "instance" that starts an identifier.
const char *name_instance(Arena *arena, const char *code, const char *name);

#endif
