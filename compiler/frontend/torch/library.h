// The names of torch, torchvision and timm that models/library defines.
#ifndef GRADCC_FRONTEND_TORCH_LIBRARY_H
#define GRADCC_FRONTEND_TORCH_LIBRARY_H

#include "frontend/python/python.h"

void torch_install_library(Python *py);

#endif
