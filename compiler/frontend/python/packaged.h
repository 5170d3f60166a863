// Python files that are built into gradcc, from models/library. Each runs when it is first needed.
#ifndef GRADCC_FRONTEND_PYTHON_PACKAGED_H
#define GRADCC_FRONTEND_PYTHON_PACKAGED_H

#include "frontend/python/python.h"

// What their paths start with, in messages too.
#define PACKAGED_ROOT "<gradcc>/"
#define PACKAGE "library"
#define PACKAGED_FOLDER PACKAGED_ROOT PACKAGE "/"

bool py_is_packaged(const char *path);
// Null if there is no such file.
const char *py_packaged_text(const char *path);

// The names that a file defines. `file` has no ".py".
Dict *py_library(Python *py, const char *file);
// Gives a native module some of them: "a b".
void py_lend(Python *py, const char *module, const char *file, const char *names);
// Makes the whole package, as its __init__.py has it, a submodule of a native module.
void py_define_package(Python *py, const char *parent, const char *name);

// Whether this is a call from the user's code into packaged code.
bool py_enters_package(Python *py, Value callee);
// Runs such a call, so that its errors and the object that it makes point at the user's line.
Value py_call_package(Python *py, Value (*call)(Python *, Value, ArgumentList), Value callee,
                      ArgumentList arguments);

#endif
