// The values of number and string literals, and the structure of f-strings.
#include "frontend/syntax/grammar.h"

#include <stdlib.h>
#include <string.h>
#include <uniname.h>
#include <unistr.h>

static Constant integer_constant(const char *digits, int base) {
    int64_t value = 0;
    for (; *digits; digits++)
        if (__builtin_mul_overflow(value, base, &value) ||
            __builtin_add_overflow(value, digit_value(*digits), &value))
            return (Constant){.kind = CONSTANT_BIG_INT};
    return (Constant){.kind = CONSTANT_INT, .integer = value};
}

Expr *parse_number(Parser *parser) {
    Token token = take(parser);
    const char *spelling = parser->file->text + token.offset;
    char *digits = arena_alloc(parser->arena, (size_t)token.length + 1);
    for (int from = 0, to = 0; from < token.length; from++)
        if (spelling[from] != '_')
            digits[to++] = spelling[from];

    int base = number_base(digits);
    Constant constant;
    if (base != 10)
        constant = integer_constant(digits + 2, base);
    else if (!strpbrk(digits, ".eEjJ"))
        constant = integer_constant(digits, base);
    else
        constant = (Constant){.kind = strpbrk(digits, "jJ") ? CONSTANT_IMAGINARY : CONSTANT_FLOAT,
                              .real = strtod(digits, NULL)};
    return finish_expr(parser, token.offset, (Expr){EXPR_CONSTANT, .constant = constant});
}

// Escapes

// Reads source text from `at` up to `end`, and appends what it means to `out`.
typedef struct {
    Parser *parser;
    StringStyle style;
    int at, end;
    Text *out;
} Decoder;

static _Noreturn void fail_escape(const Decoder *decoder, int start, const char *message) {
    Span span = {decoder->parser->file, start, decoder->at - start};
    fail_at(decoder->parser->session, span, "%s", message);
}

static void append_code(Decoder *decoder, ucs4_t code) {
    uint8_t bytes[4] = {(uint8_t)code};
    int length = 1;
    if (!decoder->style.is_bytes) {
        // The library refuses a surrogate; the code 0x1000 below it differs in the first byte only.
        bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
        length = u8_uctomb(bytes, is_surrogate ? code - 0x1000 : code, sizeof bytes);
        bytes[0] += is_surrogate;
    }
    text_append(decoder->out, (const char *)bytes, (size_t)length);
}

static ucs4_t read_digits(Decoder *decoder, int base, int most) {
    const char *text = decoder->parser->file->text;
    ucs4_t code = 0;
    for (; most && decoder->at < decoder->end && digit_value(text[decoder->at]) < base; most--)
        code = code * (ucs4_t)base + (ucs4_t)digit_value(text[decoder->at++]);
    return code;
}

// '\x' hex{2} | '\u' hex{4} | '\U' hex{8}
static ucs4_t read_hex_escape(Decoder *decoder, int digit_count) {
    int start = decoder->at;
    decoder->at += 2;
    ucs4_t code = read_digits(decoder, 16, digit_count);
    if (decoder->at - start - 2 < digit_count)
        fail_escape(decoder, start,
                    arena_printf(decoder->parser->arena,
                                 "this escape needs %d hexadecimal digits; for a backslash itself, "
                                 "write '\\\\'",
                                 digit_count));
    if (code > 0x10FFFF)
        fail_escape(decoder, start, "this escape is beyond the last Unicode character");
    return code;
}

// '\N{' name '}'
static ucs4_t read_named_escape(Decoder *decoder) {
    const char *text = decoder->parser->file->text;
    int start = decoder->at;
    decoder->at += 2;
    const char *open = text + decoder->at;
    const char *close = memchr(open, '}', (size_t)(decoder->end - decoder->at));
    if (!close || *open != '{')
        fail_escape(decoder, start, "'\\N' needs a character's name in braces");
    decoder->at = (int)(close + 1 - text);
    ucs4_t code = unicode_name_character(
        arena_strndup(decoder->parser->arena, open + 1, (size_t)(close - open - 1)));
    if (code == UNINAME_INVALID)
        fail_escape(decoder, start, "unknown Unicode character name");
    return code;
}

// False if the backslash starts no escape, and so stands for itself.
static bool decode_escape(Decoder *decoder) {
    static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
    if (decoder->at + 1 == decoder->end)
        return false;
    char letter = decoder->parser->file->text[decoder->at + 1];
    const char *simple = strchr(letters, letter);
    if (letter == '\n') {
        decoder->at += 2;
    } else if (simple) {
        text_append(decoder->out, &meanings[simple - letters], 1);
        decoder->at += 2;
    } else if (digit_value(letter) < 8) {
        decoder->at++;
        append_code(decoder, read_digits(decoder, 8, 3));
    } else if (letter == 'x') {
        append_code(decoder, read_hex_escape(decoder, 2));
    } else if (!decoder->style.is_bytes && (letter == 'u' || letter == 'U')) {
        append_code(decoder, read_hex_escape(decoder, letter == 'u' ? 4 : 8));
    } else if (!decoder->style.is_bytes && letter == 'N') {
        append_code(decoder, read_named_escape(decoder));
    } else {
        return false;
    }
    return true;
}

static void decode(Decoder decoder) {
    while (decoder.at < decoder.end) {
        const char *here = decoder.parser->file->text + decoder.at;
        if (*here == '\\' && !decoder.style.is_raw && decode_escape(&decoder))
            continue;
        if (decoder.style.is_bytes && (unsigned char)*here >= 0x80)
            fail_escape(&decoder, decoder.at, "a bytes literal can hold only ASCII characters");
        text_append(decoder.out, here, 1);
        bool is_doubled = decoder.style.is_formatted && (*here == '{' || *here == '}');
        decoder.at += is_doubled ? 2 : 1;
    }
}

