#include "driver/digest.h"

#include <nettle/base16.h>
#include <nettle/nettle-meta.h>

static const char *digest_text(Arena *arena, const struct nettle_hash *hash, Bytes bytes) {
    void *context = arena_alloc(arena, hash->context_size);
    uint8_t *digest = arena_alloc(arena, hash->digest_size);
    hash->init(context);
    hash->update(context, bytes.size, (const uint8_t *)bytes.data);
    hash->digest(context, hash->digest_size, digest);
    char *text = arena_alloc(arena, BASE16_ENCODE_LENGTH((size_t)hash->digest_size) + 1);
    base16_encode_update(text, hash->digest_size, digest);
    return text;
}

const char *sha256_text(Arena *arena, Bytes bytes) {
    return digest_text(arena, &nettle_sha256, bytes);
}

const char *md5_text(Arena *arena, Bytes bytes) {
    return digest_text(arena, &nettle_md5, bytes);
}
