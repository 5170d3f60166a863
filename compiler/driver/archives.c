// No name from the archive is used as a path: only its last part is, once that is known to be one.
#include "driver/archives.h"

#include "driver/files.h"
#include "runtime/io/names.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <string.h>

typedef struct {
    struct archive *archive;
    const char *path, *name;
    const char *scratch, *folder;
} Unpacking;

static _Noreturn void fail_to_read(Session *session, const Unpacking *job) {
    const char *cause = archive_error_string(job->archive);
    fail_at(session, (Span){0}, "cannot unpack %s: %s", job->path, cause ? cause : "it is corrupt");
}

static void unpack_file(Session *session, const Unpacking *job, const char *path) {
    PendingFile file = begin_file(session, path, PLAIN_FILE);
    char block[1 << 16];
    la_ssize_t size;
    while ((size = archive_read_data(job->archive, block, sizeof block)) > 0)
        fwrite(block, 1, (size_t)size, file.stream);
    if (size < 0) {
        discard_file(file);
        fail_to_read(session, job);
    }
    commit_file(session, file);
}

// Null unless the entry is a plain file, right inside the folder.
static const char *file_name(const Unpacking *job, struct archive_entry *entry) {
    const char *name = archive_entry_pathname(entry);
    if (!name || archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry))
        return NULL;
    gc_skip_prefix(&name, "./");
    bool is_inside = gc_skip_prefix(&name, job->name) && gc_skip_prefix(&name, "/");
    return is_inside && !strchr(name, '/') && name[strspn(name, ".")] ? name : NULL;
}

static void unpack_entries(Session *session, void *argument) {
    Arena *arena = session->arena;
    const Unpacking *job = argument;
    const char *unpacked = join_path(arena, job->scratch, job->name);
    LIST(const char *) names = {0};
    struct archive_entry *entry;
    int status = archive_read_open_filename(job->archive, job->path, 1 << 16);
    while (status == ARCHIVE_OK &&
           (status = archive_read_next_header(job->archive, &entry)) == ARCHIVE_OK) {
        const char *name = file_name(job, entry);
        if (archive_entry_filetype(entry) == AE_IFDIR)
            continue;
        if (!name)
            fail_at(session, (Span){0}, "%s holds '%s', which is not a plain file in %s", job->path,
                    archive_entry_pathname(entry) ? archive_entry_pathname(entry) : "", job->name);
        PUSH(arena, names, arena_printf(arena, "%s", name));
        unpack_file(session, job, join_path(arena, unpacked, name));
    }
    if (status != ARCHIVE_EOF || !names.count)
        fail_to_read(session, job);
    if (rename(unpacked, job->folder) == 0)
        return;
    FOR_EACH (name, names) {
        const char *path = join_path(arena, job->folder, name);
        if (!path_exists(path) && rename(join_path(arena, unpacked, name), path) != 0)
            fail_at(session, (Span){0}, "cannot write %s: %s", path, strerror(errno));
    }
}

void unpack_archive(Session *session, const char *path, const char *root, const char *name) {
    Unpacking job = {.path = path,
                     .name = name,
                     .scratch = make_temporary_folder(session, root),
                     .folder = join_path(session->arena, root, name)};
    job.archive = archive_read_new();
    archive_read_support_filter_gzip(job.archive);
    archive_read_support_format_tar(job.archive);
    bool unpacked = session_try(session, unpack_entries, &job);
    archive_read_free(job.archive);
    remove_tree(job.scratch);
    if (!unpacked)
        session_fail(session);
}
