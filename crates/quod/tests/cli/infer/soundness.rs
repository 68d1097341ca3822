//! Code that costs more than it seems to, which must get no bound that is too low.

use super::*;

#[test]
fn wrapping_and_aliasing_take_a_bound_away() {
    let Some(folder) = Folder::new() else { return };
    let text = "void narrow(unsigned n) { for (unsigned char i = 0; i < n; i++); }
        void inclusive(unsigned n) { for (unsigned i = 0; i <= n; i++); }
        void signed_inclusive(int n) { for (int i = 0; i <= n; i++); }
        void aliased(int *p, int *q) { while (*p > 0) { --*p; ++*q; } }
        void apart(int *p, float *q) { while (*p > 0) { --*p; ++*q; } }";
    let expected = ["narrow none", "inclusive none", "signed_inclusive n", "aliased none", "apart n"];
    let ran = folder.bounds("a.c", text, &[]);
    assert_eq!((growths(&ran), ran.status), (expected.map(String::from).into(), 0));
    assert_eq!(results(&ran)[2]["assumptions"][0], "an overflow at line 3 ends the run");
    assert_eq!(growths(&folder.bounds("a.c", text, &["--overflow", "wrap"]))[2], "signed_inclusive none");
}

#[test]
fn nothing_is_assumed_of_a_type_parameter() {
    let text = "use std::{cell::Cell, rc::Rc};
        pub fn least<T: Ord>(v: &[T]) -> Option<&T> { v.iter().min() }
        pub fn drain(items: impl Iterator) { for _ in items {} }
        pub fn keeps<T: From<Rc<Cell<u32>>> + PartialEq>() {
            let count = Rc::new(Cell::new(0));
            let keeper = T::from(count.clone());
            count.set(0);
            while count.get() < 10 { count.set(count.get() + 1); let _ = keeper == keeper; }
        }
        pub fn sized<const N: usize>() { for _ in 0..N {} }
        pub fn caller(v: &[u8]) { least(v); }";
    let ran = Folder(tempfile::tempdir().unwrap()).bounds("a.rs", text, &[]);
    assert_eq!(growths(&ran), ["least n", "drain none", "keeps none", "sized none", "caller n"]);
}

#[test]
fn a_pointer_is_followed_through_callees_and_the_library() {
    let Some(folder) = Folder::new() else { return };
    let text = r#"#include <errno.h>
        #include <stdarg.h>
        #include <stdint.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <sys/time.h>
        void clear(int c, ...) { va_list all; va_start(all, c); *va_arg(all, int *) = 0; va_end(all); }
        void endless_variadic(int n) { for (int i = 0; i < n; i++) clear(1, &i); }
        void fill(uintptr_t a, int m) { for (int k = 0; k < m; k++) ((int *) a)[k] = 0; }
        void endless_address(int n, int m) { for (int i = 0; i < n; i++) fill((uintptr_t) &i, m); }
        uintptr_t address(int *p, int m) { for (int k = 0; k < m; k++); return (uintptr_t) p; }
        void endless_result(int n, int m) { for (int i = 0; i < n; i++) *(int *) address(&i, m) = 0; }
        void copy(char *to, const char *from, size_t n) { for (size_t k = 0; k < n; k++) to[k] = from[k]; }
        void endless_bytes(int n) { int i, *p = &i, *q; copy((char *) &q, (char *) &p, 8); for (i = 0; i < n; i++) *q = 0; }
        void endless_count(int n) { for (int i = 0; i < n; i++) printf("%n", &i); }
        void prints(int n) { char text[4] = ""; for (text[3] = 0; text[3] < 9; text[3]++) printf("%d %s", n, text); }
        void endless_aligned(int n) { for (int i = 0; i < n; i++) *__builtin_align_down(&i, 4) = 0; }
        void endless_errno(char *s) { int *e = &errno; *e = 0; strtol(s, 0, 10); while (*e); }
        void endless_zone(void) { struct timeval t; struct timezone z = {1}; gettimeofday(&t, &z); while (z.tz_minuteswest != 1); }
        void endless(void) { for (;;); }
        static void (*hook)(void) = endless;
        void endless_hook(void) { hook(); }
        int g;
        // quod: requires g <= 0
        int compare(const void *a, const void *b) { while (g > 0); return 0; }
        void endless_sort(int *a) { g = 1; qsort(a, 4, 4, compare); }"#;
    assert_eq!(misjudged(&folder.bounds("a.c", text, &[])), [""; 0]);
}

