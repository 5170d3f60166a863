#include "driver/weights.h"

#include "backend/state_tables.h"
#include "driver/download.h"
#include "runtime/io/files.h"
#include "runtime/io/tensor_file.h"

#include <ctype.h>
#include <dirent.h>
#include <string.h>
#include <unistd.h>

enum {
    LARGEST_DOWNLOAD_MIB = 4096,
    LARGEST_PACK_MIB = 1800, // a linker reaches 2 GiB
    NAME_DIGITS = 24,        // of a digest in a file's name
    SHORTEST_CHECKSUM = 8,
};

#define HUB_SCHEME "hf://"
#define PACK_PREFIX "weights-"
#define HEXADECIMAL "0123456789abcdef"

static const char ADVICE[] =
    "--pretrained FILE or --pretrained hf://OWNER/NAME takes the weights from elsewhere (such as "
    "hf://timm/resnet50.a1_in1k for resnet50); --pretrained " PRETRAINED_LATER
    " builds a program that is given them with --weights";

static const char *hub_url(Session *session, const char *address) {
    Arena *arena = session->arena;
    const char *owner = address + strlen(HUB_SCHEME), *name = owner + strcspn(owner, "/");
    size_t length = *name ? strcspn(name + 1, "@/") : 0;
    if (name == owner || !length)
        fail_at(session, (Span){0}, "%s should be hf://OWNER/NAME or hf://OWNER/NAME/FILE",
                address);
    const char *rest = name + 1 + length, *file = rest + strcspn(rest, "/");
    const char *revision =
        *rest == '@' ? arena_strndup(arena, rest + 1, (size_t)(file - rest - 1)) : "main";
    const char *endpoint = environment_value("HF_ENDPOINT");
    return join_path(arena, endpoint ? endpoint : "https://huggingface.co",
                     arena_printf(arena, "%.*s/resolve/%s/%s", (int)(rest - owner), owner, revision,
                                  *file && file[1] ? file + 1 : "model.safetensors"));
}

// The URL's last part, with only the characters that are plain in a file's name.
static const char *file_name(Arena *arena, const char *url) {
    char *path = arena_strndup(arena, url, strcspn(url, "?#")), *name = strrchr(path, '/') + 1;
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) || strchr("-._", *at) ? *at : '_';
    return arena_printf(arena, "%.100s", name);
}

// As for torch.hub, "resnet18-f37072fd.pth" says how its SHA-256 starts. Null if it does not.
static const char *checksum_in(Arena *arena, const char *name) {
    const char *dash = strrchr(name, '-');
    size_t digits = dash ? strspn(dash + 1, HEXADECIMAL) : 0;
    return digits >= SHORTEST_CHECKSUM && dash[1 + digits] == '.'
               ? arena_strndup(arena, dash + 1, digits)
               : NULL;
}

// Where PyTorch would have put its own download; null if there is no telling.
static const char *in_torch_cache(Arena *arena, const char *name) {
    const char *home = environment_value("TORCH_HOME"),
               *caches = environment_value("XDG_CACHE_HOME");
    if (!caches && environment_value("HOME"))
        caches = join_path(arena, environment_value("HOME"), ".cache");
    if (!home && caches)
        home = join_path(arena, caches, "torch");
    return home ? arena_printf(arena, "%s/hub/checkpoints/%s", home, name) : NULL;
}

