// What code can ask about classes and functions, and what the parts of the evaluator that deal in
// them share.
#ifndef GRADCC_FRONTEND_PYTHON_REFLECTION_H
#define GRADCC_FRONTEND_PYTHON_REFLECTION_H

#include "frontend/python/python.h"

Value py_descriptor(Python *py, DescriptorKind kind, Value function, Value setter);
Value py_super_attribute(Python *py, const Super *super, const char *name);

// __class__, __dict__, __name__ and their kin, and what was set on a function.
bool py_special_attribute(Python *py, Value object, const char *name, Value *result);
void py_set_function_attribute(Python *py, Function *function, const char *name, Value value);
// Whether Python would find an attribute that the evaluator did not.
typedef enum { ABSENT, PRESENT, UNDECIDED } Presence;
Presence py_presence(Python *py, Value object, const char *name);
// Whether `abstract` is a class such as Sequence, which `type` belongs to without deriving from it.
bool py_implements(Python *py, const Class *type, const Class *abstract);

void py_install_reflection(Python *py);

#endif