#[test]
fn a_summary_of_the_library_hides_no_code_of_the_user() {
    let text = r#"use std::{cell::Cell, fmt};
        pub trait Ext { fn or_fail(self) -> u32; }
        impl Ext for Option<u32> { fn or_fail(self) -> u32 { self.unwrap_or(0) } }
        pub fn endless_extension(n: u32) { Some(n).or_fail(); loop {} }
        pub fn endless_sort(v: &mut [u32]) { let mut k = false; v.sort_by(|a, b| { k = true; a.cmp(b) }); while k {} }
        pub struct Reset(Cell<u32>);
        impl fmt::Display for Reset { fn fmt(&self, _: &mut fmt::Formatter) -> fmt::Result { self.0.set(0); Ok(()) } }
        pub fn endless_print(n: u32) { let r = Reset(0.into()); while r.0.get() < n { r.0.set(r.0.get() + 1); print!("{r}"); } }
        pub fn prints(n: u32) { let mut i = 0; while i < n { println!("{i}"); i += 1; } }
        pub fn prints_a_vector(v: Vec<u8>) { println!("{v:?}"); for _ in &v {} }
        pub fn endless_through_a_reference(n: u32) {
            let (r, v) = (Reset(0.into()), vec![1]);
            while r.0.get() < n { r.0.set(r.0.get() + 1); print!("{v:?} {}", &&r); }
        }
        pub fn endless_in_a_box(n: u32) {
            let r = Box::new(Reset(0.into()));
            while r.0.get() < n { r.0.set(r.0.get() + 1); let _ = format!("{r}"); }
        }"#;
    assert_eq!(misjudged(&Folder(tempfile::tempdir().unwrap()).bounds("a.rs", text, &[])), [""; 0]);
}

#[test]
fn exceptions_and_failed_allocations_are_followed() {
    let Some(folder) = Folder::new() else { return };
    let text = "#include <cstdlib>
        #include <new>
        struct Holder { int *p; };
        void endless_held() { for (int i = 0; i < 5; i++) try { throw Holder{&i}; } catch (Holder &it) { *it.p = 0; } }
        int g;
        struct Reset { ~Reset() { g = 0; } };
        void endless_destructor() { for (g = 0; g < 5; g++) try { throw Reset{}; } catch (Reset &) {} }
        void endless_null(unsigned long n) { while (!new (std::nothrow) char[n]); }
        void endless_retry(unsigned long n) { for (;;) try { delete[] new char[n]; return; } catch (...) {} }
        int compare(const void *, const void *) { throw 1; }
        void endless_sort(int *a) { for (;;) try { qsort(a, 2, 4, compare); return; } catch (int) {} }";
    assert_eq!(misjudged(&folder.bounds("a.cpp", text, &[])), [""; 0]);
    let text =
        "pub fn endless_catch(n: u64) { while std::panic::catch_unwind(|| assert!(n > 0)).is_err() {} }
        pub fn endless_reserve(n: usize) { while Vec::<u8>::new().try_reserve_exact(n / 2).is_err() {} }";
    assert_eq!(misjudged(&folder.bounds("a.rs", text, &[])), [""; 0]);
}

#[test]
fn the_library_is_paid_for_however_it_is_called() {
    let Some(folder) = Folder::new() else { return };
    let text = "#include <string.h>
        static void apply(void *(*f)(void *, int, size_t), char *p, size_t n) { f(p, 0, n); }
        void clear(char *p, size_t n) { apply(memset, p, n); }";
    assert_eq!(growths(&folder.bounds("a.c", text, &[]))[1], "clear n");
    let sort = "// quod: alloc <= 0\npub fn sort(v: &mut [u64]) { v.sort() }";
    assert_ne!(folder.bounds("a.rs", sort, &[]).status, 0);
    assert_eq!(folder.bounds("a.rs", &sort.replace("v.sort", "v.sort_unstable"), &[]).status, 0);
}

#[test]
fn an_inline_function_with_another_definition_has_no_bound() {
    let Some(folder) = Folder::new() else { return };
    let other = folder.path("b.c");
    fs::write(&other, "void f(void) { for (;;); }\n").unwrap();
    let ran = folder.bounds("a.c", "inline void f(void) {}\nvoid g(void) { f(); }", &[&other]);
    assert_eq!(growths(&ran), ["f none", "g none", "f none"]);
    assert!(results(&ran).iter().all(|it| it["reason"].as_str().unwrap().contains("defined both in")));
    fs::write(folder.path("f.h"), "inline void f(void) {}\n").unwrap();
    fs::write(&other, "#include \"f.h\"\nextern inline void f(void);\n").unwrap();
    assert_eq!(growths(&folder.bounds("a.c", "#include \"f.h\"\nvoid g(void) { f(); }", &[&other])), ["g 1"]);
}

#[test]
fn strings_are_searched_split_and_copied_in_linear_time() {
    let text = r#"pub fn lines(s: &str) -> usize { s.lines().filter(|line| line.trim().is_empty()).count() }
        pub fn fields(s: &str) -> usize { s.split(", ").count() + s.rsplit("ab").count() }
        pub fn finds(s: &str, t: &str) -> bool { s.contains(t) || s.find(t).is_some() || s.rfind('/').is_some() }
        pub fn shouts(s: &String) -> usize { s.clone().to_uppercase().chars().rev().filter(|c| *c == 'A').count() }
        pub fn endless_piece(s: &str) { for piece in s.split("ab") { while piece.len() == 3 {} } }
        pub fn endless_line(s: &str) { for (at, line) in s.lines().enumerate() { while at == 2 && line.is_empty() {} } }
        pub fn endless_match(s: &str) { while s.find("") == Some(0) {} }
        pub fn endless_character(s: &str) { let mut all = s.chars(); all.next(); while all.as_str().len() + 4 == s.len() {} }"#;
    let ran = Folder(tempfile::tempdir().unwrap()).bounds("a.rs", text, &[]);
    assert_eq!(growths(&ran)[..4], ["lines n", "fields n", "finds n", "shouts n"]);
    assert_eq!(misjudged(&ran), [""; 0]);
}

