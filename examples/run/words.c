// Splits a line into a list of words. `shout` allocates one byte too few.
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct word {
    char *text;
    struct word *next;
};

struct word *split(const char *line) {
    line += strspn(line, " ");
    if (*line == '\0') return NULL;
    size_t length = strcspn(line, " ");
    struct word *word = malloc(sizeof *word);
    word->text = strndup(line, length);
    word->next = split(line + length);
    return word;
}

char *shout(const char *text) {
    char *copy = malloc(strlen(text));
    strcpy(copy, text);
    for (char *at = copy; *at; at++) *at = toupper(*at);
    return copy;
}
