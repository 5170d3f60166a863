// Digests, as lower-case hexadecimal text.
#ifndef GRADCC_DRIVER_DIGEST_H
#define GRADCC_DRIVER_DIGEST_H

#include "driver/files.h"

enum { SHA256_DIGITS = 64 };

// MD5 is what torchvision publishes for its data sets.
typedef enum { DIGEST_MD5, DIGEST_SHA256 } DigestKind;

typedef struct {
    const struct nettle_hash *hash;
    void *context;
} Digest;

Digest digest_begin(Arena *arena, DigestKind kind);
void digest_add(Digest digest, Bytes bytes);
const char *digest_end(Arena *arena, Digest digest);

const char *sha256_text(Arena *arena, Bytes bytes);
// Null if the file cannot be read.
const char *file_digest(Arena *arena, DigestKind kind, const char *path);

#endif
