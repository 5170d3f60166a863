// Finds where each token starts and ends. What a literal means is left to literals.c.
#include "frontend/syntax/lexer.h"

#include "frontend/syntax/parser.h"

#include <string.h>
#include <unictype.h>
#include <unistr.h>

enum { TAB_STOP = 8 };

// Tabs and spaces are consistent when lines compare alike under both measures.
typedef struct {
    int columns, characters;
} Indentation;

typedef struct {
    Session *session;
    const SourceFile *file;
    const char *text;
    int at;
    TokenList tokens;
    int brackets[MAX_BRACKET_DEPTH], bracket_count; // offsets of those still open
    Indentation indents[MAX_INDENT_DEPTH + 1];
    int indent_depth, fstring_depth;
} Lexer;

static const char *const keywords[] = {
    "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
    "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
    "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
    "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield",
};

// Each comes before any that is a prefix of it.
static const char *const operators[] = {
    ",",   "...", ".",  "==", "=",   ":=", ":",  "**=", "**", "*=", "*",  "->", "-=", "-",
    "+=",  "+",   "!=", "!",  "//=", "//", "/=", "/",   "%=", "%",  "~",  "@=", "@",  ";",
    "<<=", "<<",  "<=", "<",  ">>=", ">>", ">=", ">",   "&=", "&",  "|=", "|",  "^=", "^",
};

static void lex_token(Lexer *lexer);

static char current(const Lexer *lexer) {
    return lexer->text[lexer->at];
}

// Only meaningful before the end of the text.
static char following(const Lexer *lexer) {
    return lexer->text[lexer->at + 1];
}

static bool is_one_of(char character, const char *set) {
    return character && strchr(set, character);
}

static Span span_at(const Lexer *lexer, int offset, int length) {
    return (Span){lexer->file, offset, length};
}

static void emit_from(Lexer *lexer, TokenKind kind, int start) {
    PUSH(lexer->session->arena, lexer->tokens, (Token){kind, start, lexer->at - start});
}

static void emit_next(Lexer *lexer, TokenKind kind, int length) {
    lexer->at += length;
    emit_from(lexer, kind, lexer->at - length);
}

// Names

// Returns its length in bytes.
static int decode_character(const Lexer *lexer, ucs4_t *character) {
    const uint8_t *bytes = (const uint8_t *)lexer->text + lexer->at;
    return u8_mbtouc(character, bytes, (size_t)(lexer->file->length - lexer->at) + 1);
}

static int name_length(const Lexer *lexer) {
    const uint8_t *start = (const uint8_t *)lexer->text + lexer->at, *end = start, *next;
    ucs4_t character;
    while ((next = u8_next(&character, end)) &&
           (end == start ? character == '_' || uc_is_property_xid_start(character)
                         : uc_is_property_xid_continue(character)))
        end = next;
    return (int)(end - start);
}

static bool is_keyword(const char *text, int length) {
    for (int i = 0; i < COUNT_OF(keywords); i++)
        if (keywords[i][0] == text[0] && strncmp(keywords[i], text, (size_t)length) == 0 &&
            !keywords[i][length])
            return true;
    return false;
}

// Numbers

int digit_value(char character) {
    if (character >= '0' && character <= '9')
        return character - '0';
    if (character >= 'a' && character <= 'f')
        return character - 'a' + 10;
    if (character >= 'A' && character <= 'F')
        return character - 'A' + 10;
    return 16;
}

int number_base(const char *text) {
    if (text[0] != '0')
        return 10;
    if (is_one_of(text[1], "xX"))
        return 16;
    if (is_one_of(text[1], "oO"))
        return 8;
    return is_one_of(text[1], "bB") ? 2 : 10;
}

static bool is_decimal(char character) {
    return digit_value(character) < 10;
}

// digits: ('_'? digit)*
static bool skip_digits(Lexer *lexer, int base) {
    int start = lexer->at;
    while (digit_value(lexer->text[lexer->at + (current(lexer) == '_')]) < base)
        lexer->at++;
    return lexer->at > start;
}

