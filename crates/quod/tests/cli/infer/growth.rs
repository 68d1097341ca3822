//! The orders that are found for ordinary code.

use super::*;

#[test]
fn parsing_and_ring_buffers_are_linear() {
    let text = r#"use std::collections::VecDeque;
        pub fn total(s: &str) -> i64 { s.lines().filter_map(|line| line.trim().parse::<i64>().ok()).sum() }
        pub fn byte(s: &str) -> Option<u8> { s.parse().ok() }
        pub fn peaks(v: &[u32]) -> usize {
            let mut q = VecDeque::new();
            for &x in v { while q.back().is_some_and(|&last| last < x) { q.pop_back(); } q.push_back(x); }
            q.len()
        }
        pub fn endless_round(mut q: VecDeque<u8>) { while let Some(x) = q.pop_front() { q.push_back(x) } }"#;
    let ran = Folder(tempfile::tempdir().unwrap()).bounds("a.rs", text, &[]);
    assert_eq!(growths(&ran), ["total n", "byte n", "peaks n", "endless_round none"]);
}

#[test]
fn facts_and_tables_of_functions_outlast_a_join() {
    let text = "pub fn inclusive(n: i32) { for i in 1..=n { for _ in 1..i {} } }
        pub fn table(g: &mut Vec<Vec<u8>>, n: usize) {
            for l in 0..=n { for i in 0..=n { g[i][l] = 0; for r in 0..=n { g[i][r] ^= g[r][l] } } }
        }
        pub fn skips(v: &[u8]) { let mut i = 0; while i < v.len() { if v[i] > 0 { i += 1 } i = i.wrapping_add(1) } }
        pub fn boxed(n: usize, back: bool) -> usize {
            let all: Box<dyn Iterator<Item = usize>> = if back { Box::new((0..n).rev()) } else { Box::new(0..n) };
            let mut mixed = 0;
            for it in all { mixed ^= it }
            mixed
        }
        pub fn endless_flag(n: u32) { let mut small = n < 5; loop { if small && n >= 5 { loop {} } if small { return } small = true } }";
    let ran = Folder(tempfile::tempdir().unwrap()).bounds("a.rs", text, &[]);
    assert_eq!(growths(&ran), ["inclusive n^2", "table n^3", "skips n", "boxed n", "endless_flag none"]);
}

#[test]
fn a_tree_is_walked_in_linear_time_unless_it_can_grow_on_the_way() {
    let text = "pub struct Node { key: u32, left: Tree, right: Tree }
        type Tree = Option<Box<Node>>;
        pub fn walk(tree: &Tree, f: fn(u32)) { if let Some(it) = tree { walk(&it.left, f); f(it.key); walk(&it.right, f) } }
        pub fn insert(tree: Tree, key: u32) -> Box<Node> {
            let Some(mut node) = tree else { return Box::new(Node { key, left: None, right: None }) };
            let grown = insert(node.left.take(), key);
            std::mem::forget(node.left.replace(grown));
            node
        }
        pub fn endless_growth(node: &mut Node) {
            std::mem::forget(node.left.replace(Box::new(Node { key: 0, left: None, right: None })));
            endless_growth(node.left.as_mut().unwrap())
        }
        pub struct Loose { next: std::cell::UnsafeCell<Option<Box<Loose>>> }
        pub fn endless_cell(node: &Loose, f: fn(&Loose)) { f(node); if let Some(it) = unsafe { &*node.next.get() } { endless_cell(it, f) } }";
    let ran = Folder(tempfile::tempdir().unwrap()).bounds("a.rs", text, &[]);
    assert_eq!(growths(&ran), ["walk n", "insert n", "endless_growth none", "endless_cell none"]);
}

#[test]
fn the_bits_of_a_word_are_a_constant_and_its_value_is_not() {
    let Some(folder) = Folder::new() else { return };
    let text = "unsigned long next(void) { return *(volatile unsigned long *) 4096000; }
        void bits(int n) { while (n-- > 0) for (unsigned long x = next(); x; x >>= 1); }
        void value(void) { for (unsigned long x = next() / 2; x; x--); }
        void negative(void) { for (long x = next(); x; x >>= 1); }";
    assert_eq!(growths(&folder.bounds("a.c", text, &[]))[1..], ["bits n", "value none", "negative none"]);
}

#[test]
fn items_of_no_size_can_be_made_up() {
    let Some(folder) = Folder::new() else { return };
    let ran = folder.bounds(
        "a.rs",
        "pub fn count(v: &[()]) -> usize { let mut n = 0; for _ in v { n += 1 } n }",
        &[],
    );
    assert_eq!((growths(&ran).len(), ran.status), (1, 0), "{}", ran.stderr);
}

#[test]
fn a_distance_is_a_size_and_an_address_is_not() {
    let Some(folder) = Folder::new() else { return };
    let text = "#include <string.h>
        struct cursor { const char *at, *end; };
        void walk(const char *s, const char *end) { if (s) while (s < end) s++; }
        void indexed(const int *s, const int *end) { for (long i = 0; i < end - s; i++); }
        void skip(struct cursor *c) { while (c->at < c->end && *c->at == ' ') c->at++; }
        void caller(const char *s, size_t n) { walk(s, s + n); }
        void address(char *p) { for (size_t i = 0; i < (size_t)p; i++); }
        void clear(char *to, volatile size_t *size) { memset(to, 0, *size); }";
    let expected = ["O(end - s)", "O(end - s)", "O(c->end - c->at)", "O(n)", "none", "O(extent(to))"];
    assert_eq!(orders(&folder.bounds("a.c", text, &[])), expected);
}

#[test]
fn a_slice_that_a_type_parameter_lends_is_a_size() {
    let text = "pub fn sum<T: AsRef<[u8]>>(data: T) -> u8 { data.as_ref().iter().fold(0, |a, b| a ^ b) }
        pub fn caller<T: AsRef<[u8]>>(data: &[T]) { for one in data { sum(one); } }
        pub fn owned(text: impl Into<String>) -> usize { text.into().chars().count() }
        pub fn until_empty<T: AsRef<str>>(text: T) { while !text.as_ref().is_empty() {} }";
    let ran = Folder(tempfile::tempdir().unwrap()).bounds("a.rs", text, &[]);
    let lent = "O(supplied().len())";
    assert_eq!(orders(&ran), [lent, "O(data.len() * supplied().len())", lent, "none"]);
}
