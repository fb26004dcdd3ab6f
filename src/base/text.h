/* Text as users type and read it: UTF-8, quoting, numbers and suggestions. Any thread. */
#pragma once

#include <stdio.h>

#include "base/clock.h"
#include "base/error.h"

#define WHITESPACE " \t\r\n"

bool utf8_valid(const char *text, size_t size);
/* Replaces each byte that is not part of a character with '?'. */
void utf8_repair(char *text);

/* Cuts trailing white space in place and returns the first character that is not white space. */
char *text_trim(char *text);
/* The rest of `text` after `prefix`, in any letter case, or null. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Appends the words of `text` to the list. Words end at any of `separators`; single or double
 * quotes keep them together, and \\ \" \' \n \r \t and \xNN are unescaped. */
int text_split(const char *text, const char *separators, char ***words, struct error *err)
    MUST_CHECK;
/* Writes `text` as one word that text_split reads back. */
void text_quote(FILE *out, const char *text, size_t size);
/* Returns the words with `separator` between them. The caller frees it. */
char *text_join(char *const *words, const char *separator);
/* A copy that is safe on a terminal: control characters, except those in `keep`, and bytes that
 * are not UTF-8 are spelled out. The caller frees it. */
char *text_printable(const char *text, size_t size, const char *keep);

/* Builds a string with stdio: write to the stream that text_open returns, then free what
 * text_close returns. */
struct text_buffer {
    FILE *stream;
    char *data;
    size_t size;
};

FILE *text_open(struct text_buffer *buffer) NEVER_NULL;
char *text_close(struct text_buffer *buffer) NEVER_NULL;

/* A short string returned by value, to pass straight to printf. */
struct label {
    char text[96];
};

/* The fewest digits that read back as the same float (if `single`) or double. */
struct label label_real(double value, bool single);
struct label label_duration(usec_t duration);
struct label label_nsec(uint64_t nsec);
struct label label_size(uint64_t bytes);

/* Finds the likely fix for a misspelt word: offer it each candidate, then print `hint`, which is
 * empty or `; did you mean "x"?`. */
struct guess {
    const char *word;
    size_t distance;
    char hint[160];
};

void guess_offer(struct guess *guess, const char *candidate);
