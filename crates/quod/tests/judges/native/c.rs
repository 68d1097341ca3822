//! Generates C. No expression has an effect, so the order of evaluation does not matter, and a few are undefined.

use super::grammar::{Rule, expand};

const RULES: &[Rule] = &[
    (
        'T',
        &["int8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "uint32_t", "int64_t", "uint64_t", "_Bool"],
        &[],
    ),
    (
        'k',
        &["0", "1", "2", "3", "7", "255", "-1", "40000", "0x7fffffff", "0x80000000u", "-3000000000LL"],
        &[],
    ),
    (
        'v',
        &[
            "a",
            "b",
            "c",
            "d",
            "e",
            "*p",
            "own.small",
            "own.field",
            "own.flag",
            "shared.wide",
            "pun.bytes[2]",
            "pun.half",
        ],
        &[
            "row[(uint32_t)$e % 5]",
            "own.items[$e & 3]",
            "grid[$e & 1][(uint8_t)$e % 3]",
            "heap[$e & 7]",
            "$v",
            "$v",
        ],
    ),
    (
        'e',
        &["$v", "$v", "$k"],
        &[
            "(($T)$e)",
            "((uint64_t)$e + $e)",
            "((uint32_t)$e * (uint32_t)$e)",
            "((int16_t)$e - (int8_t)$e)",
            "($e ^ $e)",
            "($e & $e | ~$e)",
            "($e >> ($e & 7))",
            "((uint64_t)$e << ($e & 63))",
            "($e / ((uint8_t)$e + 1))",
            "($e % ((int8_t)$e - 200))",
            "($e < $e)",
            "($e == $e || !$e)",
            "($e && $e >= $e)",
            "($e ? $e : $e)",
            "((uint64_t)((unsigned __int128)$e * $e >> 40))",
            "__builtin_popcountll($e)",
            "__builtin_bswap32($e)",
            "__builtin_ffs($e)",
            "((int64_t)fmin(fabs($f), 1e15))",
            "($f < $f)",
            "(p == &row[$e & 3])",
            "(&row[4] - &row[$e & 3])",
            "$v",
        ],
    ),
    (
        'f',
        &["real", "single", "0.1", "2.5f"],
        &[
            "($f + $e)",
            "($f * $f)",
            "($f / 3)",
            "sqrt(fabs($f))",
            "(float)$f",
            "(double)((long double)$f / 7)",
        ],
    ),
    // Each of these can be undefined.
    (
        'u',
        &[
            "($e + $e)",
            "($e * $e)",
            "($e / $e)",
            "($e << $e)",
            "row[(uint8_t)$e % 6]",
            "((int16_t)$f)",
            "(- $e)",
        ],
        &[],
    ),
    (
        's',
        &["$v = $e;", "c ^= $e;", "d++;"],
        &[
            "$v = $e;",
            "$v ^= $e;",
            "$s\n$s",
            "$s\n$s\n$s",
            "real = $f; single = $f;",
            "if ($e) { $s } else { $s }",
            "for (int i = 0, n = $e & 3; i < n; i++, ticks++) { e += i; if ($e) continue; $s if ($e) break; }",
            "{ int left = $e & 3; do { $s } while (left-- && ++ticks); }",
            "switch ($e & 3) { case 0: {$s} case 1: {$s} break; default: {$s} }",
            "p = $e ? &row[$e & 3] : &shared.items[1];",
            "{ struct record old = own; own = shared; shared = changed(old, $e); }",
            "memcpy(&pun, &own.items[$e & 1], sizeof pun);",
            "memmove(row + 1, row, 3 * sizeof *row);",
            "e = table[$e & 1]($e, $e);",
            "e += total(3, (int)$e, (double)($e & 255), (long)$e);",
            "{ int n = 1 + ($e & 3); int32_t some[n]; some[n - 1] = $e; $v = some[n - 1]; }",
            "p = (int32_t *)((uintptr_t)p ^ 0);",
            "$v = $u;",
        ],
    ),
];

const PROGRAM: &str = "#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct record { int8_t small; int field : 5; unsigned flag : 1; int32_t items[4]; int64_t wide; };
struct result { uint64_t hash; unsigned ticks; };
static unsigned ticks;
static struct record shared = { .field = -3, .items = { 1, 2 }, .wide = 1LL << 40 };
static struct record changed(struct record old, int8_t by) { old.small = by; return old; }
static uint64_t mix(uint64_t hash, uint64_t more) { return (hash ^ more) * 1099511628211u + 1; }
static uint64_t deep(uint64_t a, uint64_t n) { return n % 4 ? (ticks++, mix(deep(a, n - 1), a)) : a; }
static uint64_t (*const table[])(uint64_t, uint64_t) = { mix, deep };
static uint64_t total(int count, ...) {
  va_list all; va_start(all, count);
  uint64_t sum = va_arg(all, int); sum += (int)va_arg(all, double); sum += va_arg(all, long);
  va_end(all); return sum;
}
struct result entry(uint32_t input) {
$T a = input; $T b = input >> 3; uint32_t c = input * 7; uint16_t d = 9; uint64_t e = input;
double real = input / 8.0; float single = 0.3f;
int32_t row[5] = { 1, -2, input, 0, 0 }, *p = row; $T grid[2][3] = { { 1 }, { 2, 3 } };
uint16_t *heap = calloc(8, 2);
struct record own = { 1, 2, 1, { 4, 5, 6, 7 }, 8 };
union { uint8_t bytes[4]; uint16_t half; } pun = { { 1, 2, 3, 4 } };
$s\n$s\n$s\n$s\n$s\n$s
uint64_t parts[] = { a, b, c, d, e, *p, row[1], row[3], own.field, own.items[2], shared.small, heap[1], grid[1][2], pun.half, real > 9 };
for (unsigned i = 0; i < sizeof parts / sizeof *parts; i++, ticks++) e = mix(e, parts[i]);
free(heap);
return (struct result){ e, ticks };
}
#ifdef MAIN
int main(int count, char **words) { struct result found = entry(atol(words[1])); printf(\"%lu %u\", found.hash, found.ticks); }
#endif
";

pub fn generate(seed: u64, without: &[&str]) -> String {
    expand(RULES, without, PROGRAM, 4, &mut fastrand::Rng::with_seed(seed))
}
