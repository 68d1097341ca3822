/* Programs that only sampling can answer, for the benchmark `runs`. */
#include <assert.h>
#include <stdlib.h>

#include "quod.h"

/* A mass on a stiffening spring, shaken at random. */
void spring(void) {
    double place = 0, speed = 0;
    for (int step = 0; step < 100; step++) {
        speed = 0.9 * speed - 0.1 * place * place * place + quod_normal(0, 0.3);
        place += 0.1 * speed;
    }
    assert(place < 0.5);
}

/* How many of 200 customers wait long for one server. */
void queue(void) {
    double wait = 0;
    int late = 0;
    for (int customer = 0; customer < 200; customer++) {
        wait += quod_exponential(1.25) - quod_exponential(1.0);
        if (wait < 0) wait = 0;
        if (wait > 8) late++;
    }
    assert(late < 40);
}

/* The fullest bucket of a hash table. */
void buckets(void) {
    unsigned load[64] = {0};
    for (int entry = 0; entry < 64; entry++) {
        unsigned key = (unsigned)quod_uniform_int(0, 1000000000);
        assert(++load[key * 2654435761u >> 26] < 5);
    }
}

/* The swaps of an insertion sort. */
void sorting(void) {
    int items[30], swaps = 0;
    for (int at = 0; at < 30; at++) items[at] = (int)quod_uniform_int(0, 1000000);
    for (int sorted = 1; sorted < 30; sorted++) {
        for (int at = sorted; at > 0 && items[at - 1] > items[at]; at--, swaps++) {
            int item = items[at];
            items[at] = items[at - 1];
            items[at - 1] = item;
        }
    }
    assert(swaps < 240);
}

struct node {
    long key;
    struct node *below[2];
};

/* Frees a tree, and gives its height. */
static int fell(struct node *tree) {
    if (!tree) return 0;
    int left = fell(tree->below[0]), right = fell(tree->below[1]);
    free(tree);
    return 1 + (left > right ? left : right);
}

/* The height of a search tree. */
void tree(void) {
    struct node *root = NULL;
    for (int size = 0; size < 20; size++) {
        long key = quod_uniform_int(0, 1000000);
        struct node **place = &root;
        while (*place) place = &(*place)->below[key > (*place)->key];
        *place = malloc(sizeof **place);
        **place = (struct node){key, {NULL, NULL}};
    }
    assert(fell(root) < 9);
}
