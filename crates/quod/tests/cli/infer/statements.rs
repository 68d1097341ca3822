//! Stated bounds, baselines, and how results are told.

use super::*;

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
        (LINEAR.replace("unsigned n,", "int flag, unsigned k,").replace("< n", "< k"), None, 0),
        (LINEAR.replace("unsigned n, unsigned m", "unsigned m, unsigned k").replace("< n", "< m"), None, 0),
        (
            format!("int n; void g(void) {{ n++; }} {}", LINEAR.replace("n,", "k,").replace("< n", "< k")),
            None,
            0,
        ),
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
fn a_global_that_a_parameter_hides_has_another_name() {
    let Some(folder) = Folder::new() else { return };
    let text =
        "unsigned g; void f(void) { for (unsigned i = 0; i < g; i++); }\nvoid hides(unsigned g) { f(); }";
    assert_eq!(results(&folder.bounds("a.c", text, &[]))[1]["bound"], "steps <= ::g");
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
fn a_namespace_of_cpp_is_no_crate_of_rust() {
    let Some(folder) = Folder::new() else { return };
    let text = "namespace core { bool check_failed(int); }
        void work(int n) { if (!core::check_failed(0)) for (int i = 0; i < n; i++); }";
    assert_eq!(growths(&folder.bounds("a.cpp", text, &[])), ["work none"]);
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
fn a_baseline_tells_a_renamed_field_from_another() {
    let Some(folder) = Folder::new() else { return };
    let saved = folder.path("baseline.jsonl");
    let text =
        "struct grid { int rows, cols; }; void f(struct grid *g) { for (int i = 0; i < g->rows; i++); }
        int total; void k(void) { for (int i = 0; i < total; i++); }";
    folder.bounds("a.c", text, &["--save-baseline", &saved]);
    for (text, status) in [
        (text.replace("rows", "height").replace("total", "count"), 0),
        (text.replace("g->rows", "g->cols"), 3),
    ] {
        assert_eq!(folder.bounds("a.c", &text, &["--baseline", &saved]).status, status, "{text}");
    }
}

#[test]
fn a_baseline_tells_namesakes_apart_and_ignores_what_is_deducted() {
    let folder = Folder(tempfile::tempdir().unwrap());
    let saved = folder.path("baseline.jsonl");
    let (linear, square) =
        ("(n: usize) { for _ in 0..n {} }", "(n: usize) { for _ in 0..n { for _ in 0..n {} } }");
    let local = format!("pub fn outer() {{ {{ fn h{linear} h(1) }} {{ fn h{square} h(1) }} }}");
    let text = format!("pub mod a {{ pub fn run{square} }} pub mod b {{ pub fn run{linear} }} {local}");
    folder.bounds("a.rs", &text, &["--save-baseline", &saved]);
    let harmless = text
        .replace(&format!("run{linear}"), "run(n: usize, from: usize) { for _ in from..n {} }")
        + &format!(" pub mod c {{ pub fn run{square} }}");
    for (text, status) in [(harmless, 0), (format!("pub mod b {{ pub fn run{square} }} {local}"), 3)] {
        assert_eq!(folder.bounds("a.rs", &text, &["--baseline", &saved]).status, status, "{text}");
    }
}

#[test]
fn a_size_is_called_by_no_name_of_another() {
    let Some(folder) = Folder::new() else { return };
    let text = "struct Base { int n; };
        struct Derived : Base { int n; };
        void hidden(Derived *d) { for (int i = 0; i < d->Base::n; i++); }
        void cast(Base *b) { for (int i = 0; i < static_cast<Derived *>(b)->n; i++); }
        void each(Base *b, int k) { for (int j = 0; j < k; j++) for (int i = 0; i < b[j].n; i++); }";
    assert_eq!(
        orders(&folder.bounds("a.cpp", text, &[])),
        ["O(d->Base::n)", "none", "O(k * largest(b[_].n))"]
    );
    let header = "struct header { int n; }; struct item { int weight; };
        static void at(const int *a, int k) { for (int i = 0; i < a[k]; i++); }
        void ints(struct header *h) { at((int *)(h + 1), 0); }
        void items(struct header *h, int k) { for (int i = 0; i < ((struct item *)(h + 1))[k].weight; i++); }
        void headers(struct header *h, int k) { for (int i = 0; i < h[k].n; i++); }";
    assert_eq!(
        orders(&folder.bounds("a.c", header, &[])),
        ["O(largest(a[_]))", "none", "none", "O(largest(h[_].n))"]
    );
    let pattern = "pub fn area((_, h): (usize, usize), _c: usize) { for _ in 0..h {} }";
    assert_eq!(orders(&folder.bounds("a.rs", pattern, &[])), ["O(argument1.1)"]);
}

#[test]
fn a_term_of_an_order_can_cancel_another() {
    let Some(folder) = Folder::new() else { return };
    for (order, status) in [("n * n + n * (m - n)", 3), ("n * n + max(0, m - n)", 0)] {
        let text = format!("// quod: steps in O({order})\n{QUADRATIC}");
        assert_eq!(folder.bounds("a.c", &text, &[]).status, status, "{order}");
    }
}

#[test]
fn no_run_starts_from_a_global_before_its_initialiser() {
    let Some(folder) = Folder::new() else { return };
    let text = "int compute() { return 4; }
        static const int step = compute();
        // quod: steps <= 10
        void rest() { for (int i = step; i < 14; i++); }
        // quod: steps <= 10
        void fixed() { for (int i = 0; i < 14; i++); }";
    let stated =
        results(&folder.bounds("a.cpp", text, &[])).into_iter().filter(|it| it["stated"].is_string());
    assert_eq!(Vec::from_iter(stated.map(|mut it| it["verdict"].take())), ["unknown", "refuted"]);
    let zipped =
        "use std::{iter::Zip, slice::Iter}; pub fn rest(it: Zip<Iter<u8>, Iter<u8>>) { for _ in it {} }";
    assert!(!orders(&folder.bounds("a.rs", zipped, &[]))[0].contains("it.len()"));
}