// decimal: [digits] ['.' [digits]] [('e' | 'E') ['+' | '-'] digits] ['j' | 'J']
static void skip_decimal(Lexer *lexer) {
    int start = lexer->at;
    skip_digits(lexer, 10);
    int integer_end = lexer->at;
    if (current(lexer) == '.') {
        lexer->at++;
        if (is_decimal(current(lexer)))
            skip_digits(lexer, 10);
    }
    if (is_one_of(current(lexer), "eE")) {
        int exponent = lexer->at + 1 + is_one_of(following(lexer), "+-");
        if (is_decimal(lexer->text[exponent])) {
            lexer->at = exponent;
            skip_digits(lexer, 10);
        }
    }
    lexer->at += is_one_of(current(lexer), "jJ");
    if (lexer->at == integer_end && lexer->text[start] == '0' &&
        start + (int)strspn(lexer->text + start, "0_") < integer_end)
        fail_at(lexer->session, span_at(lexer, start, integer_end - start),
                "a decimal integer cannot start with 0; octal starts with '0o'");
}

static void lex_number(Lexer *lexer) {
    int start = lexer->at, base = number_base(lexer->text + start);
    bool has_digits = true;
    if (base == 10) {
        skip_decimal(lexer);
    } else {
        lexer->at += 2;
        has_digits = skip_digits(lexer, base);
    }
    // Python allows `1if x else 2`.
    int suffix = is_decimal(current(lexer)) ? 1 : name_length(lexer);
    if (!has_digits || (suffix && !is_keyword(lexer->text + lexer->at, suffix)))
        fail_at(lexer->session, span_at(lexer, start, lexer->at + suffix - start),
                "invalid number");
    emit_from(lexer, TOKEN_NUMBER, start);
}

// Brackets and blanks

static void open_bracket(Lexer *lexer) {
    if (lexer->bracket_count == MAX_BRACKET_DEPTH)
        fail_at(lexer->session, span_at(lexer, lexer->at, 1),
                "brackets are nested deeper than the limit of %d", MAX_BRACKET_DEPTH);
    lexer->brackets[lexer->bracket_count++] = lexer->at;
    emit_next(lexer, TOKEN_OPERATOR, 1);
}

static void close_bracket(Lexer *lexer) {
    Span here = span_at(lexer, lexer->at, 1);
    char closer = current(lexer);
    if (!lexer->bracket_count)
        fail_at(lexer->session, here, "unmatched '%c'", closer);
    int opened = lexer->brackets[--lexer->bracket_count];
    char opener = lexer->text[opened];
    if (closer != (opener == '(' ? ')' : opener == '[' ? ']' : '}')) {
        report(lexer->session, SEVERITY_ERROR, here, "'%c' does not match '%c'", closer, opener);
        report(lexer->session, SEVERITY_NOTE, span_at(lexer, opened, 1), "the '%c' is here",
               opener);
        session_fail(lexer->session);
    }
    emit_next(lexer, TOKEN_OPERATOR, 1);
}

static _Noreturn void fail_unclosed(Lexer *lexer) {
    int opened = lexer->brackets[lexer->bracket_count - 1];
    fail_at(lexer->session, span_at(lexer, opened, 1), "'%c' is never closed", lexer->text[opened]);
}

static void skip_continuation(Lexer *lexer) {
    Span here = span_at(lexer, lexer->at, 1);
    if (following(lexer) && following(lexer) != '\n')
        fail_at(lexer->session, here, "a '\\' that continues a line must be its last character");
    if (lexer->at + 2 >= lexer->file->length)
        fail_at(lexer->session, here, "the file ends after a '\\' that continues the line");
    lexer->at += 2;
}

// Skips to the next token, or to the end of the logical line.
static void skip_blanks(Lexer *lexer) {
    for (;;) {
        if (is_one_of(current(lexer), lexer->bracket_count ? " \t\f\n" : " \t\f"))
            lexer->at++;
        else if (current(lexer) == '#')
            lexer->at += (int)strcspn(lexer->text + lexer->at, "\n");
        else if (current(lexer) == '\\')
            skip_continuation(lexer);
        else if (!current(lexer) && lexer->bracket_count)
            fail_unclosed(lexer);
        else
            return;
    }
}

// Strings

