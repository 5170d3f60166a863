#include "inspect/source.h"

#include "inspect/shared_library.h"

#include <clang-c/Index.h>
#include <string.h>

// clang-format off
#define CLANG_FUNCTIONS(F)                                                                         \
    F(clang_createIndex) F(clang_disposeIndex) F(clang_parseTranslationUnit)                       \
    F(clang_disposeTranslationUnit) F(clang_getTranslationUnitCursor) F(clang_visitChildren)       \
    F(clang_getCursorSpelling) F(clang_getCString) F(clang_disposeString)                          \
    F(clang_getCursorExtent) F(clang_getRangeStart) F(clang_getRangeEnd) F(clang_getRange)         \
    F(clang_getExpansionLocation) F(clang_getLocationForOffset) F(clang_getFile)                   \
    F(clang_isCursorDefinition) F(clang_tokenize) F(clang_disposeTokens)                           \
    F(clang_getTokenKind) F(clang_getTokenExtent) F(clang_Cursor_Evaluate)                         \
    F(clang_EvalResult_getAsLongLong) F(clang_EvalResult_dispose)
// clang-format on

// Where libclang is told that the files lie.
#define FOLDER "/gradcc-emitted/"

typedef struct {
    CLANG_FUNCTIONS(DECLARE_FUNCTION)
} Clang;

// One of the files whose definitions are shown. The step file is the last.
typedef struct {
    EmittedFile file;
    CXFile handle;
} ShownFile;

typedef struct {
    const char *name;
    CXCursor cursor;
    char kind;
    int file;
    unsigned begin, end, line; // whole lines, with the comment above them
    json_t *json;              // once it is wanted
} Declaration;

typedef struct {
    Arena *arena;
    Clang clang;
    CXIndex index;
    CXTranslationUnit unit;
    LIST(ShownFile) files;
    LIST(Declaration) declarations;
    json_t *by_name; // their places
    LIST(int) pending;
} Reader;

static unsigned offset_of(const Reader *r, CXSourceLocation location) {
    unsigned offset;
    r->clang.clang_getExpansionLocation(location, NULL, NULL, NULL, &offset);
    return offset;
}

static unsigned line_start(const char *text, unsigned at) {
    while (at > 0 && text[at - 1] != '\n')
        at--;
    return at;
}

static char kind_of(enum CXCursorKind kind) {
    switch (kind) {
    case CXCursor_FunctionDecl:
    case CXCursor_FunctionTemplate:
        return 'f';
    case CXCursor_TypedefDecl:
    case CXCursor_StructDecl:
    case CXCursor_ClassTemplate:
    case CXCursor_TypeAliasDecl:
    case CXCursor_TypeAliasTemplateDecl:
        return 't';
    case CXCursor_MacroDefinition:
        return 'm';
    case CXCursor_VarDecl:
        return 'v';
    default:
        return 0;
    }
}

static void add_declaration(Reader *r, CXCursor cursor, char kind) {
    const Clang *c = &r->clang;
    CXSourceRange extent = c->clang_getCursorExtent(cursor);
    CXFile handle;
    Declaration found = {.cursor = cursor, .kind = kind, .file = -1};
    c->clang_getExpansionLocation(c->clang_getRangeStart(extent), &handle, &found.line, NULL,
                                  &found.begin);
    FOR_EACH (shown, r->files)
        if (handle && handle == shown.handle) // to clang_File_isEqual, all unsaved files are alike
            found.file = shown_at;
    if (found.file < 0)
        return;
    CXString spelling = c->clang_getCursorSpelling(cursor);
    found.name = arena_printf(r->arena, "%s", c->clang_getCString(spelling));
    c->clang_disposeString(spelling);
    if (json_object_get(r->by_name, found.name))
        return;

    const char *text = r->files.items[found.file].file.text;
    found.begin = line_start(text, found.begin);
    for (; found.begin && strncmp(text + line_start(text, found.begin - 1), "//", 2) == 0;
         found.line--)
        found.begin = line_start(text, found.begin - 1);
    found.end = offset_of(r, c->clang_getRangeEnd(extent));
    found.end += (unsigned)strcspn(text + found.end, "\n");
    json_object_set_new(r->by_name, found.name, json_integer(r->declarations.count));
    PUSH(r->arena, r->declarations, found);
}

static enum CXChildVisitResult visit(CXCursor cursor, CXCursor parent, CXClientData reader) {
    (void)parent;
    Reader *r = reader;
    char kind = kind_of(cursor.kind);
    if (kind == 'm' || (kind && r->clang.clang_isCursorDefinition(cursor)))
        add_declaration(r, cursor, kind);
    return cursor.kind == CXCursor_Namespace ? CXChildVisit_Recurse : CXChildVisit_Continue;
}

// Null if nothing has that name.
static Declaration *find_declaration(const Reader *r, const char *name) {
    const json_t *place = json_object_get(r->by_name, name);
    return place ? &r->declarations.items[json_integer_value(place)] : NULL;
}

