#include "driver/fetch.h"

#include "driver/digest.h"

#include <curl/curl.h>
#include <string.h>
#include <zlib.h>

enum {
    LARGEST_DOWNLOAD_MIB = 256, // ten times the largest file of any known data set
    STALL_SECONDS = 30,
    MOST_REDIRECTS = 10,
};

static size_t receive(char *bytes, size_t size, size_t count, void *argument) {
    Text *body = argument;
    if (body->length + size * count > (size_t)LARGEST_DOWNLOAD_MIB << 20)
        return 0;
    text_append(body, bytes, size * count);
    return size * count;
}

// Returns what went wrong, or null.
static const char *download(const char *url, Text *body) {
    CURL *curl = curl_easy_init();
    if (!curl)
        return "libcurl could not start";
    char *detail = arena_alloc(body->arena, CURL_ERROR_SIZE);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "gradcc/" GRADCC_VERSION);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_MAXFILESIZE, (long)LARGEST_DOWNLOAD_MIB << 20);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, body);
    CURLcode result = curl_easy_perform(curl);
    curl_easy_cleanup(curl);
    if (result == CURLE_OK)
        return NULL;
    if (result == CURLE_WRITE_ERROR || result == CURLE_FILESIZE_EXCEEDED)
        return arena_printf(body->arena, "the file is larger than %d MiB", LARGEST_DOWNLOAD_MIB);
    return *detail ? detail : curl_easy_strerror(result);
}

// Returns what is wrong, or null.
static const char *verify(Arena *arena, Bytes contents, const DatasetFile *file) {
    const char *md5 = md5_text(arena, contents);
    if (strcmp(md5, file->md5) == 0)
        return NULL;
    return arena_printf(arena, "its MD5 checksum is %s, but should be %s", md5, file->md5);
}

// Addresses that hold a password are shown without it.
static const char *printable_url(Arena *arena, const char *url) {
    const char *scheme_end = strstr(url, "://");
    const char *host = scheme_end ? scheme_end + strlen("://") : url;
    const char *at = memrchr(host, '@', strcspn(host, "/"));
    return at ? arena_printf(arena, "%.*s%s", (int)(host - url), url, at + 1) : url;
}

static Bytes download_checked(Session *session, const Dataset *dataset, const DatasetFile *file) {
    Arena *arena = session->arena;
    Text failures = {.arena = arena};
    for (int at = 0; at < MAX_ADDRESSES && dataset->addresses[at]; at++) {
        const char *url = arena_printf(arena, "%s%s.gz", dataset->addresses[at], file->name);
        fprintf(stderr, "downloading %s\n", printable_url(arena, url));
        Text body = {.arena = arena};
        const char *problem = download(url, &body);
        Bytes contents = {text_string(&body), body.length};
        if (!problem)
            problem = verify(arena, contents, file);
        if (!problem)
            return contents;
        text_printf(&failures, "\n  %s: %s", printable_url(arena, url), problem);
    }
    report(session, SEVERITY_ERROR, (Span){0}, "cannot download %s:%s", dataset->name,
           text_string(&failures));
    report(
        session, SEVERITY_NOTE, (Span){0},
        "--mirror gives another address; the program's --data reads files that you already have");
    session_fail(session);
}

static void check_earlier_download(Session *session, const char *path, const DatasetFile *file) {
    Bytes contents = read_file(session->arena, path);
    const char *problem =
        contents.data ? verify(session->arena, contents, file) : "it is not a readable file";
    if (problem)
        fail_at(session, (Span){0}, "cannot use %s: %s; remove it to download it again", path,
                problem);
}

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
        if (path_exists(packed_path))
            check_earlier_download(session, packed_path, file);
        else
            replace_file(session, packed_path, download_checked(session, &source, file),
                         PLAIN_FILE);
        unpack(session, packed_path, path);
    }
    return folder;
}