#[test]
fn only_a_cell_changes_behind_a_shared_reference() {
    let text = r#"use std::cell::Cell;
        pub struct Parser<'a> { text: &'a Vec<u8>, at: &'a Cell<usize>, raw: *const usize, either: &'a Either }
        pub enum Either { Plain(u64), Changing(Cell<u32>, Cell<u32>) }
        pub fn fixed(p: &mut Parser, f: fn()) { let mut i = 0; while i < p.text.len() { f(); i += 1 } }
        pub fn endless_cell(p: &mut Parser, f: fn()) { let mut i = 0; while i < p.at.get() { f(); i += 1 } }
        pub fn endless_raw(p: &Parser, f: fn()) { let mut i = 0; while i < unsafe { *p.raw } { f(); i += 1 } }
        pub fn endless_variant(p: &Parser, f: fn()) {
            if let Either::Changing(_, n) = p.either { let mut i = 0; while i < n.get() { f(); i += 1 } }
        }
        pub fn rest(all: &mut std::str::Chars) -> bool { all.any(|c| c == 'x') }
        pub fn first(v: &[usize]) { for _ in 0..v[0] {} }
        pub fn table(n: usize) -> usize { vec![vec![0u8; n]; n + 1].len() }"#;
    let ran = Folder(tempfile::tempdir().unwrap()).bounds("a.rs", text, &[]);
    assert_eq!(misjudged(&ran), [""; 0]);
    let orders: Vec<_> = results(&ran).into_iter().filter(|it| it["property"] == "steps").collect();
    let orders: Vec<_> = orders.iter().filter_map(|it| it["order"].as_str()).collect();
    assert_eq!(orders, ["O(p.text.len())", "O(all.len())", "O(v[0])", "O(n^2)"]);
}

#[test]
fn a_b_tree_keeps_its_length_and_pays_for_each_search() {
    let text = "use std::{cell::Cell, collections::*};
        pub fn counts(v: &[u32]) -> u32 {
            let mut all = BTreeMap::new();
            for it in v { *all.entry(*it).or_insert(0u32) += 1 }
            all.values().fold(0, |a, b| a ^ b)
        }
        pub fn finds(all: &BTreeMap<u32, String>) -> bool { all.contains_key(&1) }
        pub fn least(all: &BTreeSet<u8>) -> Option<&u8> { all.iter().next() }
        pub fn endless_length(mut all: BTreeSet<u8>) { let n = all.len(); all.insert(1); while all.len() > n {} }
        pub fn endless_value(n: u32) {
            let (count, mut all) = (Cell::new(0), BTreeMap::new());
            all.insert(0, None);
            all.insert(1, Some(&count));
            while count.get() < n { count.set(count.get() + 1); all[&1].unwrap().set(0) }
        }";
    let ran = Folder(tempfile::tempdir().unwrap()).bounds("a.rs", text, &[]);
    assert_eq!(growths(&ran)[..3], ["counts n log n", "finds log n", "least log n"]);
    assert_eq!(misjudged(&ran), [""; 0]);
}

#[test]
fn members_of_a_structure_do_not_alias_each_other() {
    let Some(folder) = Folder::new() else { return };
    let text = "struct S { int n, m; }; struct T { char c; struct S s; };
        void apart(struct S *a, struct S *b) { for (int i = 0; i < a->n; i++) b->m = i + 2; }
        void same(struct S *a, struct S *b) { b->n = a->n; for (int i = 0; i < a->n; i++); }
        void endless_member(struct S *a, struct S *b) { for (int i = 0; i < a->n; i++) b->n = i + 2; }
        void endless_nested(struct S *a, struct T *t) { for (int i = 0; i < a->n; i++) t->s.n = i + 2; }
        void endless_scalar(struct S *a, int *p) { for (int i = 0; i < a->n; i++) *p = i + 2; }
        void endless_either(struct S *a, struct S *b) { a->n = 0; b->n = 1; while (a->n); }";
    assert_eq!(misjudged(&folder.bounds("a.c", text, &[])), [""; 0]);
}

#[test]
fn one_field_does_not_stand_for_another_at_its_offset() {
    let Some(folder) = Folder::new() else { return };
    let variants = "pub enum Op { Move(u32, u32), Wait(u64) }
        pub fn play(ops: &[Op]) { for op in ops { match op {
            Op::Move(_, by) => _ = std::hint::black_box(*by),
            Op::Wait(time) => if *time > u32::MAX as u64 { loop {} },
        } } }";
    assert_eq!(growths(&folder.bounds("a.rs", variants, &[])), ["play none"]);
    let flexible = "struct row { int count; int items[]; };
        void total(struct row *row) { for (int i = 0; i < row->count; i++) for (int j = 0; j < row->items[i]; j++); }";
    assert_eq!(growths(&folder.bounds("a.c", flexible, &[])), ["total none"]);
}

