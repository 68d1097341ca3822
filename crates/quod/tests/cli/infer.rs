//! `quod bounds` on C and Rust.

use std::fs;

use serde_json::Value;

use crate::{Ran, has_tool, quod};

const LINEAR: &str = "void f(unsigned n, unsigned m) { for (unsigned i = 0; i < n; i++); }\n";
const QUADRATIC: &str =
    "void f(unsigned n, unsigned m) { for (unsigned i = 0; i < n; i++) for (unsigned j = 0; j < n; j++); }\n";

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Option<Folder> {
        has_tool("clang-22", "--version").then(|| Folder(tempfile::tempdir().unwrap()))
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    fn bounds(&self, name: &str, text: &str, options: &[&str]) -> Ran {
        fs::write(self.path(name), text).unwrap();
        quod(&[&["bounds", &self.path(name), "--format", "json"], options].concat())
    }
}

fn results(ran: &Ran) -> Vec<Value> {
    let mut document: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    serde_json::from_value(document["results"].take()).unwrap()
}

/// The growth of each function's steps, or `none`.
fn growths(ran: &Ran) -> Vec<String> {
    let of = |result: &Value| {
        format!("{} {}", result["name"].as_str().unwrap(), result["growth"].as_str().unwrap_or("none"))
    };
    results(ran).iter().filter(|result| result["property"] == "steps").map(of).collect()
}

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
fn a_callee_with_no_body_is_named() {
    let Some(folder) = Folder::new() else { return };
    let ran = folder.bounds("a.c", "void elsewhere(void);\nvoid f(void) { elsewhere(); }", &[]);
    assert!(results(&ran)[0]["reason"].as_str().unwrap().starts_with("`elsewhere` has no body"));
}

