// Look-up in the table that resources.cmake writes.
#include "support/resources.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static int compare_path(const void *path, const void *resource) {
    return strcmp(path, ((const Resource *)resource)->path);
}

const char *resource_text(const char *path) {
    const Resource *found =
        bsearch(path, resources, (size_t)resource_count, sizeof(Resource), compare_path);
    assert(found && "no such file is built into gradcc");
    return found->text;
}
