#include "driver/fetch.h"

#include "driver/archives.h"
#include "driver/download.h"

#include <string.h>
#include <zlib.h>

enum { LARGEST_FILE_MIB = 256, LARGEST_ARCHIVE_MIB = 4096 }; // well above the real ones

static void unpack(Session *session, const char *packed_path, const char *path) {
    PendingFile unpacked = begin_file(session, path, PLAIN_FILE);
    gzFile packed = gzopen(packed_path, "rbe");
    char block[1 << 16];
    int size = -1;
    while (packed && (size = gzread(packed, block, sizeof block)) > 0)
        fwrite(block, 1, (size_t)size, unpacked.stream);
    if (gzclose(packed) != Z_OK || size < 0) {
        discard_file(unpacked);
        fail_at(session, (Span){0}, "cannot unpack %s", packed_path);
    }
    commit_file(session, unpacked);
}

// `inside_root` is the file's folder under a root, and ends with a slash unless it is empty.
static void download_file(Session *session, const Dataset *dataset, DatasetFile file,
                          const char *inside_root, const char *mirror, const char *path) {
    Arena *arena = session->arena;
    Download download = {.name = dataset->name,
                         .digest = DIGEST_MD5,
                         .checksum = file.md5,
                         .largest_mib = dataset->folder ? LARGEST_ARCHIVE_MIB : LARGEST_FILE_MIB,
                         .advice = "--mirror gives another address; the program's --data reads "
                                   "files that you already have"};
    if (mirror)
        PUSH(arena, download.urls,
             join_path(arena, mirror, arena_printf(arena, "%s%s", inside_root, file.name)));
    for (int at = 0; !mirror && at < MAX_ADDRESSES && dataset->addresses[at]; at++)
        PUSH(arena, download.urls, arena_printf(arena, "%s%s", dataset->addresses[at], file.name));
    download_checked(session, &download, path);
}

static const char *fetch_archive(Session *session, const Dataset *dataset, const char *root,
                                 const char *mirror) {
    Arena *arena = session->arena;
    const char *folder = join_path(arena, root, dataset->folder);
    bool complete = true;
    for (char *rest = arena_printf(arena, "%s", dataset->contents); rest;)
        complete &= path_exists(join_path(arena, folder, strsep(&rest, " ")));
    if (complete)
        return folder;
    const char *path = join_path(arena, root, dataset->files[0].name);
    make_folder(session, root);
    download_file(session, dataset, dataset->files[0], "", mirror, path);
    unpack_archive(session, path, root, dataset->folder);
    return folder;
}

const char *fetch_dataset(Session *session, const Dataset *dataset, const char *root,
                          const char *mirror) {
    if (dataset->folder)
        return fetch_archive(session, dataset, root, mirror);
    Arena *arena = session->arena;
    const char *inside_root = join_path(arena, dataset->name, "raw");
    const char *folder = join_path(arena, root, inside_root);
    make_folder(session, folder);
    for (const DatasetFile *file = dataset->files; file < dataset->files + DATASET_FILES; file++) {
        const char *path = join_path(arena, folder, file->name);
        DatasetFile packed = {arena_printf(arena, "%s.gz", file->name), file->md5};
        const char *packed_path = join_path(arena, folder, packed.name);
        if (path_exists(path))
            continue;
        download_file(session, dataset, packed, arena_printf(arena, "%s/", inside_root), mirror,
                      packed_path);
        unpack(session, packed_path, path);
    }
    return folder;
}