StringStyle string_style(const char *text) {
    bool is_raw = false, is_bytes = false, is_formatted = false;
    unsigned char length = 0;
    for (; length < 2 && is_one_of(text[length], "rRbBfFuU"); length++) {
        is_raw |= is_one_of(text[length], "rR");
        is_bytes |= is_one_of(text[length], "bB");
        is_formatted |= is_one_of(text[length], "fF");
    }
    const char *quote = text + length;
    if (!is_one_of(*quote, "'\"") || (length == 2 && !(is_raw && (is_bytes || is_formatted))))
        return (StringStyle){0};
    bool is_triple = quote[1] == quote[0] && quote[2] == quote[0];
    return (StringStyle){is_raw, is_bytes, is_formatted, length, is_triple ? 3 : 1};
}

typedef struct {
    StringStyle style;
    int start;
} OpenString;

// Fails if the string can go no further and has not ended.
static bool at_closing_quote(Lexer *lexer, OpenString string) {
    StringStyle style = string.style;
    if (!current(lexer) || (current(lexer) == '\n' && style.quote_length == 1))
        fail_at(lexer->session,
                span_at(lexer, string.start, style.prefix_length + style.quote_length),
                "unterminated string");
    const char *quote = lexer->text + string.start + style.prefix_length;
    return strncmp(lexer->text + lexer->at, quote, style.quote_length) == 0;
}

// Even in a raw string, a backslash keeps the next character from ending it.
static void skip_string_character(Lexer *lexer, StringStyle style) {
    const char *here = lexer->text + lexer->at;
    if (style.is_formatted && !style.is_raw && strncmp(here, "\\N{", 3) == 0) {
        lexer->at += 3 + (int)strcspn(here + 3, "{}'\"\\\n");
        lexer->at += current(lexer) == '}';
    } else if (here[0] == '\\' && here[1] && !(style.is_formatted && is_one_of(here[1], "{}"))) {
        lexer->at += 2;
    } else {
        lexer->at++;
    }
}

static void lex_replacement_field(Lexer *lexer, OpenString string);

// Lexes text and fields up to the closing quote or a lone '}'.
static void lex_fstring_parts(Lexer *lexer, OpenString string, bool is_spec) {
    for (;;) {
        int start = lexer->at;
        while (!at_closing_quote(lexer, string)) {
            if (!is_one_of(current(lexer), "{}"))
                skip_string_character(lexer, string.style);
            else if (!is_spec && following(lexer) == current(lexer))
                lexer->at += 2;
            else
                break;
        }
        if (lexer->at > start)
            emit_from(lexer, TOKEN_FSTRING_TEXT, start);
        if (current(lexer) != '{')
            return;
        lex_replacement_field(lexer, string);
    }
}

static void lex_replacement_field(Lexer *lexer, OpenString string) {
    open_bracket(lexer);
    int depth = lexer->bracket_count;
    while (lexer->bracket_count >= depth) {
        skip_blanks(lexer);
        if (lexer->bracket_count == depth && current(lexer) == ':') {
            emit_next(lexer, TOKEN_OPERATOR, 1);
            lex_fstring_parts(lexer, string, true);
            if (current(lexer) != '}')
                fail_unclosed(lexer);
        }
        // After an operand, the string's own quote all but surely means a forgotten '}'. Only
        // adjacent string literals, or a keyword before a string, make it valid.
        TokenKind last = lexer->tokens.items[lexer->tokens.count - 1].kind;
        if ((last == TOKEN_NAME || last == TOKEN_NUMBER) && at_closing_quote(lexer, string))
            fail_unclosed(lexer);
        lex_token(lexer);
    }
}

static void lex_fstring(Lexer *lexer, OpenString string) {
    if (++lexer->fstring_depth > MAX_FSTRING_DEPTH)
        fail_at(lexer->session, span_at(lexer, string.start, lexer->at - string.start),
                "f-strings are nested deeper than the limit of %d", MAX_FSTRING_DEPTH);
    emit_from(lexer, TOKEN_FSTRING_START, string.start);
    lex_fstring_parts(lexer, string, false);
    if (current(lexer) == '}')
        fail_at(lexer->session, span_at(lexer, lexer->at, 1),
                "a '}' in an f-string's text is written '}}'");
    emit_next(lexer, TOKEN_FSTRING_END, string.style.quote_length);
    lexer->fstring_depth--;
}

