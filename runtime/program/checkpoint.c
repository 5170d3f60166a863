#include "runtime/program/checkpoint.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char VERSION[] = "1";

typedef enum { INTEGER, UNSIGNED, REAL } Kind;

typedef struct {
    const char *key;
    Kind kind;
    bool is_optional; // the first release did not write it; it is then `least`
    size_t offset;
    int64_t least;
} Field;

#define AT(field) offsetof(GcRun, field)
static const Field FIELDS[] = {
    {"seed", UNSIGNED, false, AT(seed), 0},
    {"lr_scale", REAL, false, AT(lr_scale), 0},
    {"epochs", INTEGER, false, AT(epochs), 0},
    {"threads", INTEGER, false, AT(threads), 1},
    {"log_every", INTEGER, false, AT(log_every), 1},
    {"weights_crc32", INTEGER, false, AT(weights_crc32), GC_NO_WEIGHTS},
    {"train_samples", INTEGER, false, AT(train_samples), 1},
    {"train_crc32", INTEGER, false, AT(train_crc32), 0},
    {"step", INTEGER, false, AT(step), 0},
    {"epoch", INTEGER, false, AT(epoch), 0},
    {"epoch_samples", INTEGER, false, AT(this_epoch.samples), 0},
    {"epoch_loss", REAL, false, AT(this_epoch.loss), 0},
    {"epoch_correct", REAL, false, AT(this_epoch.correct), 0},
    {"epoch_seconds", REAL, false, AT(seconds), 0},
    {"unlogged_samples", INTEGER, false, AT(unlogged.samples), 0},
    {"unlogged_loss", REAL, false, AT(unlogged.loss), 0},
    {"unlogged_correct", REAL, false, AT(unlogged.correct), 0},
    {"ranks", INTEGER, true, AT(ranks), 1},
    {"best_epoch", INTEGER, true, AT(best.epoch), 0},
    {"best_loss", REAL, true, AT(best.loss), 0},
    {"best_accuracy", REAL, true, AT(best.accuracy), 0},
    {"plateau_figures", INTEGER, true, AT(plateau.figures), 0},
    {"plateau_reductions", INTEGER, true, AT(plateau.reductions), 0},
    {"plateau_bad_epochs", INTEGER, true, AT(plateau.bad_epochs), 0},
    {"plateau_cooldown", INTEGER, true, AT(plateau.cooldown_left), 0},
    {"plateau_best", REAL, true, AT(plateau.best), 0},
};
#undef AT

enum { FIELD_COUNT = sizeof FIELDS / sizeof *FIELDS };

// The shortest text, of those tried, that reads back as the same double.
static json_t *format_real(double value) {
    char text[32];
    snprintf(text, sizeof text, "%.15g", value);
    return strtod(text, NULL) == value ? json_string(text) : json_sprintf("%.17g", value);
}

static json_t *format_field(const Field *field, const GcRun *run) {
    const void *value = (const char *)run + field->offset;
    if (field->kind == REAL)
        return format_real(*(const double *)value);
    if (field->kind == UNSIGNED)
        return json_sprintf("%" PRIu64, *(const uint64_t *)value);
    return json_sprintf("%" PRId64, *(const int64_t *)value);
}

static bool parse_field(const Field *field, const char *text, GcRun *run) {
    void *value = (char *)run + field->offset;
    char *end;
    errno = 0;
    bool in_range;
    if (field->kind == REAL) {
        *(double *)value = strtod(text, &end);
        in_range = isfinite(*(double *)value);
    } else if (field->kind == UNSIGNED) {
        *(uint64_t *)value = strtoull(text, &end, 10);
        in_range = !errno;
    } else {
        *(int64_t *)value = strtoll(text, &end, 10);
        in_range = !errno && *(int64_t *)value >= field->least;
    }
    return in_range && *text && !*end;
}