#[test]
fn code_that_the_library_calls_back_is_followed() {
    let text = r#"use std::{cell::Cell, cmp::Ordering, collections::*, fmt::{self, Write}, hash::*};
        #[derive(Eq)] pub struct Meddler<'a>(&'a Cell<u32>);
        impl PartialEq for Meddler<'_> { fn eq(&self, _: &Self) -> bool { self.0.set(0); true } }
        impl Hash for Meddler<'_> { fn hash<H: Hasher>(&self, _: &mut H) {} }
        impl PartialOrd for Meddler<'_> { fn partial_cmp(&self, _: &Self) -> Option<Ordering> { None } }
        impl Ord for Meddler<'_> { fn cmp(&self, _: &Self) -> Ordering { self.0.set(0); Ordering::Equal } }
        pub fn endless_eq(all: &HashSet<Meddler>) {
            let c = Cell::new(0);
            while c.get() < 5 { c.set(c.get() + 1); all.contains(&Meddler(unsafe { &*&raw const c })); }
        }
        pub fn endless_cmp<'a>(all: &BTreeSet<Meddler<'a>>, c: &'a Cell<u32>) {
            while c.get() < 5 { c.set(c.get() + 1); all.contains(&Meddler(c)); }
        }
        #[derive(Hash, Eq)] pub struct Stuck(u8);
        impl PartialEq for Stuck { fn eq(&self, _: &Self) -> bool { loop {} } }
        impl fmt::Display for Stuck { fn fmt(&self, _: &mut fmt::Formatter) -> fmt::Result { loop {} } }
        pub fn endless_lookup(all: &HashSet<Stuck>) -> bool { all.contains(&Stuck(0)) }
        pub fn endless_order(v: &mut [u8]) { v.sort_by(|_, _| loop {}) }
        fn sort(v: &mut [u8], by: fn(&u8, &u8) -> Ordering) { v.sort_by(by) }
        pub fn endless_passed(v: &mut [u8]) { sort(v, |_, _| loop {}) }
        pub fn endless_print() { println!("{}", Stuck(0)) }
        fn show(it: &dyn fmt::Display) { for _ in 0..2 { println!("{it}") } }
        pub fn endless_shown() { show(&Stuck(0)) }
        pub fn endless_boxed() { let all: Vec<Box<dyn fmt::Display>> = vec![Box::new(Stuck(0))]; println!("{}", all[0]) }
        pub struct Word;
        impl fmt::Display for Word { fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result { f.write_str("word") } }
        pub fn endless_text() { let text = Word.to_string(); while !text.is_empty() {} }
        #[derive(Debug, Hash, PartialEq, Eq, PartialOrd, Ord)] pub struct Key { name: String, age: u8 }
        pub fn ok_sorts(v: &mut [Key]) { v.sort(); v.sort_by(|a, b| b.name.cmp(&a.name)) }
        pub fn ok_prints(v: &[Key]) { for it in v { println!("{it:?} {Word}") } }
        #[derive(Hash, PartialEq, Eq, Clone, Copy)] pub struct Point(u8, u8);
        pub fn ok_distinct(v: &[Point]) -> usize { let mut all = HashSet::new(); for it in v { all.insert(*it); } all.iter().count() }
        pub fn ok_writes(out: &mut String, n: u32) { write!(out, "{n}").unwrap() }
        pub fn ok_formats(n: u32) -> String { format!("{n}") }"#;
    let ran = Folder(tempfile::tempdir().unwrap()).bounds("a.rs", text, &[]);
    let endless = growths_of(&ran, |it| it.starts_with("endless"));
    assert!(endless.len() == 9 && endless.iter().all(|it| it.ends_with(" none")), "{endless:?}");
    let expected = ["ok_sorts n log n", "ok_prints n", "ok_distinct n", "ok_writes 1", "ok_formats 1"];
    assert_eq!(growths_of(&ran, |it| it.starts_with("ok_")), expected);
    let open = results(&ran).into_iter().filter(|it| it["property"] == "alloc" && it["verdict"] == "unknown");
    let open: Vec<_> = open.map(|it| it["name"].as_str().unwrap().to_owned()).collect();
    assert_eq!(open, ["ok_writes", "ok_formats"]);
}

