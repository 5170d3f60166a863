// What every target's step file is made of: routines, the names of values, and calls.
#ifndef GRADCC_BACKEND_PRINTER_H
#define GRADCC_BACKEND_PRINTER_H

#include "backend/hooks.h"
#include "backend/outline.h"

typedef struct {
    const char *template_path; // with $0 for a template's name
    const char *table_qualifiers;
    int table_padding; // elements
    Vectors vectors;
} Dialect;

// Something that is printed once and then used by name.
typedef struct {
    const char *text, *name;
} Definition;

typedef LIST(Definition) Definitions;

typedef struct {
    Arena *arena;
    Dialect dialect;
    const Plan *plan;
    Names names;
    Definitions routines, scalars;
    const char **tensor_names;
    Text constants, code;
    Outline outline; // print_routine and kernel_name fill it in

    const Kernel *kernel; // the one being printed
    Text pointers;
    LIST(const char *) declared;
} Printer;

Printer printer_create(Arena *arena, Dialect dialect, const Program *program, const Plan *plan);

// Null if there is none.
const char *find_definition(Definitions definitions, const char *text);
// Prints a table among the constants when it is first named.
const char *value_name(Printer *p, const Node *value);
// Prints it to the code and returns its name. Stages whose code comes out the same share it.
const char *print_routine(Printer *p, const Stage *stage, Routine *routine, const char *label);
// "{ .name = value, ... }" on lines of its own. Leaves out an argument whose value is null.
void print_arguments(Printer *p, Text *out, int indent, const Routine *routine,
                     const char *(*value_of)(Printer *p, Argument argument));

void start_kernel(Printer *p, const Kernel *kernel);
// True only the first time that the kernel asks about a name from value_name.
bool is_new_in_kernel(Printer *p, const char *name);
// "kernel2_conv2_forward", after the stage that does most.
const char *kernel_name(Printer *p, int number);

#endif
