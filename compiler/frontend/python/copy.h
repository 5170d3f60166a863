// The copy module.
#ifndef GRADCC_FRONTEND_PYTHON_COPY_H
#define GRADCC_FRONTEND_PYTHON_COPY_H

#include "frontend/python/python.h"

// A native class whose instances have `data` defines this method if they can be copied. It returns
// a new instance with data of its own, whose attributes are then filled in.
#define COPY_METHOD "<copy>"

void py_install_copy(Python *py);

#endif