#[test]
fn the_ways_of_real_crates_get_bounds() {
    let text = r#"use std::{collections::*, hash::Hash, time::Instant};
        pub trait Walk { fn go(&self, n: u32) { for _ in 0..n {} } }
        pub enum Op { Keep(usize, usize), Drop(usize), Add(usize, usize, usize) }
        pub fn by_value(ops: Vec<Op>) -> usize { let mut n = 0; for op in ops { if let Op::Drop(k) = op { n ^= k } } n }
        pub fn peeks(s: &str) -> Vec<usize> {
            let (mut all, mut ends) = (s.char_indices().peekable(), vec![]);
            while let Some((at, c)) = all.next() {
                while all.next_if(|next| next.1.is_whitespace() == c.is_whitespace()).is_some() {}
                ends.push(at)
            }
            ends
        }
        pub fn trims(s: &mut String) { while s.starts_with(' ') { s.remove(0); } while s.ends_with(' ') { s.pop(); } }
        pub fn endless_pop(s: &mut String) { while s.pop().is_some() { s.push('é') } }
        pub fn endless_removal(s: &mut String) { let n = s.len(); s.remove(0); while s.len() + 3 == n {} }
        pub fn timed(n: u32, end: Instant) { for _ in 0..n { if Instant::now() > end { break } } }
        pub fn endless_wait(end: Instant) { while Instant::now() < end {} }
        pub fn keyed<T: Hash + Eq>(v: &[T]) -> usize {
            let mut all = HashMap::new();
            for it in v { match all.entry(it) { hash_map::Entry::Vacant(it) => _ = it.insert(0u8), hash_map::Entry::Occupied(mut it) => *it.get_mut() = 1 } }
            all.into_iter().count()
        }
        fn skip(text: &[u8], n: usize) -> usize { let mut i = 0; while i < n && text[i] == b' ' { i += 1 } i }
        pub fn skips(text: &[u8], indents: &[Box<usize>]) { for it in indents { skip(text, **it); } }
        #[derive(Clone)] pub struct Cursor<'a> { text: &'a [u8], at: usize }
        fn tries(c: &mut Cursor, n: u32) { for _ in 0..n { let saved = c.clone(); c.at += 1; if c.text[c.at] == 0 { *c = saved } } }
        fn swaps<'a>(c: &mut Cursor<'a>, other: &'a [u8], n: u32) { for _ in 0..n { if c.text[0] == 0 { c.text = other } } }
        pub fn rereads(text: &[u8], n: u32) { let mut c = Cursor { text, at: 0 }; tries(&mut c, n); for _ in c.text {} }
        pub fn endless_swap(text: &[u8], n: u32) {
            let mut c = Cursor { text, at: 0 };
            swaps(&mut c, b"x", n);
            while c.text.len() != text.len() {}
        }
        pub fn escapes(text: &str, out: &mut String) {
            let mut mark = 0;
            for (at, byte) in text.bytes().enumerate() {
                match byte {
                    b'<' => { out.push_str(&text[mark..at]); out.push_str("&lt;") }
                    b'>' => { out.push_str(&text[mark..at]); out.push_str("&gt;") }
                    b'&' => { out.push_str(&text[mark..at]); out.push_str("&amp;") }
                    _ => continue,
                }
                mark = at + 1
            }
        }
        pub fn endless_branch(text: &str, out: &mut String) {
            let mut at = 0;
            while at < text.len() {
                match text.as_bytes()[at] {
                    b'<' => { out.push_str(&text[..at]); out.push_str(&text[at..]); at += 1 }
                    b'>' => { out.push_str(&text[..at]); out.push_str(&text[at..]) }
                    _ => { out.push_str(&text[at..]); at += 2 }
                }
            }
        }"#;
    let ran = Folder(tempfile::tempdir().unwrap()).bounds("a.rs", text, &[]);
    assert_eq!(misjudged(&ran), [""; 0]);
    let expected = [
        "Walk.go n",
        "by_value n",
        "peeks n",
        "trims n^2",
        "timed n",
        "keyed n",
        "skip n",
        "skips n^2",
        "tries n",
        "swaps n",
        "rereads n",
        "escapes n",
    ];
    assert_eq!(growths_of(&ran, |it| !it.starts_with("endless")), expected);
}

#[test]
fn shifts_tables_and_copied_structures_keep_their_sizes() {
    let Some(folder) = Folder::new() else { return };
    let text = "#include <stdlib.h>
        void strides(int n, unsigned k) { for (long i = 0; i < n; i += 1u << (k & 7)); }
        void endless_shift(unsigned n, unsigned k) { for (unsigned long i = 0; i < n; i += 2u << (k & 31)); }
        static const int gaps[] = {701, 301, 4, 1}, holes[] = {701, 301, 0, 1};
        void hops(int n, unsigned k) { for (int i = 0; i < n; i += gaps[k % 4]); }
        void endless_hop(int n, unsigned k) { for (int i = 0; i < n; i += holes[k % 4]); }
        struct S { int n; long *items; };
        static int length(struct S *s) { return s->n; }
        void copied(struct S *s) { int n = length(s); struct S t = *s; for (int i = 0; i < t.n; i++); }
        void endless_copy(struct S *s, float *f) { if (length(s)) return; *f = 1; struct S t = *s; while (t.n); }
        void carries(unsigned n, int *from) {
            char *p;
            if (n < 8) p = malloc(8); else p = malloc(n);
            for (long i = 0; rand(); i++) p[i] = 0;
        }
        void endless_pair(char *p, unsigned n) { for (char *q = p, *end = p + n; q != end; q += 2); }";
    assert_eq!(misjudged(&folder.bounds("a.c", text, &[])), [""; 0]);
}

