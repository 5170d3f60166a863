#include "driver/fetch.h"

#include "driver/download.h"

#include <string.h>
#include <zlib.h>

enum { LARGEST_DOWNLOAD_MIB = 256 }; // ten times the largest file of any known data set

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

const char *fetch_dataset(Session *session, const Dataset *dataset, const char *root,
                          const char *mirror) {
    Arena *arena = session->arena;
    const char *inside_root = join_path(arena, dataset->name, "raw");
    const char *folder = join_path(arena, root, inside_root);
    Dataset source = *dataset;
    if (mirror) {
        memset(source.addresses, 0, sizeof source.addresses);
        source.addresses[0] = arena_printf(arena, "%s/", join_path(arena, mirror, inside_root));
    }

    make_folder(session, folder);
    for (const DatasetFile *file = source.files; file < source.files + DATASET_FILES; file++) {
        const char *path = join_path(arena, folder, file->name);
        const char *packed_path = arena_printf(arena, "%s.gz", path);
        if (path_exists(path))
            continue;
        Download download = {.name = dataset->name,
                             .digest = DIGEST_MD5,
                             .checksum = file->md5,
                             .largest_mib = LARGEST_DOWNLOAD_MIB,
                             .advice = "--mirror gives another address; the program's --data reads "
                                       "files that you already have"};
        for (int at = 0; at < MAX_ADDRESSES && source.addresses[at]; at++)
            PUSH(arena, download.urls,
                 arena_printf(arena, "%s%s.gz", source.addresses[at], file->name));
        download_checked(session, &download, packed_path);
        unpack(session, packed_path, path);
    }
    return folder;
}
