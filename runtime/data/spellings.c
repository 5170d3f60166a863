#include "runtime/data/spellings.h"

#ifdef GC_WITHOUT_UNISTRING

json_t *gc_normal_form(const char *word) {
    return json_string(word);
}

#else

#include <stdlib.h>
#include <string.h>
#include <uninorm.h>

json_t *gc_normal_form(const char *word) {
    size_t length = 0;
    uint8_t *normal =
        u8_normalize(UNINORM_NFC, (const uint8_t *)word, strlen(word) + 1, NULL, &length);
    json_t *text = json_string((const char *)normal);
    free(normal);
    return text;
}

#endif

json_t *gc_index_names(json_t *names) {
    json_t *places = json_object();
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        json_t *normal = name ? gc_normal_form(name) : NULL;
        json_object_set_new(places, name, json_integer((json_int_t)i));
        if (!json_object_get(places, json_string_value(normal)))
            json_object_set_new(places, json_string_value(normal), json_integer((json_int_t)i));
        json_decref(normal);
    }
    return places;
}

int gc_find_place(json_t *places, const char *name) {
    json_t *place = json_object_get(places, name);
    json_t *normal = place || !name ? NULL : gc_normal_form(name);
    place = place ? place : json_object_get(places, json_string_value(normal));
    json_decref(normal);
    return place ? (int)json_integer_value(place) : -1;
}
