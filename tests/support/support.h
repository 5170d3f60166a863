// Helpers that tests share: scratch folders, files, running programs, IDX data. It includes cmocka.
//
// Every helper fails the running test if it cannot do its job. Whatever one returns stays valid
// until the program exits.
#ifndef GRADCC_TESTS_SUPPORT_H
#define GRADCC_TESTS_SUPPORT_H

#include "support/arena.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

#include <cmocka.h>

// A list of strings that ends with null.
#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

const char *formatted(const char *format, ...) PRINTF_LIKE(1, 2);
const char *path_in(const char *folder, const char *name);
int occurrences(const char *text, const char *part);

// A new empty folder with an absolute path, removed when the program exits.
const char *temp_folder(void);
// A cmocka set-up: moves to such a folder.
int enter_temp_folder(void **state);

// Both make the folders that lead to `path`, and return it.
const char *write_bytes(const char *path, const void *bytes, size_t size);
const char *write_text(const char *path, const char *text);
// Terminated. `size` may be null.
const char *read_bytes(const char *path, size_t *size);
const char *read_text(const char *path);
bool file_exists(const char *path);
bool same_contents(const char *path, const char *other_path);
// 0 if there is no such folder.
int count_entries(const char *folder);

typedef struct {
    const char *const *arguments;   // the program, found through PATH, comes first
    const char *const *environment; // "NAME=value" sets and "NAME" removes; may be null
    const char *folder;             // the working folder; may be null
} Invocation;

typedef struct {
    pid_t pid;
    FILE *out, *err;
} Child;

typedef struct {
    int status; // 128 plus the signal if one ended the program
    const char *out, *err;
} Outcome;

Child start_program(Invocation invocation);
Outcome finish_program(Child child);
Outcome run_program(Invocation invocation);
#define RUN(...) run_program((Invocation){.arguments = STRINGS(__VA_ARGS__)})

// On failure these print the whole text.
#define assert_status(outcome, status) check_status(outcome, status, __FILE__, __LINE__)
#define assert_contains(text, part) check_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_contains(text, part, false, __FILE__, __LINE__)
void check_status(Outcome outcome, int status, const char *file, int line);
void check_contains(const char *text, const char *part, bool expected, const char *file, int line);

// An IDX file of bytes, gzipped if `path` ends with ".gz".
void write_idx(const char *path, int rank, const uint32_t *dims, const uint8_t *values);
// MNIST's four files, each name followed by `suffix` ("" or ".gz"): noisy square images in which
// the label is the row that is bright, so that any model learns them quickly. `side` is at
// least 10.
void write_idx_dataset(const char *folder, const char *suffix, uint32_t train_count,
                       uint32_t test_count, uint32_t side);

#endif
