#include "support/arena.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK_BYTES = 256 * 1024 };

struct ArenaBlock {
    ArenaBlock *next;
    size_t used, capacity;
    alignas(max_align_t) char bytes[];
};

static ArenaBlock *add_block(ArenaBlock **link, size_t capacity) {
    ArenaBlock *block = calloc(1, sizeof(ArenaBlock) + capacity);
    if (!block) {
        fputs("gradcc: error: out of memory\n", stderr);
        exit(1);
    }
    block->capacity = capacity;
    block->next = *link;
    *link = block;
    return block;
}

void *arena_alloc(Arena *arena, size_t bytes) {
    bytes = (bytes + alignof(max_align_t) - 1) / alignof(max_align_t) * alignof(max_align_t);
    ArenaBlock *block = arena->blocks;
    // A large request gets its own block behind the current one, which keeps its free room.
    if (bytes > BLOCK_BYTES / 4)
        block = add_block(block ? &block->next : &arena->blocks, bytes);
    else if (!block || block->capacity - block->used < bytes)
        block = add_block(&arena->blocks, BLOCK_BYTES);
    void *memory = block->bytes + block->used;
    block->used += bytes;
    arena->allocated_bytes += bytes;
    return memory;
}

void arena_release(Arena *arena) {
    while (arena->blocks) {
        ArenaBlock *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
    arena->allocated_bytes = 0;
}

char *arena_strndup(Arena *arena, const char *text, size_t length) {
    char *copy = arena_alloc(arena, length + 1);
    if (length)
        memcpy(copy, text, length);
    return copy;
}

char *arena_vprintf(Arena *arena, const char *format, va_list arguments) {
    va_list measured;
    va_copy(measured, arguments);
    size_t bytes = (size_t)vsnprintf(NULL, 0, format, measured) + 1;
    va_end(measured);
    char *text = arena_alloc(arena, bytes);
    vsnprintf(text, bytes, format, arguments);
    return text;
}

char *arena_printf(Arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = arena_vprintf(arena, format, arguments);
    va_end(arguments);
    return text;
}

void *arena_make_room(Arena *arena, void *items, int count, int *capacity, size_t item_bytes) {
    if (items && count < *capacity)
        return items;
    *capacity = count ? 2 * count : 4;
    void *grown = arena_alloc(arena, (size_t)*capacity * item_bytes);
    if (items)
        memcpy(grown, items, (size_t)count * item_bytes);
    return grown;
}