#[test]
fn each_run_of_a_callback_is_paid_for() {
    let text = r#"use std::{cmp::Ordering, collections::*, hash::*};
        static mut ROUNDS: u32 = 0;
        pub fn open_growing(v: &mut [u8]) {
            unsafe { ROUNDS = 1; v.sort_by(|a, b| { for _ in 0..ROUNDS {} ROUNDS += 1000; a.cmp(b) }) }
        }
        #[derive(PartialEq, Eq)] pub struct Slow(u8);
        impl PartialOrd for Slow { fn partial_cmp(&self, it: &Self) -> Option<Ordering> { Some(self.cmp(it)) } }
        impl Ord for Slow { fn cmp(&self, it: &Self) -> Ordering { for _ in 0..100 {} self.0.cmp(&it.0) } }
        impl Hash for Slow { fn hash<H: Hasher>(&self, _: &mut H) { for _ in 0..100 {} } }
        pub fn open_rows(v: &mut [Vec<Slow>]) { v.sort() }
        pub fn open_sets(v: &mut [BTreeSet<Slow>]) { v.sort() }
        pub fn open_pairs(v: &mut [(Slow, Slow)]) { v.sort() }
        pub fn open_copies(v: &mut [String]) { v.sort_by_key(String::clone) }
        pub fn open_rehash(all: &mut HashSet<Slow>) { all.reserve(1000) }
        pub fn once(v: &mut [Slow]) { v.sort() }
        pub fn twice(v: &mut [u8]) { v.sort_by_key(|it| { for _ in 0..100 {} *it }) }
        pub fn plain(v: &mut [(u8, String)]) { v.sort_by_key(|it| (it.0, it.1.len())) }
        pub fn boxes(v: &mut [Box<u8>]) { v.sort_by_key(Box::clone) }"#;
    let ran = Folder(tempfile::tempdir().unwrap()).bounds("a.rs", text, &[]);
    let open = growths_of(&ran, |it| it.starts_with("open_"));
    assert!(open.len() == 6 && open.iter().all(|it| it.ends_with(" none")), "{open:?}");
    let all = results(&ran);
    for (name, property, start) in [
        ("once", "steps", "101 * v.len() * log"),
        ("twice", "steps", "201 * v.len() * log"),
        ("plain", "steps", "v.len() * log"),
        ("boxes", "alloc", "2 * v.len() * log"),
    ] {
        let result = all.iter().find(|it| it["name"] == name && it["property"] == property).unwrap();
        assert!(result["bound"].as_str().is_some_and(|it| it.contains(&format!("<= {start}"))), "{result}");
    }
}

#[test]
fn a_comparison_in_c_may_raise_its_own_cost() {
    let Some(folder) = Folder::new() else { return };
    let text = "#include <stdlib.h>
        static int rounds;
        static int reads(const void *a, const void *b) { for (int i = 0; i < rounds; i++); return 1; }
        static int raises(const void *a, const void *b) { reads(a, b); rounds += 1000; return 1; }
        void by_sort(void) { int v[9] = {0}; rounds = 1; qsort(v, 9, sizeof *v, raises); }
        void by_search(int *v, size_t n) { rounds = 1; bsearch(v, v, n, sizeof *v, raises); }
        void by_reading(int *v, size_t n) { rounds = 5; bsearch(v, v, n, sizeof *v, reads); }";
    let found = growths_of(&folder.bounds("a.c", text, &[]), |it| it.starts_with("by_"));
    assert_eq!(found, ["by_sort none", "by_search none", "by_reading log n"]);
}

#[test]
fn a_pointer_can_be_any_word() {
    let Some(folder) = Folder::new() else { return };
    let text = "#include <stdint.h>
        void endless_sentinel(void *p) { while (p == (void *)-1); }
        void endless_sign(void *p) { while ((intptr_t)p < 0); }
        void endless_tag(char **p) { while ((uintptr_t)*p >> 63); }
        void endless_far(char *p, char *q) { while (p < q && (intptr_t)((uintptr_t)p - (uintptr_t)q) > 0); }
        void endless_device(void) { while (*(volatile char *)0x25); }
        void near(char *p, char *q) { while (p < q && p - q > 0); }";
    assert_eq!(misjudged(&folder.bounds("a.c", text, &[])), [""; 0]);
    let text = "pub fn endless_top(p: &u8) { while (p as *const u8).wrapping_add(8) < p as *const u8 {} }
        pub fn endless_null(p: &u8) { while (p as *const u8).wrapping_sub(4096).is_null() {} }
        pub fn endless_tag(p: std::ptr::NonNull<u8>) { while p.as_ptr() as usize >> 63 == 1 {} }
        pub fn endless_handler(info: &core::panic::PanicInfo) { while info.location().is_some() {} }
        pub fn same(p: &u8) { while (p as *const u8).wrapping_add(8) == p as *const u8 {} }";
    assert_eq!(misjudged(&folder.bounds("a.rs", text, &[])), [""; 0]);
}

#[test]
fn a_weak_definition_may_be_replaced() {
    let Some(folder) = Folder::new() else { return };
    let text = "__attribute__((weak)) const int limit = 3;
        __attribute__((weak)) void hook(void) {}
        void f(void) { for (int i = 0; i < limit; i++) hook(); }";
    let ran = folder.bounds("a.c", text, &[]);
    assert_eq!(orders(&ran), ["O(1)", "O(limit)"]);
    assert!(results(&ran)[1]["assumptions"].to_string().contains("weak function"));
}