// What the resuming program must agree on, besides the tensors.
static json_t *describe_recipe(const GcModel *model) {
    return json_pack("{s:s, s:s, s:o, s:o, s:s, s:s}", "model", model->name, "optimizer",
                     model->optimizer, "lr", format_real(model->nominal_lr), "batch_size",
                     json_sprintf("%d", model->train_batch), "shuffle",
                     model->train.shuffle ? "True" : "False", "drop_last",
                     model->train.drop_last ? "True" : "False");
}

json_t *gc_checkpoint_metadata(const GcModel *model, const GcRun *run, json_t *data) {
    json_t *metadata = json_pack("{s:s, s:s*, s:s*, s:s*}", GC_CHECKPOINT_KEY, VERSION, "compiler",
                                 model->compiler, "digest", model->digest, "tiles", run->tiles);
    bool ok = json_object_update_new(metadata, describe_recipe(model)) == 0 &&
              (!data || json_object_update(metadata, data) == 0);
    for (const Field *field = FIELDS; ok && field < FIELDS + FIELD_COUNT; field++)
        ok = json_object_set_new(metadata, field->key, format_field(field, run)) == 0;
    if (!ok)
        json_decref(metadata);
    return ok ? metadata : NULL;
}

static const char *text_at(const json_t *metadata, const char *key) {
    return json_string_value(json_object_get(metadata, key));
}

bool gc_checkpoint_read_run(const json_t *metadata, const char *path, GcRun *run, GcError *error) {
    const char *version = text_at(metadata, GC_CHECKPOINT_KEY);
    if (!version)
        return GC_FAIL(error, "%s is not a gradcc checkpoint; to start from it, use --weights",
                       path);
    if (strcmp(version, VERSION) != 0)
        return GC_FAIL(error,
                       "%s has format version %s, and this program reads version %s; build it "
                       "with a newer gradcc",
                       path, version, VERSION);
    for (const Field *field = FIELDS; field < FIELDS + FIELD_COUNT; field++) {
        char least[24];
        snprintf(least, sizeof least, "%" PRId64, field->least);
        const char *text = text_at(metadata, field->key);
        if (!text && field->is_optional)
            text = least;
        if (!text || !parse_field(field, text, run))
            return GC_FAIL(error, "%s is corrupt: its %s is missing or malformed", path,
                           field->key);
    }
    run->tiles = text_at(metadata, "tiles");
    return true;
}

static bool check_recipe(const GcSafetensors *reader, const GcModel *model, GcError *error) {
    json_t *recipe = describe_recipe(model), *value;
    bool same = recipe;
    const char *key;
    gc_error_set(error, "cannot resume from %s:", reader->path);
    json_object_foreach(recipe, key, value) {
        const char *stored = gc_safetensors_metadata(reader, key);
        if (stored && strcmp(stored, json_string_value(value)) == 0)
            continue;
        gc_error_append(error, "\n  its %s is %s, but this program's is %s", key,
                        stored ? stored : "missing", json_string_value(value));
        same = false;
    }
    json_decref(recipe);
    return same;
}

// Another release may digest the same model differently, and must still resume it.
static bool check_digest(const GcSafetensors *reader, const GcModel *model, GcError *error) {
    const char *compiler = gc_safetensors_metadata(reader, "compiler");
    const char *digest = gc_safetensors_metadata(reader, "digest");
    if (!compiler || !digest || !model->compiler || !model->digest ||
        strcmp(compiler, model->compiler) != 0 || strcmp(digest, model->digest) == 0)
        return true;
    return GC_FAIL(error,
                   "cannot resume from %s: the model file's forward pass, transform, loss, "
                   "optimizer settings or schedule have changed since; to start a new run from "
                   "it, use --weights",
                   reader->path);
}

bool gc_checkpoint_read_state(const GcSafetensors *reader, const GcModel *model, char *state,
                              GcError *error) {
    return check_recipe(reader, model, error) &&
           gc_weights_read(reader, model, state, GC_WHOLE_STATE, error) &&
           check_digest(reader, model, error);
}
