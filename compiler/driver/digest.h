// Digests, as lower-case hexadecimal text.
#ifndef GRADCC_DRIVER_DIGEST_H
#define GRADCC_DRIVER_DIGEST_H

#include "driver/files.h"

enum { SHA256_DIGITS = 64 };

const char *sha256_text(Arena *arena, Bytes bytes);
// MD5 is what torchvision publishes for its data sets.
const char *md5_text(Arena *arena, Bytes bytes);

#endif
