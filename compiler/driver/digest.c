#include "driver/digest.h"

#include <nettle/base16.h>
#include <nettle/nettle-meta.h>

Digest digest_begin(Arena *arena, DigestKind kind) {
    const struct nettle_hash *hash = kind == DIGEST_MD5 ? &nettle_md5 : &nettle_sha256;
    Digest digest = {hash, arena_alloc(arena, hash->context_size)};
    hash->init(digest.context);
    return digest;
}

void digest_add(Digest digest, Bytes bytes) {
    digest.hash->update(digest.context, bytes.size, (const uint8_t *)bytes.data);
}

const char *digest_end(Arena *arena, Digest digest) {
    size_t size = digest.hash->digest_size;
    uint8_t *sum = arena_alloc(arena, size);
    digest.hash->digest(digest.context, size, sum);
    char *text = arena_alloc(arena, BASE16_ENCODE_LENGTH(size) + 1);
    base16_encode_update(text, size, sum);
    return text;
}

const char *sha256_text(Arena *arena, Bytes bytes) {
    Digest digest = digest_begin(arena, DIGEST_SHA256);
    digest_add(digest, bytes);
    return digest_end(arena, digest);
}

const char *file_digest(Arena *arena, DigestKind kind, const char *path) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return NULL;
    Digest digest = digest_begin(arena, kind);
    char block[1 << 16];
    while (!feof(file) && !ferror(file))
        digest_add(digest, (Bytes){block, fread(block, 1, sizeof block, file)});
    bool failed = ferror(file);
    fclose(file);
    return failed ? NULL : digest_end(arena, digest);
}
