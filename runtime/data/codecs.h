// The image formats. A failure gives the cause, and leaves naming the file to the caller.
#ifndef GRADCC_RUNTIME_DATA_CODECS_H
#define GRADCC_RUNTIME_DATA_CODECS_H

#include "runtime/data/image.h"

#include <stdio.h>

bool gc_decode_jpeg(GcImage *image, FILE *file, GcError *error);
bool gc_decode_png(GcImage *image, FILE *file, GcError *error);

#endif
