gradcc_library(syntax
  SOURCES ast.c compound_statements.c cursor.c expressions.c lexer.c literals.c parameters.c
          parser.c patterns.c primaries.c simple_statements.c source.c targets.c
  LINKS gradcc_support unistring)