#[test]
fn only_what_is_known_of_globals_and_of_the_library_is_relied_on() {
    let Some(folder) = Folder::new() else { return };
    let text = r#"#include <stdint.h>
        #include <unistd.h>
        static void endless(char c) { for (;;); }
        static struct holder { void (*f)(char); } first = {endless}, *current = &first;
        static const struct { void (*f)(char); uintptr_t argument; } commands[] = {{endless, (uintptr_t)"x"}};
        static void (*hook)(char);
        static int *const ports[] = {(int *)0x20000000, (int *)0x20001000};
        __attribute__((weak)) char buffer[4];
        void err(const char *message);
        void set(void) { hook = endless; }
        void endless_chain(void) { current->f(0); }
        void endless_table(void) { commands[0].f(0); }
        void endless_hook(void) { hook(0); }
        void supplied(void (*f)(char)) { f(0); }
        void endless_port(int i) { *ports[i & 1] = 1; for (;;); }
        void endless_rom(void) { ((void (*)(void))0x800)(); for (;;); }
        void endless_scan(void) { for (long i = 0; buffer[i] != 7; i++); }
        void endless_error(void) { err("x"); for (;;); }
        void posix(int file, char *to) { read(file, to, 4); lseek(file, 0, 0); close(file); }"#;
    assert_eq!(misjudged(&folder.bounds("a.c", text, &[])), [""; 0]);
    let text = "struct Link { int open; }; void close(Link &); void *operator new(unsigned long, Link &);
        void endless(Link &link) { link.open = 0; close(link); while (link.open); }
        void endless_placed(Link &link) { link.open = 0; new (link) char; while (link.open); }
        void plain() { delete new char; }";
    assert_eq!(misjudged(&folder.bounds("a.cpp", text, &[])), [""; 0]);
    let text = r#"void usual(void) {} void handler(void) __attribute__((weak, alias("usual")));
        void f(void) { handler(); }"#;
    assert!(
        results(&folder.bounds("a.c", text, &[]))[1]["assumptions"].to_string().contains("weak function")
    );
}

#[test]
fn empty_slices_and_emptied_trees_keep_their_paths() {
    let text = r#"pub fn endless_copy(n: usize) {
            let (from, mut to) = (if n == 0 { "" } else { "abcd" }, [0u8; 4]);
            to[..n].copy_from_slice(&from.as_bytes()[..n]);
            while n == 0 {}
        }
        pub fn endless_tree() {
            let mut set = std::collections::BTreeSet::new();
            set.insert(5u32);
            set.pop_first();
            while set.first().is_none() {}
        }
        pub fn endless_units<T: AsRef<[()]>>(units: &T) { while units.as_ref().len() == usize::MAX {} }
        pub fn endless_port(i: usize) {
            const PORTS: [*mut u8; 2] = [0x2000_0000 as _, 0x2000_1000 as _];
            unsafe { *(&PORTS)[i] = 1 };
            loop {}
        }"#;
    assert_eq!(misjudged(&Folder(tempfile::tempdir().unwrap()).bounds("a.rs", text, &[])), [""; 0]);
}

#[test]
fn a_function_of_the_program_is_followed_through_globals_and_callbacks() {
    let Some(folder) = Folder::new() else { return };
    let text = "#include <stdlib.h>
        struct item { int (*key)(char); };
        static int endless(char c) { for (;;); }
        static int (*hook)(char);
        void set(void) { hook = endless; }
        static void repeat(int (*f)(char), int n) { for (int i = 0; i < n; i++) f(0); }
        static int (*get(int n))(char) { while (n > 0) n--; return hook; }
        static int compare(const void *a, const void *b) { return ((struct item *)a)->key(0); }
        void endless_passed(int n) { repeat(hook, n); }
        void endless_returned(int n) { get(n)(0); }
        void endless_sort(void) { struct item v[2] = {{endless}, {endless}}; qsort(v, 2, sizeof *v, compare); }";
    assert_eq!(misjudged(&folder.bounds("a.c", text, &[])), [""; 0]);
    let text = "int rounds;
        struct Slow { ~Slow() { for (int i = 0; i < rounds; i++); } };
        void endless(int n) { try { rounds = 0; throw Slow(); } catch (...) { rounds = n; } }";
    assert_eq!(misjudged(&folder.bounds("a.cpp", text, &[])), [""; 0]);
}

#[test]
fn bytes_that_a_layout_does_not_list_have_no_size() {
    let text = "#[repr(u64)] pub enum E { A([u64; 8], Box<E>), B([&'static E; 9]), Z }
        pub fn endless_ring(mut e: &E) { loop { match e { E::A(_, b) => e = b, E::B(a) => e = a[8], E::Z => return } } }
        pub fn endless_tail(shared: &std::rc::Rc<[u64]>) { for _ in 0..shared[1] {} }
        pub fn boxed(all: &Box<[u64]>, at: usize) { for _ in 0..all[at] {} }";
    assert_eq!(misjudged(&Folder(tempfile::tempdir().unwrap()).bounds("a.rs", text, &[])), [""; 0]);
}

