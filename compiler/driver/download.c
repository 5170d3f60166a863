#include "driver/download.h"

#include <curl/curl.h>
#include <string.h>
#include <strings.h>

enum { STALL_SECONDS = 30, MOST_REDIRECTS = 10 };

typedef struct {
    FILE *stream; // null to ask for the headers only
    Digest digest;
    int64_t room; // in bytes
    char announced[SHA256_DIGITS + 1];
    int responses;
} Transfer;

static size_t receive(char *bytes, size_t size, size_t count, void *argument) {
    Transfer *transfer = argument;
    transfer->room -= (int64_t)(size * count);
    if (transfer->room < 0)
        return 0;
    digest_add(transfer->digest, (Bytes){bytes, size * count});
    return fwrite(bytes, size, count, transfer->stream);
}

// Hugging Face names a file's SHA-256 before it redirects; the storage server's ETag is not one.
static size_t receive_header(char *bytes, size_t size, size_t count, void *argument) {
    Transfer *transfer = argument;
    char line[128], digits[SHA256_DIGITS + 1] = "";
    snprintf(line, sizeof line, "%.*s", (int)(size * count), bytes);
    transfer->responses +=
        strncmp(line, "HTTP/", strlen("HTTP/")) == 0 && !strstr(line, " 200 Conn");
    bool is_linked = strncasecmp(line, "x-linked-etag:", strlen("x-linked-etag:")) == 0;
    bool is_own = strncasecmp(line, "etag:", strlen("etag:")) == 0 && transfer->responses == 1;
    if ((is_linked || (is_own && !*transfer->announced)) &&
        sscanf(line, "%*[^:]:%*[ \"]%64[0-9a-f]", digits) == 1 && strlen(digits) == SHA256_DIGITS)
        memcpy(transfer->announced, digits, sizeof digits);
    return size * count;
}

// Returns what went wrong, or null.
static const char *transfer_file(Arena *arena, const Download *download, const char *url,
                                 Transfer *transfer) {
    CURL *curl = curl_easy_init();
    if (!curl)
        return "libcurl could not start";
    char *detail = arena_alloc(arena, CURL_ERROR_SIZE);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "gradcc/" GRADCC_VERSION);
    curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
    curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MOST_REDIRECTS);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)transfer->room);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    if (!transfer->stream) {
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
        curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, receive_header);
        curl_easy_setopt(curl, CURLOPT_HEADERDATA, transfer);
    }
    if (download->token) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, download->token);
    }
    CURLcode result = curl_easy_perform(curl);
    curl_easy_cleanup(curl);
    if (result == CURLE_OK)
        return NULL;
    if (transfer->room < 0 || result == CURLE_FILESIZE_EXCEEDED)
        return arena_printf(arena, "the file is larger than %d MiB", download->largest_mib);
    if (result == CURLE_WRITE_ERROR)
        return "it cannot be stored; is the disk full?";
    return *detail ? detail : curl_easy_strerror(result);
}

static const char *mismatch(Arena *arena, DigestKind kind, const char *found, const char *wanted) {
    if (strncmp(found, wanted, strlen(wanted)) == 0)
        return NULL;
    return arena_printf(arena, "its %s checksum is %s, but should %s %s",
                        kind == DIGEST_MD5 ? "MD5" : "SHA-256", found,
                        strlen(wanted) < strlen(found) ? "start with" : "be", wanted);
}

const char *download_fault(Arena *arena, const Download *download, const char *path) {
    const char *found = file_digest(arena, download->digest, path);
    return found ? mismatch(arena, download->digest, found, download->checksum)
                 : "it is not a readable file";
}

// Returns what went wrong, or null.
static const char *download_from(Session *session, const Download *download, const char *url,
                                 const char *path) {
    Arena *arena = session->arena;
    Transfer transfer = {.room = (int64_t)download->largest_mib << 20};
    const char *problem =
        download->checksum ? NULL : transfer_file(arena, download, url, &transfer);
    if (!download->checksum && !*transfer.announced)
        return problem ? problem : "neither its name nor the server gives a SHA-256 checksum";
    PendingFile file = begin_file(session, path, PLAIN_FILE);
    transfer.stream = file.stream;
    transfer.digest = digest_begin(arena, download->digest);
    problem = transfer_file(arena, download, url, &transfer);
    if (!problem)
        problem = mismatch(arena, download->digest, digest_end(arena, transfer.digest),
                           download->checksum ? download->checksum : transfer.announced);
    if (problem)
        discard_file(file);
    else
        commit_file(session, file);
    return problem;
}

// Addresses that hold a password are shown without it.
static const char *printable_url(Arena *arena, const char *url) {
    const char *scheme_end = strstr(url, "://");
    const char *host = scheme_end ? scheme_end + strlen("://") : url;
    const char *at = memrchr(host, '@', strcspn(host, "/"));
    return at ? arena_printf(arena, "%.*s%s", (int)(host - url), url, at + 1) : url;
}

void download_checked(Session *session, const Download *download, const char *path) {
    Arena *arena = session->arena;
    if (path_exists(path)) {
        const char *problem = download->checksum ? download_fault(arena, download, path) : NULL;
        if (problem)
            fail_at(session, (Span){0}, "cannot use %s: %s; remove it to download it again", path,
                    problem);
        return;
    }
    Text failures = {.arena = arena};
    FOR_EACH (url, download->urls) {
        fprintf(stderr, "downloading %s\n", printable_url(arena, url));
        const char *problem = download_from(session, download, url, path);
        if (!problem)
            return;
        text_printf(&failures, "\n  %s: %s", printable_url(arena, url), problem);
    }
    report(session, SEVERITY_ERROR, (Span){0}, "cannot download %s:%s", download->name,
           text_string(&failures));
    report(session, SEVERITY_NOTE, (Span){0}, "%s", download->advice);
    session_fail(session);
}
