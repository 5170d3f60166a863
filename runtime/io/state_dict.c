#include "runtime/io/state_dict.h"

#include <stdlib.h>
#include <string.h>

enum {
    CHECKPOINT_DEPTH = 3, // how far down a state_dict is looked for
    MODULE_DEPTH = 64,
    MOST_VISITS = 1000000, // shared objects could otherwise be met endlessly often
    MOST_CANDIDATES = 8,
};

// What checkpoints call the weights, as against an average of them or a second network.
static const char USUAL_KEYS[] = " state_dict model_state_dict model_state model net weights ";

typedef struct {
    const GcObject *found[MOST_CANDIDATES];
    const char *keys[MOST_CANDIDATES];
    int count, visits;
} Search;

typedef struct {
    GcStateDict *dict;
    int visits;
    size_t count, capacity;
    bool repeated, failed;
} Listing;

GcPath gc_unwrapped_name(const char *name) {
    GcPath result;
    size_t used = 0;
    while (*name) {
        size_t length = strcspn(name, ".");
        length += name[length] == '.';
        bool is_wrapper = strncmp(name, "module.", strlen("module.")) == 0 ||
                          strncmp(name, "_orig_mod.", strlen("_orig_mod.")) == 0;
        if (!is_wrapper && used + length < sizeof result.text) {
            memcpy(result.text + used, name, length);
            used += length;
        }
        name += length;
    }
    result.text[used] = '\0';
    return result;
}

GcPath gc_state_dict_key(const GcStateDict *dict, const char *name) {
    return dict->unwraps ? gc_unwrapped_name(name) : gc_path("%s", name);
}

const GcView *gc_state_dict_get(const GcStateDict *dict, const char *name) {
    GcPath key = gc_state_dict_key(dict, name);
    json_t *index = json_object_get(dict->indices, key.text);
    return index ? dict->views[json_integer_value(index)] : NULL;
}

static bool is_module(const GcObject *object) {
    return object->kind == GC_OBJECT_CALL && gc_object_is(object->state, GC_OBJECT_DICT);
}

static void search_in(Search *search, const GcObject *object, const char *key, int depth) {
    int tensors = 0, pairs = object->kind == GC_OBJECT_DICT ? object->count / 2 : 0;
    for (int at = 0; at < pairs && ++search->visits < MOST_VISITS; at++) {
        const GcObject *name = object->items[2 * at], *value = object->items[2 * at + 1];
        tensors += name->kind == GC_OBJECT_TEXT && value->kind == GC_OBJECT_TENSOR;
        if (name->kind == GC_OBJECT_TEXT && depth < CHECKPOINT_DEPTH)
            search_in(search, value, name->text, depth + 1);
    }
    if (is_module(object))
        search->visits += object->state->count;
    bool is_candidate = (pairs && tensors == pairs) ||
                        (is_module(object) && gc_object_get(object->state, "_parameters"));
    if (is_candidate && search->count < MOST_CANDIDATES) {
        search->found[search->count] = object;
        search->keys[search->count++] = key;
    }
}

// Null if there are several.
static const GcObject *choose(const GcTensorFile *file, GcError *error) {
    Search search = {0};
    search_in(&search, file->root, "", 0);
    if (search.count <= 1)
        return search.count ? search.found[0] : file->root;
    const GcObject *usual = NULL;
    int usual_count = 0;
    gc_error_set(error, "%s holds several sets of weights:", file->path);
    for (int at = 0; at < search.count; at++) {
        GcPath word = gc_path(" %s ", search.keys[at]);
        if (strstr(USUAL_KEYS, word.text)) {
            usual = search.found[at];
            usual_count++;
        }
        gc_error_append(error, "%s '%s'", at ? "," : "", search.keys[at]);
    }
    gc_error_append(error,
                    "; choose one in the model file, with load_state_dict(torch.load(FILE)[KEY])");
    return usual_count == 1 ? usual : NULL;
}

static void add_view(Listing *listing, const char *name, const GcView *view) {
    GcStateDict *dict = listing->dict;
    if (listing->count == listing->capacity) {
        listing->capacity = 2 * listing->capacity + 64;
        const GcView **views = realloc(dict->views, listing->capacity * sizeof(GcView *));
        listing->failed |= !views;
        if (!views)
            return;
        dict->views = views;
    }
    GcPath key = gc_state_dict_key(dict, name);
    listing->repeated |= json_object_get(dict->indices, key.text) != NULL;
    listing->failed |=
        json_object_set_new(dict->indices, key.text, json_integer((json_int_t)listing->count)) != 0;
    dict->views[listing->count++] = view;
}

// The tensors of a dict or a module, and those of the modules in it.
static void list_tensors(Listing *listing, const GcObject *object, const char *prefix, int depth) {
    static const char *const registries[] = {"_parameters", "_buffers", "_modules"};
    if (!object)
        return;
    listing->visits += is_module(object) ? object->state->count : 0;
    listing->failed |= depth > MODULE_DEPTH || listing->visits > MOST_VISITS;
    for (size_t at = 0; is_module(object) && at < 3 && !listing->failed; at++)
        list_tensors(listing, gc_object_get(object->state, registries[at]), prefix, depth + 1);
    for (int at = 0; object->kind == GC_OBJECT_DICT && at < object->count && !listing->failed;
         at += 2) {
        const GcObject *key = object->items[at], *value = object->items[at + 1];
        bool is_tensor = value->kind == GC_OBJECT_TENSOR;
        listing->failed |= ++listing->visits > MOST_VISITS;
        if (key->kind != GC_OBJECT_TEXT || !(is_tensor || (depth && is_module(value))))
            continue;
        GcPath name = gc_path("%s%.1000s%s", prefix, key->text, is_tensor ? "" : ".");
        if (is_tensor)
            add_view(listing, name.text, value->view);
        else
            list_tensors(listing, value, name.text, depth + 1);
    }
}

bool gc_state_dict_find(const GcTensorFile *file, GcStateDict *found, GcError *error) {
    *found = (GcStateDict){0};
    const GcObject *chosen = choose(file, error);
    if (!chosen)
        return false;
    *found = (GcStateDict){.indices = json_object(), .unwraps = true};
    Listing listing = {.dict = found};
    list_tensors(&listing, chosen, "", 0);
    if (listing.repeated) {
        json_object_clear(found->indices);
        found->unwraps = false;
        listing.visits = 0;
        list_tensors(&listing, chosen, "", 0);
    }
    if (listing.failed)
        return GC_FAIL(error, "%s is corrupt: its tensors cannot be listed", file->path);
    return listing.count || file->safetensors.file ||
           GC_FAIL(error,
                   "%s holds no state_dict; write one with torch.save(model.state_dict(), path)",
                   file->path);
}

void gc_state_dict_free(GcStateDict *dict) {
    json_decref(dict->indices);
    free(dict->views);
    *dict = (GcStateDict){0};
}
