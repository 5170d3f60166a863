// Unicode can spell one word in several ways: an accent may be part of its letter, or follow it.
#ifndef GRADCC_RUNTIME_DATA_SPELLINGS_H
#define GRADCC_RUNTIME_DATA_SPELLINGS_H

#include <jansson.h>

// A new string, in NFC. Null if there is no memory.
json_t *gc_normal_form(const char *word);
// A new object for gc_find_place, of an array of names.
json_t *gc_index_names(json_t *names);
// The index of that very name, or else of another spelling of it; -1 if there is neither. Older
// weights may list two spellings, each with its own meaning.
int gc_find_place(json_t *places, const char *name);

#endif
