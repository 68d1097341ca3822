#include <assert.h>

#include "quod.h"

static uint8_t parity(const uint8_t *bytes, size_t count) {
    uint8_t sum = 0;
    while (count--) sum ^= *bytes++;
    return sum;
}

/* The line flips one bit in some bytes. Given that it has flipped any, does the parity show it? */
void noise_is_noticed(void) {
    uint8_t block[16];
    quod_bytes(block, sizeof block);
    uint8_t sent = parity(block, sizeof block);
    bool is_damaged = false;
    for (size_t at = 0; at < sizeof block; at++)
        if (quod_flip(0.001)) {
            block[at] ^= 1 << quod_uniform_int(0, 1);
            is_damaged = true;
        }
    quod_assume(is_damaged);
    assert(parity(block, sizeof block) != sent);
}
