// Files of the source tree (templates/ and runtime/) that are built into gradcc.
#ifndef GRADCC_SUPPORT_RESOURCES_H
#define GRADCC_SUPPORT_RESOURCES_H

typedef struct {
    const char *path; // from the top of the tree: "templates/cpu/matmul.c"
    const char *text;
} Resource;

extern const Resource resources[]; // sorted by path
extern const int resource_count;

// The file must exist.
const char *resource_text(const char *path);

#endif
