// A program can be built without the libraries for JPEG, PNG, zip or CSV. Its Makefile then defines
// GC_WITHOUT_JPEG and the like.
#ifndef GRADCC_RUNTIME_IO_PARTS_H
#define GRADCC_RUNTIME_IO_PARTS_H

// The text of the error: GC_LACKS("jpeg", "libjpeg-dev").
#define GC_LACKS(part, package)                                                                    \
    "this program was built without its " part " part; build it again where the linker finds "     \
    "that library (Debian: " package ")"

#endif