static const char *kind_name(char kind) {
    return kind == 'f' ? "function" : kind == 't' ? "type" : kind == 'm' ? "macro" : "variable";
}

static void want(Reader *r, Declaration *declaration) {
    if (!declaration || declaration->json)
        return;
    const char *path = r->files.items[declaration->file].file.path;
    declaration->json = json_pack(
        "{s:s, s:s, s:s, s:i, s:b, s:[], s:[]}", "name", declaration->name, "kind",
        kind_name(declaration->kind), "file", path, "line", (int)declaration->line, "is_helper",
        declaration->file + 1 < r->files.count || declaration->kind == 'm', "uses", "pieces");
    PUSH(r->arena, r->pending, (int)(declaration - r->declarations.items));
}

// What the identifier names, unless it is a member, or a variable with a function's name.
static Declaration *named_by(const Reader *r, const char *text, unsigned begin, unsigned end) {
    char name[128];
    if (end - begin >= sizeof name || (begin && text[begin - 1] == '.'))
        return NULL;
    memcpy(name, text + begin, end - begin);
    name[end - begin] = '\0';
    Declaration *named = find_declaration(r, name);
    return named && (named->kind != 'f' || text[end] == '(' || text[end] == '<') ? named : NULL;
}

static void add_piece(Reader *r, json_t *pieces, char kind, const char *text, unsigned length) {
    if (length)
        json_array_append_new(pieces,
                              json_text(arena_printf(r->arena, "%c%.*s", kind, (int)length, text)));
}

static void read_tokens(Reader *r, const Declaration *declaration) {
    static const char token_kinds[] = {
        [CXToken_Keyword] = 'k', [CXToken_Literal] = 'n', [CXToken_Comment] = 'c'};
    const Clang *c = &r->clang;
    const ShownFile *shown = &r->files.items[declaration->file];
    const char *text = shown->file.text;
    CXToken *tokens;
    unsigned count, done = declaration->begin;
    c->clang_tokenize(
        r->unit,
        c->clang_getRange(c->clang_getLocationForOffset(r->unit, shown->handle, declaration->begin),
                          c->clang_getLocationForOffset(r->unit, shown->handle, declaration->end)),
        &tokens, &count);
    json_t *pieces = json_object_get(declaration->json, "pieces"), *used = json_object();
    for (unsigned i = 0; i < count; i++) {
        CXTokenKind token = c->clang_getTokenKind(tokens[i]);
        if (token == CXToken_Punctuation)
            continue;
        CXSourceRange extent = c->clang_getTokenExtent(r->unit, tokens[i]);
        unsigned begin = offset_of(r, c->clang_getRangeStart(extent)),
                 end = offset_of(r, c->clang_getRangeEnd(extent));
        Declaration *named = token == CXToken_Identifier ? named_by(r, text, begin, end) : NULL;
        char kind = (char)(named ? named->kind : token_kinds[token]);
        if (!kind || end > declaration->end)
            continue;
        add_piece(r, pieces, ' ', text + done, begin - done);
        add_piece(r, pieces, kind, text + begin, end - begin);
        done = end;
        if (named && named != declaration && !json_object_get(used, named->name)) {
            json_object_set_new(used, named->name, json_true());
            json_array_append_new(json_object_get(declaration->json, "uses"),
                                  json_string(named->name));
            want(r, named);
        }
    }
    add_piece(r, pieces, ' ', text + done, declaration->end - done);
    c->clang_disposeTokens(r->unit, tokens, count);
}

static void load_clang(Session *session, Clang *functions) {
    void *library = open_library(session, GRADCC_LIBCLANG, "showing a kernel's source");
    CLANG_FUNCTIONS(LOAD_FUNCTION)
}

// Any C compiler's headers will do, and CUDA is read as the simulator's compiler reads it.
static void parse(Reader *r, const EmittedFile *files, int count, bool is_cuda) {
    const char *step = is_cuda ? "step.cu" : "step.c";
    const char *const arguments[] = {
        "-I" FOLDER,       "-I" FOLDER "sim",         "-w",
        "-ferror-limit=0", is_cuda ? "-xc++" : "-xc", is_cuda ? "-std=c++17" : "-std=c11"};
    struct CXUnsavedFile *unsaved = NEW_ARRAY(r->arena, struct CXUnsavedFile, count);
    for (int i = 0; i < count; i++)
        unsaved[i] = (struct CXUnsavedFile){arena_printf(r->arena, FOLDER "%s", files[i].path),
                                            files[i].text, strlen(files[i].text)};
    r->unit = r->clang.clang_parseTranslationUnit(
        r->index, arena_printf(r->arena, FOLDER "%s", step), arguments, COUNT_OF(arguments),
        unsaved, (unsigned)count,
        CXTranslationUnit_DetailedPreprocessingRecord | CXTranslationUnit_KeepGoing);
    for (int is_step = 0; is_step <= 1 && r->unit; is_step++)
        for (int i = 0; i < count; i++)
            if (is_step ? strcmp(files[i].path, step) == 0
                        : strncmp(files[i].path, "kernels/", strlen("kernels/")) == 0)
                PUSH(r->arena, r->files,
                     (ShownFile){files[i], r->clang.clang_getFile(r->unit, unsaved[i].Filename)});
}