#[test]
fn holes_are_filled_however_the_file_was_saved() {
    let Some(folder) = Folder::new() else { return };
    let text = format!("// déjà vu\n// quod: steps <= ? * n + ?\n{LINEAR}");
    for text in [text.clone(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        assert_eq!(folder.bounds("a.c", &text, &["--fix"]).status, 0);
        assert_eq!(fs::read_to_string(folder.path("a.c")).unwrap(), text.replace("? * n + ?", "1 * n + 0"));
    }
}

#[test]
fn a_stated_bound_decides_the_status() {
    let Some(folder) = Folder::new() else { return };
    let statuses = [
        ("steps <= n * n + n", 0),
        ("steps in O(n^2)", 0),
        ("steps <= 5 * n", 1),
        ("steps in O(n)", 3),
        ("steps <= k", 2),
        ("steps < n", 2),
        ("steps <= n\nint global;", 3),
    ];
    for (statement, status) in statuses {
        assert_eq!(
            folder.bounds("a.c", &format!("// quod: {statement}\n{QUADRATIC}"), &[]).status,
            status,
            "{statement}"
        );
    }
}

#[test]
fn a_caller_must_prove_a_precondition() {
    let Some(folder) = Folder::new() else { return };
    let text = "// quod: requires step >= 1\nvoid f(int n, int step) { for (int i = 0; i < n; i += step); }
        void good(int n) { f(n, 2); }
        void bad(int n, int step) { f(n, step); }";
    assert_eq!(growths(&folder.bounds("a.c", text, &[])), ["f n", "good n", "bad none"]);
}

#[test]
fn a_baseline_fails_only_where_growth_rose_or_was_lost() {
    let Some(folder) = Folder::new() else { return };
    let saved = folder.path("baseline.jsonl");
    assert_eq!(folder.bounds("a.c", LINEAR, &["--save-baseline", &saved]).status, 0);
    let changes = [
        (LINEAR.replace("n,", "count,").replace("< n", "< count"), None, 0),
        (LINEAR.replace("unsigned n,", "int flag, unsigned n,"), None, 0),
        (QUADRATIC.into(), Some("rose"), 3),
        (LINEAR.replace("< n", "< m"), Some("rose"), 3),
        (LINEAR.replace("< n", "<= n"), Some("lost"), 3),
        (LINEAR.replace("< n", "< 3"), Some("fell"), 0),
    ];
    for (text, change, status) in changes {
        let ran = folder.bounds("a.c", &format!("\n\n{text}"), &["--baseline", &saved]);
        assert_eq!(
            (results(&ran).first().and_then(|it| it["change"].as_str()), ran.status),
            (change, status),
            "{text}"
        );
    }
    fs::write(&saved, fs::read_to_string(&saved).unwrap().replace("\"baseline\":1", "\"baseline\":2"))
        .unwrap();
    assert!(folder.bounds("a.c", LINEAR, &["--baseline", &saved]).stderr.contains("its format is 2"));
}

#[test]
fn rust_has_its_own_names_and_no_derived_or_async_bounds() {
    let text = "#[derive(Clone, Debug)]
        pub struct Bag { items: Vec<u32> }
        impl Bag { pub fn has(&self, x: u32) -> bool { self.items.iter().any(|&it| it == x) } }
        pub async fn later(n: u32) { for _ in 0..n {} }";
    let ran = Folder(tempfile::tempdir().unwrap()).bounds("a.rs", text, &[]);
    assert_eq!(growths(&ran), ["Bag.has n", "later none"]);
    assert_eq!(results(&ran)[0]["order"], "O(self.items.len())");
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

/// The names of the functions that have no bound and do not start with `endless`, or that have one and do.
fn misjudged(ran: &Ran) -> Vec<String> {
    let mut growths = growths(ran);
    assert!(growths.iter().any(|it| it.starts_with("endless")));
    growths.retain(|it| it.starts_with("endless") != it.ends_with(" none"));
    growths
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
fn a_global_that_a_parameter_hides_has_another_name() {
    let Some(folder) = Folder::new() else { return };
    let text =
        "unsigned g; void f(void) { for (unsigned i = 0; i < g; i++); }\nvoid hides(unsigned g) { f(); }";
    assert_eq!(results(&folder.bounds("a.c", text, &[]))[1]["bound"], "steps <= ::g");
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
fn a_baseline_follows_a_function_whose_key_changes() {
    let folder = Folder(tempfile::tempdir().unwrap());
    let (saved, linear) =
        (folder.path("baseline.jsonl"), "mod a { pub fn f<T>(n: usize) { for _ in 0..n {} } }");
    folder.bounds("a.rs", linear, &["--save-baseline", &saved]);
    let with_a_namesake = linear.replace("{}", "{ for _ in 0..n {} }") + "\nmod b { pub fn f() {} }";
    for text in [with_a_namesake, linear.replace("0..n", "size_of::<T>()..n")] {
        assert_eq!(folder.bounds("a.rs", &text, &["--baseline", &saved]).status, 3, "{text}");
    }
}

#[test]
fn no_statement_is_passed_over() {
    let Some(folder) = Folder::new() else { return };
    let texts = [
        (format!("/*\n * quod: steps <= 1\n */\n{LINEAR}"), 1),
        (format!("/* quod: steps <= 1 */ {LINEAR}"), 3),
        (LINEAR.replace('\n', " // quod: steps <= 1\n"), 3),
    ];
    for (text, status) in texts {
        assert_eq!(folder.bounds("a.c", &text, &[]).status, status, "{text}");
    }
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
fn a_namespace_of_cpp_is_no_crate_of_rust() {
    let Some(folder) = Folder::new() else { return };
    let text = "namespace core { bool check_failed(int); }
        void work(int n) { if (!core::check_failed(0)) for (int i = 0; i < n; i++); }";
    assert_eq!(growths(&folder.bounds("a.cpp", text, &[])), ["work none"]);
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

fn growths_of(ran: &Ran, is_wanted: impl Fn(&str) -> bool) -> Vec<String> {
    growths(ran).into_iter().filter(|it| is_wanted(it)).collect()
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

fn orders(ran: &Ran) -> Vec<String> {
    let steps = results(ran).into_iter().filter(|result| result["property"] == "steps");
    steps.map(|result| result["order"].as_str().unwrap_or("none").to_owned()).collect()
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
fn a_chart_names_the_sizes_on_its_axis() {
    let Some(folder) = Folder::new() else { return };
    let text = "void f(unsigned n, unsigned m) { for (unsigned i = 0; i < n; i++); }
        void g(unsigned n, unsigned m) { f(n, 0); f(m, 0); }";
    let found = results(&folder.bounds("a.c", text, &["--measure"]));
    assert_eq!([&found[0]["measured"]["axis"], &found[1]["measured"]["axis"]], ["n", "max(n, m)"]);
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
fn a_baseline_sees_a_new_product_of_sizes() {
    let Some(folder) = Folder::new() else { return };
    let saved = folder.path("baseline.jsonl");
    let with = |loops: &str| {
        let macros = "#define FOR(n) for (unsigned i = 0; i < n; i++)";
        format!("{macros}\nvoid f(unsigned a, unsigned b, unsigned c) {{ FOR(a) FOR(a); {loops} }}")
    };
    folder.bounds("a.c", &with("FOR(b); FOR(c) FOR(c);"), &["--save-baseline", &saved]);
    let status = |loops| folder.bounds("a.c", &with(loops), &["--baseline", &saved]).status;
    assert_eq!(["FOR(b) FOR(c);", "FOR(b); FOR(a) FOR(c);"].map(status), [3, 0]);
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
