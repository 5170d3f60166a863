#include "driver/data_views.h"
#include "runtime/core/random.h"
#include "runtime/data/pixels/pixels.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum { COLUMNS = 8, ROWS = 6, SIDE = 128, MARGIN = 6, DOT = 2, CAPTION = 5 * DOT + MARGIN };
enum { CELL_WIDTH = SIDE + MARGIN, CELL_HEIGHT = SIDE + CAPTION + MARGIN };

// Three dots by five, with an octal digit for each row.
static const char LETTERS[] = "0123456789abcdefghijklmnopqrstuvwxyz-./_";
static const uint16_t GLYPHS[] = {
    075557, 026227, 071747, 071317, 055711, 074717, 074757, 071122, 075757, 075717,
    025755, 065656, 034443, 065556, 074647, 074644, 034553, 055755, 072227, 011152,
    055655, 044447, 057755, 065555, 025552, 065644, 025573, 065655, 034216, 072222,
    055557, 055552, 055775, 055255, 055222, 071247, 000700, 000002, 011244, 000007,
};

// Other characters leave a space.
static void draw_text(GcImage *sheet, int top, int left, const char *text) {
    for (int x = left; *text && x + 3 * DOT <= left + SIDE; text++, x += 4 * DOT) {
        const char *letter = strchr(LETTERS, tolower((unsigned char)*text));
        for (int dot = 0; letter && dot < 15; dot++)
            if (GLYPHS[letter - LETTERS] >> (14 - dot) & 1)
                gc_paint(sheet, (GcWindow){top + dot / 3 * DOT, x + dot % 3 * DOT, DOT, DOT},
                         (const uint8_t[3]){0});
    }
}

static void paste(GcImage *sheet, int top, int left, const GcImage *image) {
    top += (SIDE - image->height) / 2;
    left += (SIDE - image->width) / 2;
    for (int y = 0; y < image->height; y++)
        for (int x = 0; x < image->width; x++) {
            const uint8_t *in = image->pixels + (ptrdiff_t)(y * image->width + x) * image->channels;
            uint8_t *out = sheet->pixels + (ptrdiff_t)((top + y) * sheet->width + left + x) * 3;
            for (int c = 0; c < 3; c++)
                out[c] = in[c % image->channels];
        }
}

static GcPath caption(const GcData *data, GcTask task, int32_t label) {
    float value;
    memcpy(&value, &label, sizeof value);
    const char *name = gc_class_name(data, label);
    return task == GC_REGRESS ? gc_path("%g", value) : gc_path("%d %s", label, name ? name : "");
}

int draw_samples(GcImage *sheet, GcData *data, GcTask task, GcError *error) {
    GcDataset *train = &data->train;
    int count = train->count < COLUMNS * ROWS ? train->count : COLUMNS * ROWS;
    if (!gc_image_shape(sheet, (count + COLUMNS - 1) / COLUMNS * CELL_HEIGHT + MARGIN,
                        COLUMNS * CELL_WIDTH + MARGIN, 3, error))
        return 0;
    memset(sheet->pixels, UINT8_MAX, gc_image_bytes(sheet));
    gc_shuffle(train->order, train->count, 0, 0);
    GcImage image = {0}, scaled = {0}, scratch = {0};
    bool ok = true;
    for (int at = 0; ok && at < count; at++) {
        int top = at / COLUMNS * CELL_HEIGHT + MARGIN, left = at % COLUMNS * CELL_WIDTH + MARGIN;
        if (!(ok = gc_dataset_picture(train, train->order[at], &image, error)))
            break;
        double scale = SIDE / fmax(image.height, image.width);
        scale = scale > 1 ? floor(scale) : scale;
        ok = gc_resize(&scaled, &image, (GcWindow){0, 0, image.height, image.width},
                       (int)fmax(image.height * scale, 1), (int)fmax(image.width * scale, 1),
                       scale > 1 ? GC_NEAREST : GC_BILINEAR, &scratch, error);
        if (ok)
            paste(sheet, top, left, &scaled);
        GcPath text = caption(data, task, train->labels[train->order[at]]);
        draw_text(sheet, top + SIDE + MARGIN / 2, left, train->is_labelled ? text.text : "");
    }
    gc_image_free(&image);
    gc_image_free(&scaled);
    gc_image_free(&scratch);
    return ok ? count : 0;
}
