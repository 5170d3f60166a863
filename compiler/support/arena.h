// All compiler memory comes from one arena and is released at once, so an error can unwind freely.
#ifndef GRADCC_SUPPORT_ARENA_H
#define GRADCC_SUPPORT_ARENA_H

#include <stdarg.h>
#include <stddef.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

typedef struct ArenaBlock ArenaBlock;

// A zeroed Arena is empty and ready.
typedef struct {
    ArenaBlock *blocks;
    size_t allocated_bytes;
} Arena;

// Zeroed and aligned for any type. Never null: running out of memory ends the process.
__attribute__((returns_nonnull)) void *arena_alloc(Arena *arena, size_t bytes);
void arena_release(Arena *arena);

char *arena_strndup(Arena *arena, const char *text, size_t length);
char *arena_printf(Arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);
char *arena_vprintf(Arena *arena, const char *format, va_list arguments) PRINTF_LIKE(2, 0);

#define NEW(arena, Type) ((Type *)arena_alloc(arena, sizeof(Type)))
#define NEW_ARRAY(arena, Type, count) ((Type *)arena_alloc(arena, sizeof(Type) * (size_t)(count)))

// A growable array; zeroed, it is empty. Growing moves the items.
#define LIST(Type)                                                                                 \
    struct {                                                                                       \
        __typeof__(Type) *items;                                                                   \
        int count, capacity;                                                                       \
    }

#define PUSH(arena, list, ...)                                                                     \
    do {                                                                                           \
        __typeof__(*(list).items) pushed_ = (__VA_ARGS__);                                         \
        (list).items = arena_make_room(arena, (list).items, (list).count, &(list).capacity,        \
                                       sizeof(__typeof__(pushed_)));                               \
        (list).items[(list).count++] = pushed_;                                                    \
    } while (0)

// Declares `item` as a copy of each element in turn. `break` and `continue` work as usual.
#define FOR_EACH(item, list)                                                                       \
    for (int item##_at = 0, item##_go = 1; item##_go && item##_at < (list).count; item##_at++)     \
        for (__typeof__ (*(list).items)(item) = (item##_go = 0, (list).items[item##_at]);          \
             !item##_go; item##_go = 1)

__attribute__((returns_nonnull)) void *arena_make_room(Arena *arena, void *items, int count,
                                                       int *capacity, size_t item_bytes);

#endif