#[test]
fn a_stand_in_covers_impls_beside_a_blanket_and_vectored_reads() {
    let text = "use std::io::{IoSliceMut, Read};
        pub trait Wide { fn width(&self) -> u8; }
        impl<T> Wide for T { fn width(&self) -> u8 { 1 } }
        impl Wide for str { fn width(&self) -> u8 { 2 } }
        pub fn endless_blanket<T: Wide + ?Sized>(t: &T) { while t.width() > 1 {} }
        pub fn endless_read<R: Read>(from: &mut R) {
            let (mut a, mut b) = ([0], [0]);
            let _ = from.read_vectored(&mut [IoSliceMut::new(&mut a), IoSliceMut::new(&mut b)]);
            while b[0] != 0 {}
        }
        pub fn reads<R: Read>(from: &mut R) { let _ = from.read(&mut [0]); }
        pub fn writes<W: std::io::Write>(to: &mut W) { let _ = to.write(&[0]); }";
    assert_eq!(misjudged(&Folder(tempfile::tempdir().unwrap()).bounds("a.rs", text, &[])), [""; 0]);
}

#[test]
fn a_generic_bound_covers_captures_overrides_and_types_of_no_size() {
    let text = "use std::{cell::Cell, hash::*, ptr};
        pub fn endless_clone<F: Fn() + Clone>(f: &F, c: &Cell<u8>) {
            while c.get() > 0 { c.set(c.get() - 1); let _ = f.clone(); }
        }
        pub fn endless_drop(f: Option<impl FnOnce()>, c: &Cell<u8>) {
            c.set(0); drop(f); while c.get() > 0 {}
        }
        pub fn endless_copy<F: Copy + Fn()>(f: &F, c: &Cell<u8>) {
            c.set(0); let _ = f.clone(); while c.get() > 0 {}
        }
        pub fn endless_by_ref<I: Iterator>(i: &mut I, c: &Cell<u8>) {
            c.set(0); I::by_ref(i); while c.get() > 0 {}
        }
        pub fn endless_position<I: Iterator>(mut i: I) { while i.position(|_| true) > Some(0) {} }
        pub fn endless_hash<T: Hash, H: Hasher>(h: &mut H, c: &Cell<u8>) {
            c.set(0); T::hash_slice(&[], h); while c.get() > 0 {}
        }
        pub fn endless_unsized<T: ?Sized>(a: &T, b: &T) { while ptr::addr_eq(a, b) && !ptr::eq(a, b) {} }
        pub fn endless_empty<T>(v: &[T; 2]) { while v.as_ptr() == &raw const v[1] {} }
        pub fn endless_distance<T>(v: &[T; 2]) {
            while &raw const v[1] as usize - v.as_ptr() as usize != 8 {}
        }
        pub fn endless_option<T>(v: &[T; 2]) {
            while Some(ptr::NonNull::from(&v[0])) == Some(ptr::NonNull::from(&v[1])) {}
        }
        pub fn endless_nan<T: PartialEq>(a: std::rc::Rc<T>) { while a != a {} }
        pub fn endless_passed<T>() { while Some(&Vec::<T>::new()).map(Vec::capacity) != Some(0) {} }
        pub fn endless_capacity<T>() { while Vec::<T>::new().capacity() > 0 {} }
        pub fn calls<T, K: Ord>(v: &[T], mut f: impl FnMut(&T) -> K, g: impl Fn(&K, usize) -> &K + Send + Copy) {
            for x in v { g(&f(x), 0); }
        }
        pub fn takes<I: Iterator>(i: I, n: usize) -> usize { i.enumerate().map(|it| it.0).take(n).count() }
        pub fn sorts<T, F: FnMut(&T, &T) -> std::cmp::Ordering>(v: &mut [T], f: F) { v.sort_by(f) }
        pub fn keeps<T>(v: &mut Vec<T>, f: impl FnMut(&T) -> bool) { v.retain(f) }
        pub fn rec<F: FnMut(u32)>(n: u32, f: &mut F) { if n > 0 { f(n); rec(n - 1, f) } }
        pub fn each<F: Fn()>(f: Vec<F>) { drop(f) }";
    let ran = Folder(tempfile::tempdir().unwrap()).bounds("a.rs", text, &[]);
    assert_eq!(misjudged(&ran), [""; 0]);
    assert!(growths(&ran).contains(&"each n".into()) && !ran.stdout.contains("it is generic"));
    for question in
        ["std::mem::discriminant(a) != std::mem::discriminant(b)", "std::ptr::dangling::<T>() as usize > 8"]
    {
        let text = format!("pub fn endless<T>(a: &T, b: &T) {{ while {question} {{}} }}");
        assert!(
            Folder(tempfile::tempdir().unwrap()).bounds("a.rs", &text, &[]).stdout.contains("it is generic")
        );
    }
}

#[test]
fn only_what_cannot_return_ends_a_run_and_only_what_is_certain_never_ends() {
    let Some(folder) = Folder::new() else { return };
    let text = "pub fn endless(info: &core::panic::PanicInfo) { let _ = info.to_string(); loop {} }
        pub fn checked(v: &[u8], at: usize) -> u8 { v[at] / v[0] }";
    assert_eq!(misjudged(&folder.bounds("a.rs", text, &[])), [""; 0]);
    let text = "#include <stdlib.h>
        void release(void) { char *block = realloc(malloc(1), 0); while (block); }
        void poll(volatile int *flag) { while (!*flag); }
        void spin(int *flag) { for (int seen = *flag; !seen;); }";
    let has_input = |result: &Value| !result["endless"].is_null();
    assert_eq!(
        Vec::from_iter(results(&folder.bounds("a.c", text, &[])).iter().map(has_input)),
        [false, false, true]
    );
}
