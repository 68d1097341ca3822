#include <stddef.h>
#include <stdint.h>

/* Adds up the fields of a frame. Each has a tag, a length, and that many bytes. Tag 0 ends the frame. */
unsigned sum_fields(const uint8_t *frame, size_t size) {
    unsigned sum = 0;
    size_t at = 0;
    while (at < size && frame[at] != 0) {
        size_t length = frame[at + 1];
        if (at + 2 + length > size) break;
        for (at += 2; length > 0; length--) sum += frame[at++] >> 7;
    }
    return sum;
}

/* A reading in thousandths of a degree, as tenths of a degree Fahrenheit. */
int fahrenheit(int millis) { return millis * 18 / 1000 + 320; }
