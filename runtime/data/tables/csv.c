// CSV and its kin. The start of the file tells its separator, its width, and which rows are titles
// and a header; then all of it streams through libcsv into a table.
#include "runtime/data/tables/table.h"
#include "runtime/io/parts.h"

#ifdef GC_WITHOUT_CSV

bool gc_read_csv(GcSource *source, const GcReading *reading, GcError *error) {
    (void)reading;
    return GC_FAIL(error, "cannot read %s: " GC_LACKS("csv", "libcsv-dev"), source->path.text);
}

#else

#include "runtime/io/gzip.h"

#include <csv.h>
#include <stdlib.h>
#include <string.h>

enum {
    PIECE_BYTES = 1 << 16,
    LARGE_PIECE_BYTES = 1 << 21,
    FIRST_ROWS = 32,
    LONGEST_CELL = 1 << 24
};

typedef struct Scan Scan;
struct Scan {
    // False stops the scan. A row of nothing but empty cells is passed over.
    bool (*on_cell)(Scan *scan, int index, const char *text, size_t length);
    bool (*on_row)(Scan *scan, int cells);
    void *state;
    GcTable *table; // once plain rows can go straight to it
    const char *path;
    GcError *error;

    int32_t row;            // as a spreadsheet numbers them
    int cells, empty_cells; // so far in the row; those of them that are still held back
    bool after_return, between_rows, stopped, failed;
};

static void take_cell(void *data, size_t length, void *argument) {
    Scan *scan = argument;
    char *text = data;
    if (scan->stopped || scan->cells == INT32_MAX)
        return;
    if (length && (*text == ' ' || text[length - 1] == ' ')) { // libcsv trims unless in quotes
        for (; length && text[length - 1] == ' '; length--)
            text[length - 1] = '\0';
        for (; *text == ' '; length--)
            text++;
    }
    scan->cells++;
    if (!length && scan->empty_cells == scan->cells - 1) {
        scan->empty_cells++;
        return;
    }
    for (int i = 0; i < scan->empty_cells && !scan->stopped; i++)
        scan->stopped = !scan->on_cell(scan, i, "", 0);
    scan->empty_cells = 0;
    scan->stopped = scan->stopped || !scan->on_cell(scan, scan->cells - 1, text, length);
}

static void take_row(int ending, void *argument) {
    Scan *scan = argument;
    if (scan->stopped)
        return;
    if (scan->cells > scan->empty_cells)
        scan->stopped = !scan->on_row(scan, scan->cells);
    scan->row += scan->row < INT32_MAX && !(ending == '\n' && scan->after_return && !scan->cells);
    scan->between_rows = true;
    scan->after_return = ending == '\r';
    scan->cells = scan->empty_cells = 0;
}

static int is_blank(unsigned char c) {
    return c == ' ';
}

static bool fail(Scan *scan, const char *why) {
    scan->failed = true;
    return GC_FAIL(scan->error, "%s: row %d: %s", scan->path, scan->row, why);
}

// Its last byte goes alone, to tell whether a row ends there.
static bool parse(Scan *scan, struct csv_parser *parser, const char *text, size_t length) {
    size_t parsed = csv_parse(parser, text, length - 1, take_cell, take_row, scan);
    scan->between_rows = false;
    if (parsed + csv_parse(parser, text + parsed, 1, take_cell, take_row, scan) < length)
        return fail(scan, "out of memory");
    return csv_get_buffer_size(parser) <= LONGEST_CELL || scan->stopped ||
           fail(scan, "a quote is not closed, or a cell is past the limit of 16 MB");
}

// The length of the lines that reach `least` bytes, or else `most`.
static size_t whole_lines(const char *text, size_t least, size_t most) {
    const char *end = least < most ? memchr(text + least, '\n', most - least) : NULL;
    return end ? (size_t)(end + 1 - text) : most;
}

// Each way of reading gets twice as much for as long as it is the right one.
typedef struct {
    size_t plain, parsed;
} Strides;

static bool scan_piece(Scan *scan, struct csv_parser *parser, const char *text, size_t length,
                       Strides *strides) {
    size_t lines = length;
    while (lines && text[lines - 1] != '\n')
        lines--;
    for (size_t at = 0, step; at < length && !scan->stopped; at += step) {
        if (scan->table && scan->between_rows && !scan->after_return && at < lines) {
            size_t offered = whole_lines(text + at, strides->plain, lines - at);
            step = gc_table_add_plain_rows(scan->table, text + at, offered, &scan->row);
            *strides =
                step == offered
                    ? (Strides){.plain = strides->plain > offered ? strides->plain : 2 * offered}
                    : (Strides){.parsed = step ? 0 : strides->parsed};
            if (step)
                continue;
        }
        step = whole_lines(text + at, strides->parsed, length - at);
        strides->parsed = step < PIECE_BYTES ? 2 * step : PIECE_BYTES;
        if (!parse(scan, parser, text + at, step))
            return false;
    }
    return true;
}