const char *find_weights(Session *session, const WeightsOptions *options, const char *address) {
    Arena *arena = session->arena;
    bool on_hub = strncmp(address, HUB_SCHEME, strlen(HUB_SCHEME)) == 0;
    const char *url = on_hub ? hub_url(session, address) : address, *name = file_name(arena, url);
    Download download = {.name = on_hub ? address : name,
                         .digest = DIGEST_SHA256,
                         .checksum = on_hub ? NULL : checksum_in(arena, name),
                         .largest_mib = LARGEST_DOWNLOAD_MIB,
                         .token = on_hub ? environment_value("HF_TOKEN") : NULL,
                         .advice = ADVICE};
    const char *torchs = download.checksum ? in_torch_cache(arena, name) : NULL;
    if (torchs && !download_fault(arena, &download, torchs))
        return torchs;

    GcPath root;
    GcError error;
    if (!gc_cache_root(&root, &error)) {
        if (options->may_download)
            fail_at(session, (Span){0}, "%s", error.text);
        return NULL;
    }
    const char *path = arena_printf(arena, "%s/weights/%.*s-%s", root.text, NAME_DIGITS,
                                    sha256_text(arena, bytes_of(address)), name);
    if (!options->may_download && !path_exists(path))
        return NULL;
    const char *mirror = options->mirror ? options->mirror : environment_value("GRADCC_MIRROR");
    if (mirror && download.checksum)
        url = join_path(arena, mirror, join_path(arena, "checkpoints", name));
    PUSH(arena, download.urls, url);
    download_checked(session, &download, path);
    return path;
}

static const char *pack_name(Arena *arena, const char *digest) {
    return arena_printf(arena, PACK_PREFIX "%.*s.bin", NAME_DIGITS, digest);
}

// Each file is opened once, for all the steps that read it.
static void read_sources(Session *session, const InitStep *steps, int count, float *values) {
    bool *is_read = NEW_ARRAY(session->arena, bool, count);
    for (int first = 0; first < count; first++) {
        if (is_read[first])
            continue;
        const char *path = steps[first].source->path;
        GcTensorFile file;
        GcError error;
        bool ok = gc_tensor_file_open(&file, path, &error);
        for (int at = first; ok && at < count; at++) {
            const InitSource *source = steps[at].source;
            if (strcmp(source->path, path) != 0)
                continue;
            is_read[at] = true;
            ok = gc_tensor_file_read(&file, source->view, 0, steps[at].count,
                                     values + source->position, &error);
        }
        gc_tensor_file_close(&file);
        if (!ok)
            fail_at(session, (Span){0}, "%s", error.text);
    }
}

WeightsPack pack_weights(Session *session, Program *program) {
    Arena *arena = session->arena;
    const bool *lasts = lasting_steps(arena, program);
    LIST(InitStep) loads = {0};
    int64_t floats = 0;
    for (int at = 0; at < program->init.count; at++) {
        InitStep step = program->init.items[at];
        if (!lasts[at] || step.kind != INIT_LOAD || !step.source->view)
            continue;
        step.source->position = floats;
        floats += step.count;
        PUSH(arena, loads, step);
    }
    if (!loads.count)
        return (WeightsPack){0};
    size_t size = (size_t)floats * sizeof(float);
    if (size > (size_t)LARGEST_PACK_MIB << 20)
        fail_at(
            session, (Span){0},
            "the model file loads %zu MiB of weights, and a program holds at most %d; give them "
            "to the program with --weights instead",
            size >> 20, LARGEST_PACK_MIB);
    float *values = arena_alloc(arena, size + 1);
    read_sources(session, loads.items, loads.count, values);
    WeightsPack pack = {.contents = {(const char *)values, size}};
    pack.name = pack_name(arena, sha256_text(arena, pack.contents));
    FOR_EACH (step, loads)
        step.source->pack = pack.name;
    return pack;
}

// Its name vouches for it: nobody else's file is named by its own digest.
static bool is_whole_pack(Arena *arena, const char *folder, const char *name) {
    if (strncmp(name, PACK_PREFIX, strlen(PACK_PREFIX)) != 0)
        return false;
    const char *digest = file_digest(arena, DIGEST_SHA256, join_path(arena, folder, name));
    return digest && strcmp(name, pack_name(arena, digest)) == 0;
}

void write_pack(Session *session, const WeightsPack *pack, const char *folder) {
    Arena *arena = session->arena;
    if (pack->name && !is_whole_pack(arena, folder, pack->name))
        replace_file(session, join_path(arena, folder, pack->name), pack->contents, PLAIN_FILE);
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing));)
        if ((!pack->name || strcmp(entry->d_name, pack->name) != 0) &&
            is_whole_pack(arena, folder, entry->d_name))
            unlink(join_path(arena, folder, entry->d_name));
    if (listing)
        closedir(listing);
}