static void open_reader(Session *session, Reader *r, const EmittedFile *files, int count,
                        bool is_cuda) {
    *r = (Reader){.arena = session->arena, .by_name = json_object()};
    load_clang(session, &r->clang);
    r->index = r->clang.clang_createIndex(0, 0);
    parse(r, files, count, is_cuda);
    if (r->unit)
        r->clang.clang_visitChildren(r->clang.clang_getTranslationUnitCursor(r->unit), visit, r);
}

static void close_reader(const Reader *r) {
    r->clang.clang_disposeTranslationUnit(r->unit);
    r->clang.clang_disposeIndex(r->index);
}

json_t *find_definitions(Session *session, const EmittedFile *files, int file_count, bool is_cuda,
                         const json_t *roots) {
    Reader r;
    open_reader(session, &r, files, file_count, is_cuda);
    const char *missing = NULL;
    for (size_t i = 0; !missing && i < json_array_size(roots); i++) {
        const char *name = json_string_value(json_array_get(roots, i));
        missing = find_declaration(&r, name) ? NULL : name;
        want(&r, find_declaration(&r, name));
    }
    while (r.pending.count)
        read_tokens(&r, &r.declarations.items[r.pending.items[--r.pending.count]]);
    close_reader(&r);
    if (missing)
        fail_at(session, (Span){0}, "libclang could not find %s in the emitted code", missing);

    json_t *definitions = json_array();
    for (int i = 0; r.declarations.items && i < r.declarations.count; i++)
        if (r.declarations.items[i].json)
            json_array_append_new(definitions, r.declarations.items[i].json);
    return definitions;
}

typedef struct {
    CXCursor cursor;
    int left; // children to pass over; it stops at the last
} Child;

static enum CXChildVisitResult count_down(CXCursor cursor, CXCursor parent, CXClientData wanted) {
    (void)parent;
    Child *child = wanted;
    child->cursor = cursor;
    return child->left-- ? CXChildVisit_Continue : CXChildVisit_Break;
}

static CXCursor child_of(const Reader *r, CXCursor parent, int place) {
    Child child = {parent, place};
    r->clang.clang_visitChildren(parent, count_down, &child);
    return child.cursor;
}

// The size is a constant expression over the tiles' templates, so only a C++ compiler knows it.
void add_dynamic_shared_memory(Session *session, const EmittedFile *files, int file_count,
                               json_t *functions) {
    enum { LAST = -1, SHARED_BYTES_MEMBER = 4 }; // of a Variant, in host/launch_plan.h
    Reader r;
    open_reader(session, &r, files, file_count, true);
    for (size_t i = 0; i < json_array_size(functions); i++) {
        json_t *function = json_array_get(functions, i);
        const char *name = text_at(function, "function");
        const Declaration *table = find_declaration(
            &r, arena_printf(r.arena, "%.*s_variants", (int)strcspn(name, "_"), name));
        if (!table)
            continue;
        CXCursor row =
            child_of(&r, child_of(&r, table->cursor, LAST), (int)number_at(function, "variant"));
        CXEvalResult bytes = r.clang.clang_Cursor_Evaluate(child_of(&r, row, SHARED_BYTES_MEMBER));
        if (bytes)
            json_object_set_new(function, "dynamic_shared_bytes",
                                json_integer(r.clang.clang_EvalResult_getAsLongLong(bytes)));
        r.clang.clang_EvalResult_dispose(bytes);
    }
    close_reader(&r);
}

const char *definitions_text(Arena *arena, const json_t *definitions, bool coloured) {
    static const char kinds[] = "kcnftm";
    static const char *const colours[] = {"35", "2", "33", "34", "36", "32"};
    Text out = {.arena = arena};
    for (size_t i = 0; i < json_array_size(definitions); i++) {
        const json_t *definition = json_array_get(definitions, i);
        if (json_is_true(json_object_get(definition, "is_helper")))
            continue;
        text_puts(&out, out.length ? "\n" : "");
        FOR_EACH_IN (piece, definition, "pieces") {
            const char *text = json_string_value(piece), *kind = strchr(kinds, text[0]);
            if (coloured && kind)
                text_printf(&out, "\033[%sm%s\033[0m", colours[kind - kinds], text + 1);
            else
                text_puts(&out, text + 1);
        }
        text_puts(&out, "\n");
    }
    return text_string(&out);
}
