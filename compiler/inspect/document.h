// `inspect` and `bench` each gather what they know in one JSON document. --json prints it, the
// pages embed it, and the plain text is made from it, so the three cannot disagree.
#ifndef GRADCC_INSPECT_DOCUMENT_H
#define GRADCC_INSPECT_DOCUMENT_H

#include "support/text.h"

#include <jansson.h>

// For the rest of the process, JSON values live in the arena, and need no releasing.
void keep_json_in(Arena *arena);

// A string with "?" for each byte that is not UTF-8; null for null. Call keep_json_in first.
json_t *json_text(const char *text);
// On one line, with no newline. Null if `value` is.
const char *document_text(Arena *arena, const json_t *value);

// One file that needs no other: pages/NAME.html with its style sheets, its scripts and the
// document.
const char *page_text(Arena *arena, const char *name, const json_t *document);

// Null or zero if the object has no such member.
static inline const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static inline double number_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

// Declares `item` as each element of the array `object[key]` in turn, and item_at as its index.
#define FOR_EACH_IN(item, object, key)                                                             \
    for (size_t item##_at = 0, item##_go = 1; item##_go; item##_go = 0)                            \
        for (json_t * (item); ((item) = json_array_get(json_object_get(object, key), item##_at));  \
             item##_at++)

#endif
