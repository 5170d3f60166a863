#include "runtime/data/codecs.h"
#include "runtime/io/parts.h"

#ifdef GC_WITHOUT_JPEG

bool gc_decode_jpeg(GcImage *image, FILE *file, GcError *error) {
    (void)image, (void)file;
    return GC_FAIL(error, GC_LACKS("jpeg", "libjpeg-dev"));
}

#else

#include <jpeglib.h>

#include <jerror.h>
#include <setjmp.h>

// Each scan of a progressive file passes over the whole image. Encoders write about ten.
enum { MOST_SCANS = 500 };

typedef struct {
    struct jpeg_decompress_struct jpeg; // first, so that a handler can find the rest
    struct jpeg_error_mgr handlers;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    GcError *error;
} Decoder;

static void give_up(j_common_ptr jpeg) {
    Decoder *decoder = (Decoder *)jpeg;
    char text[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, text);
    gc_error_set(decoder->error, "it is corrupt (%s)", text);
    longjmp(decoder->escape, 1);
}

// After these warnings libjpeg would make up the missing pixels. The others leave them whole.
static void on_message(j_common_ptr jpeg, int level) {
    int code = jpeg->err->msg_code;
    if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                      code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC))
        give_up(jpeg);
}

static void on_progress(j_common_ptr jpeg) {
    Decoder *decoder = (Decoder *)jpeg;
    if (decoder->jpeg.input_scan_number <= MOST_SCANS)
        return;
    gc_error_set(decoder->error, "it has more than %d scans", MOST_SCANS);
    longjmp(decoder->escape, 1);
}

// Files store the inks inverted, so each value is already the light that its ink lets through.
static void inks_to_rgb(GcImage *image) {
    const uint8_t *inks = image->pixels;
    uint8_t *rgb = image->pixels;
    for (size_t left = gc_image_bytes(image) / 4; left; left--, inks += 4, rgb += 3) {
        int black = inks[3];
        for (int c = 0; c < 3; c++)
            rgb[c] = (uint8_t)((inks[c] * black + 127) / 255);
    }
    image->channels = 3;
}

static bool decode(Decoder *decoder, GcImage *image, FILE *file) {
    struct jpeg_decompress_struct *jpeg = &decoder->jpeg;
    if (setjmp(decoder->escape))
        return false;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &decoder->progress;
    jpeg_stdio_src(jpeg, file);
    jpeg_read_header(jpeg, TRUE);
    bool inked = jpeg->num_components == 4;
    jpeg->out_color_space = inked ? JCS_CMYK : JCS_RGB;
    if (!gc_image_shape(image, jpeg->image_height, jpeg->image_width, inked ? 4 : 3,
                        decoder->error))
        return false;
    jpeg_start_decompress(jpeg);
    size_t row_bytes = (size_t)image->width * (size_t)image->channels;
    while (jpeg->output_scanline < jpeg->output_height)
        jpeg_read_scanlines(jpeg, &(JSAMPROW){image->pixels + jpeg->output_scanline * row_bytes},
                            1);
    if (inked)
        inks_to_rgb(image);
    return true;
}

bool gc_decode_jpeg(GcImage *image, FILE *file, GcError *error) {
    Decoder decoder = {.progress.progress_monitor = on_progress, .error = error};
    decoder.jpeg.err = jpeg_std_error(&decoder.handlers);
    decoder.handlers.error_exit = give_up;
    decoder.handlers.emit_message = on_message;
    bool ok = decode(&decoder, image, file);
    jpeg_destroy_decompress(&decoder.jpeg);
    return ok;
}

#endif