static bool scan_pieces(Scan *scan, GcGzip *file, struct csv_parser *parser, char *piece) {
    Strides strides = {0};
    size_t wanted = 0, count = 0;
    for (bool first = true; count == wanted && !scan->stopped; first = false) {
        wanted = scan->table ? LARGE_PIECE_BYTES : PIECE_BYTES;
        if (!gc_gzip_read(file, piece, wanted, &count, scan->error))
            return false;
        if (memchr(piece, '\0', count))
            return GC_FAIL(scan->error, "%s is not UTF-8 text; save it as CSV UTF-8", scan->path);
        size_t mark = first && count >= 3 && memcmp(piece, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
        if (!scan_piece(scan, parser, piece + mark, count - mark, &strides))
            return false;
    }
    // Only now is it strict: a quote inside a cell is text, but one left open swallowed rows.
    csv_set_opts(parser, (unsigned char)(csv_get_opts(parser) | CSV_STRICT | CSV_STRICT_FINI));
    return scan->stopped || csv_fini(parser, take_cell, take_row, scan) == 0 ||
           fail(scan, "a quote is not closed");
}

static bool scan_file(Scan *scan, char separator) {
    GcGzip file;
    struct csv_parser parser;
    csv_init(&parser, CSV_APPEND_NULL | CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_space_func(&parser, separator == '\t' ? is_blank : NULL);
    csv_set_blk_size(&parser, PIECE_BYTES);
    scan->row = 1;
    char *piece = malloc(LARGE_PIECE_BYTES);
    bool ok = gc_gzip_open(&file, scan->path, scan->error) &&
              (piece ? scan_pieces(scan, &file, &parser, piece) : fail(scan, "out of memory"));
    free(piece);
    gc_gzip_close(&file);
    csv_free(&parser);
    return ok && !scan->failed;
}

// ---- The layout

typedef struct {
    int32_t number;
    int cells, filled; // the second counts up to the last that is not empty
    int words, numbers;
    bool starts_with_word, names_label;
    bool counts_up; // its numbers go 0, 1, 2..., as pandas names columns
    double last_number;
} RowShape;

typedef struct {
    const GcReading *reading;
    RowShape rows[FIRST_ROWS];
    int count;
    char separator;
    int width, agreeing; // the commonest count of cells, and how many rows have it
} Layout;

static bool survey_cell(Scan *scan, int index, const char *text, size_t length) {
    Layout *layout = scan->state;
    RowShape *row = &layout->rows[layout->count];
    double value = 0;
    GcCellKind kind = gc_cell_kind(text, length, &value);
    row->filled = length ? index + 1 : row->filled;
    row->words += kind == GC_WORD;
    row->starts_with_word |= kind == GC_WORD && index == 0;
    row->names_label |= kind == GC_WORD && gc_is_label_name(text, layout->reading);
    if (kind > GC_WORD) {
        row->counts_up =
            kind == GC_NUMBER && (row->numbers ? row->counts_up && value == row->last_number + 1
                                               : value == 0 || value == 1);
        row->last_number = value;
        row->numbers++;
    }
    return true;
}

static bool survey_row(Scan *scan, int cells) {
    Layout *layout = scan->state;
    layout->rows[layout->count].number = scan->row;
    layout->rows[layout->count].cells = cells;
    return ++layout->count < FIRST_ROWS;
}

static void find_width(Layout *layout) {
    for (int i = 0; i < layout->count; i++) {
        int agreeing = 0;
        for (int j = 0; j < layout->count; j++)
            agreeing += layout->rows[j].cells == layout->rows[i].cells;
        if (agreeing >= layout->agreeing && (layout->rows[i].cells > 1 || layout->width <= 1)) {
            layout->agreeing = agreeing;
            layout->width = layout->rows[i].cells;
        }
    }
}

// The separator is the one under which most rows are equally wide. A comma may also mark decimals,
// so it comes last.
static bool survey(Layout *best, const char *path, const GcReading *reading, GcError *error) {
    bool ok = false;
    for (const char *separator = "\t;|,"; *separator; separator++) {
        Layout layout = {.reading = reading, .separator = *separator};
        Scan scan = {.on_cell = survey_cell, .on_row = survey_row, .state = &layout};
        scan.path = path;
        scan.error = error;
        bool whole = scan_file(&scan, *separator);
        find_width(&layout);
        bool divides = layout.width > 1 && 2 * layout.agreeing >= layout.count;
        if ((whole || layout.count) &&
            (!ok || (divides && (best->width <= 1 || layout.agreeing > best->agreeing)))) {
            *best = layout;
            best->width = divides || *separator == ',' ? best->width : 1;
            ok = true;
        }
    }
    return ok && (best->count || GC_FAIL(error, "%s holds no samples", path));
}

// A spreadsheet pads a title with empty cells.
static bool is_title(const RowShape *row, int width) {
    return row->starts_with_word &&
           (row->cells != width ? !row->numbers || 2 * row->filled <= width
                                : width > 1 && (row->filled == 1 || 2 * row->filled < width));
}

static bool is_header(const Layout *layout, int at) {
    const RowShape *row = &layout->rows[at];
    bool wordier = row->words > 0 && at + 1 < layout->count;
    for (int i = at + 1; i < layout->count; i++)
        wordier &= row->words > layout->rows[i].words;
    // A lone word above numbers may be a slip in the first row of data.
    return row->names_label || !row->numbers || (row->counts_up && row->numbers > 3) ||
           (wordier && (row->counts_up || row->words >= row->numbers));
}

// ---- The rows

typedef struct {
    const GcReading *reading;
    char separator;
    int width;
    int32_t first_row; // the header's, or the first sample's
    json_t *header;    // while it is being read
    GcTable *table;
} Filling;

static bool fail_on_width(Scan *scan, const char *how) {
    Filling *filling = scan->state;
    fail(scan, how);
    gc_error_append(scan->error, " the %d of the other rows", filling->width);
    return false;
}

static bool create_table(Scan *scan) {
    Filling *filling = scan->state;
    filling->table = gc_table_create(scan->path, filling->header, filling->width, true,
                                     filling->reading, scan->error);
    filling->header = NULL;
    if (filling->table)
        filling->table->separator = filling->separator;
    scan->failed = !filling->table;
    return filling->table;
}

static bool fill_cell(Scan *scan, int index, const char *text, size_t length) {
    Filling *filling = scan->state;
    if (scan->row < filling->first_row)
        return true;
    if (index >= filling->width)
        return !length || fail_on_width(scan, "it has more cells than");
    if (filling->header)
        return json_array_append_new(filling->header, json_string(text)) == 0 ||
               fail(scan, "the header is not UTF-8; save the file as CSV UTF-8");
    scan->failed = (!index && !gc_table_add_row(filling->table, scan->row, scan->error)) ||
                   !gc_table_put_text(filling->table, index, text, length, scan->error);
    return !scan->failed;
}

static bool fill_row(Scan *scan, int cells) {
    Filling *filling = scan->state;
    if (scan->row < filling->first_row)
        return true;
    if (cells < filling->width)
        return fail_on_width(scan, "it has fewer cells than");
    scan->table = filling->table;
    return !filling->header || create_table(scan);
}

bool gc_read_csv(GcSource *source, const GcReading *reading, GcError *error) {
    Layout layout = {0};
    if (!survey(&layout, source->path.text, reading, error))
        return false;
    int first = 0;
    while (first + 1 < layout.count && is_title(&layout.rows[first], layout.width) &&
           !(layout.rows[first].names_label && layout.rows[first].filled > 1))
        first++;
    // Separators at the ends of lines make no column.
    bool has_header = is_header(&layout, first);
    int width = 0;
    for (int i = first; i < layout.count; i++)
        width = layout.rows[i].filled > width ? layout.rows[i].filled : width;
    Filling filling = {.reading = reading,
                       .separator = layout.separator,
                       .width = width < layout.width ? width : layout.width,
                       .first_row = layout.rows[first].number,
                       .header = has_header ? json_array() : NULL};
    Scan scan = {.on_cell = fill_cell, .on_row = fill_row, .state = &filling};
    scan.path = source->path.text;
    scan.error = error;
    bool ok = (has_header || create_table(&scan)) && scan_file(&scan, layout.separator);
    json_decref(filling.header);
    source->table = filling.table;
    return ok && filling.table && gc_table_finish(filling.table, source, error);
}

#endif
