// Python text to tokens. Brackets come out balanced, every line that holds code ends in a NEWLINE,
// and every INDENT has its DEDENT.
#ifndef GRADCC_FRONTEND_SYNTAX_LEXER_H
#define GRADCC_FRONTEND_SYNTAX_LEXER_H

#include "support/session.h"

typedef enum {
    TOKEN_NAME, // including the soft keywords: match, case, type and _
    TOKEN_KEYWORD,
    TOKEN_OPERATOR, // and other punctuation
    TOKEN_NUMBER,
    TOKEN_STRING, // with its prefix and quotes
    // f"a{x:>3}" is START, TEXT, '{', NAME, ':', TEXT, '}', END.
    TOKEN_FSTRING_START,
    TOKEN_FSTRING_TEXT, // as written: escapes and doubled braces are not decoded
    TOKEN_FSTRING_END,
    // The rest are layout: they belong to no node's span.
    TOKEN_NEWLINE,
    TOKEN_INDENT,
    TOKEN_DEDENT,
    TOKEN_END,
} TokenKind;

typedef struct {
    bool is_raw, is_bytes, is_formatted;
    unsigned char prefix_length, quote_length;
} StringStyle;

typedef struct {
    TokenKind kind;
    int offset, length;
} Token;
typedef LIST(Token) TokenList;

// The last token is TOKEN_END.
TokenList tokenize(Session *session, const SourceFile *file);

// How the string literal that starts at `text` opens; quote_length is 0 if none starts there.
StringStyle string_style(const char *text);

// The base that a number's prefix gives it.
int number_base(const char *text);

// 0 to 15 for a hexadecimal digit, and 16 for any other character.
int digit_value(char character);

#endif