// Strings

// The parts of an f-string so far, and the text that has gathered since the last one.
typedef struct {
    ExprList parts;
    Text text;
    int text_start, text_end;
} Pieces;

static Pieces no_pieces(const Parser *parser) {
    return (Pieces){.text = {.arena = parser->arena}};
}

static Text *extend_text(Pieces *pieces, int start, int end) {
    if (!pieces->text.length)
        pieces->text_start = start;
    pieces->text_end = end;
    return &pieces->text;
}

static void add_text(Parser *parser, Pieces *pieces, StringStyle style, int start, int end) {
    decode((Decoder){parser, style, start, end, extend_text(pieces, start, end)});
}

static Constant text_constant(ConstantKind kind, const Text *text) {
    return (Constant){.kind = kind, .text = text_string(text), .length = (int)text->length};
}

static void flush_text(Parser *parser, Pieces *pieces) {
    if (!pieces->text.length)
        return;
    Expr *part = NEW(parser->arena, Expr);
    *part =
        (Expr){EXPR_CONSTANT, .constant = text_constant(CONSTANT_STRING, &pieces->text),
               .span = {parser->file, pieces->text_start, pieces->text_end - pieces->text_start}};
    PUSH(parser->arena, pieces->parts, part);
    pieces->text = (Text){.arena = parser->arena};
}

static Expr *finish_fstring(Parser *parser, int start, Pieces *pieces) {
    flush_text(parser, pieces);
    return finish_expr(parser, start, (Expr){EXPR_FSTRING, .items = pieces->parts});
}

// `{x = }` repeats its source from the brace to the next token, without comments.
static void echo_field(Parser *parser, Pieces *pieces, const Token *brace) {
    const char *text = parser->file->text;
    Text *out = extend_text(pieces, brace->offset + 1, next_offset(parser));
    for (const Token *token = brace; token < parser->token; token++) {
        if (token != brace)
            text_append(out, text + token->offset, (size_t)token->length);
        for (int at = token->offset + token->length; at < token[1].offset; at++) {
            if (text[at] == '#')
                at += (int)strcspn(text + at, "\n");
            text_append(out, text + at, 1);
        }
    }
}

// conversion: '!' ('s' | 'r' | 'a')
static char parse_conversion(Parser *parser) {
    bool is_known = next_is(parser, "s") || next_is(parser, "r") || next_is(parser, "a");
    if (!is_known || next_offset(parser) != parser->end)
        fail_at(parser->session, next_span(parser), "expected 's', 'r' or 'a' right after '!'");
    return parser->file->text[take(parser).offset];
}

static void parse_fstring_parts(Parser *parser, Pieces *pieces, StringStyle style);

// field: '{' (yield | star_expressions) ['='] [conversion] [':' fstring_part*] '}'
static void parse_field(Parser *parser, Pieces *pieces, StringStyle style) {
    const Token *brace = parser->token;
    take(parser);
    Expr field = {EXPR_FORMATTED, .formatted.value = parse_yield_or_star_exprs(parser)};
    if (accept_token(parser, "=")) {
        echo_field(parser, pieces, brace);
        field.formatted.conversion = next_is(parser, ":") ? '\0' : 'r';
    }
    if (accept_token(parser, "!"))
        field.formatted.conversion = parse_conversion(parser);
    int spec_start = next_offset(parser);
    if (accept_token(parser, ":")) {
        Pieces spec = no_pieces(parser);
        parse_fstring_parts(parser, &spec, style);
        field.formatted.spec = finish_fstring(parser, spec_start, &spec);
    }
    expect(parser, "}");
    flush_text(parser, pieces);
    PUSH(parser->arena, pieces->parts, finish_expr(parser, brace->offset, field));
}

// fstring_part: FSTRING_TEXT | field
static void parse_fstring_parts(Parser *parser, Pieces *pieces, StringStyle style) {
    for (;;) {
        int start = next_offset(parser);
        if (accept_kind(parser, TOKEN_FSTRING_TEXT))
            add_text(parser, pieces, style, start, parser->end);
        else if (next_is(parser, "{"))
            parse_field(parser, pieces, style);
        else
            return;
    }
}

// strings: (STRING | FSTRING_START fstring_part* FSTRING_END)+
Expr *parse_strings(Parser *parser) {
    int start = next_offset(parser);
    bool is_bytes = string_style(parser->file->text + start).is_bytes, is_formatted = false;
    Pieces pieces = no_pieces(parser);
    while (parser->token->kind == TOKEN_STRING || parser->token->kind == TOKEN_FSTRING_START) {
        StringStyle style = string_style(parser->file->text + next_offset(parser));
        if (style.is_bytes != is_bytes)
            fail_at(parser->session, next_span(parser), "cannot join bytes and string literals");
        Token token = take(parser);
        if (style.is_formatted) {
            is_formatted = true;
            parse_fstring_parts(parser, &pieces, style);
            if (!accept_kind(parser, TOKEN_FSTRING_END))
                fail_expected(parser, "the end of the f-string");
        } else {
            add_text(parser, &pieces, style,
                     token.offset + style.prefix_length + style.quote_length,
                     parser->end - style.quote_length);
        }
    }
    if (is_formatted)
        return finish_fstring(parser, start, &pieces);
    Constant constant = text_constant(is_bytes ? CONSTANT_BYTES : CONSTANT_STRING, &pieces.text);
    return finish_expr(parser, start, (Expr){EXPR_CONSTANT, .constant = constant});
}