static void lex_string(Lexer *lexer, StringStyle style) {
    OpenString string = {style, lexer->at};
    lexer->at += style.prefix_length + style.quote_length;
    if (style.is_formatted) {
        lex_fstring(lexer, string);
        return;
    }
    while (!at_closing_quote(lexer, string))
        skip_string_character(lexer, style);
    lexer->at += style.quote_length;
    emit_from(lexer, TOKEN_STRING, string.start);
}

// Tokens and lines

static void lex_operator(Lexer *lexer) {
    const char *here = lexer->text + lexer->at;
    for (int i = 0; i < COUNT_OF(operators); i++) {
        if (operators[i][0] == *here && strncmp(here, operators[i], strlen(operators[i])) == 0) {
            emit_next(lexer, TOKEN_OPERATOR, (int)strlen(operators[i]));
            return;
        }
    }
    ucs4_t character;
    Span span = span_at(lexer, lexer->at, decode_character(lexer, &character));
    if (uc_is_general_category_withtable(character, UC_CATEGORY_MASK_C | UC_CATEGORY_MASK_Z))
        fail_at(lexer->session, span, "invalid invisible character U+%04X", character);
    fail_at(lexer->session, span, "invalid character '%.*s' (U+%04X)", span.length, here,
            character);
}

static void lex_token(Lexer *lexer) {
    const char *here = lexer->text + lexer->at;
    StringStyle style = string_style(here);
    int name = name_length(lexer);
    if (style.quote_length)
        lex_string(lexer, style);
    else if (name)
        emit_next(lexer, is_keyword(here, name) ? TOKEN_KEYWORD : TOKEN_NAME, name);
    else if (is_decimal(here[here[0] == '.']))
        lex_number(lexer);
    else if (is_one_of(*here, "([{"))
        open_bracket(lexer);
    else if (is_one_of(*here, ")]}"))
        close_bracket(lexer);
    else
        lex_operator(lexer);
}

static Indentation read_indentation(Lexer *lexer) {
    Indentation width = {0}, before_backslash = {0};
    while (is_one_of(current(lexer), " \t\f\\")) {
        if (current(lexer) == '\\') {
            if (!before_backslash.columns)
                before_backslash = width;
            skip_continuation(lexer);
            continue;
        }
        width.columns += current(lexer) == '\t' ? TAB_STOP - width.columns % TAB_STOP : 1;
        width.characters++;
        if (current(lexer) == '\f')
            width = (Indentation){0};
        lexer->at++;
    }
    return before_backslash.columns ? before_backslash : width;
}

static void indent_to(Lexer *lexer, Indentation width) {
    Span here = span_at(lexer, lexer->at, 0);
    const Indentation *block = &lexer->indents[lexer->indent_depth];
    bool is_consistent;
    if (width.columns > block->columns) {
        if (lexer->indent_depth == MAX_INDENT_DEPTH)
            fail_at(lexer->session, here, "blocks are nested deeper than the limit of %d",
                    MAX_INDENT_DEPTH);
        is_consistent = width.characters > block->characters;
        lexer->indents[++lexer->indent_depth] = width;
        emit_next(lexer, TOKEN_INDENT, 0);
    } else {
        for (; width.columns < block->columns; block--, lexer->indent_depth--)
            emit_next(lexer, TOKEN_DEDENT, 0);
        if (width.columns != block->columns)
            fail_at(lexer->session, here, "this indentation matches no enclosing block");
        is_consistent = width.characters == block->characters;
    }
    if (!is_consistent)
        fail_at(lexer->session, here, "inconsistent use of tabs and spaces in indentation");
}

static void lex_line(Lexer *lexer) {
    Indentation width = read_indentation(lexer);
    skip_blanks(lexer);
    if (current(lexer) && current(lexer) != '\n') {
        indent_to(lexer, width);
        while (current(lexer) && current(lexer) != '\n') {
            lex_token(lexer);
            skip_blanks(lexer);
        }
        emit_next(lexer, TOKEN_NEWLINE, 0);
    }
    lexer->at += current(lexer) == '\n';
}

TokenList tokenize(Session *session, const SourceFile *file) {
    Lexer lexer = {.session = session, .file = file, .text = file->text};
    while (current(&lexer))
        lex_line(&lexer);
    indent_to(&lexer, (Indentation){0});
    emit_next(&lexer, TOKEN_END, 0);
    return lexer.tokens;
}
