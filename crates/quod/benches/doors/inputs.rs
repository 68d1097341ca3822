//! Programs of any size, in which all is proved or measured.

pub struct Workload {
    pub command: &'static str,
    pub file: &'static str,
    /// What its size counts.
    pub unit: &'static str,
    pub text: fn(usize) -> String,
    pub is_in_editors: bool,
    /// The playground's analysis and language.
    pub job: Option<(&'static str, &'static str)>,
}

const fn workload(
    command: &'static str,
    file: &'static str,
    unit: &'static str,
    text: fn(usize) -> String,
) -> Workload {
    Workload { command, file, unit, text, is_in_editors: false, job: None }
}

impl Workload {
    const fn in_editors(self) -> Workload {
        Workload { is_in_editors: true, ..self }
    }

    const fn in_browsers(self, analysis: &'static str, language: &'static str) -> Workload {
        Workload { job: Some((analysis, language)), ..self }
    }
}

pub const WORKLOADS: &[Workload] = &[
    workload("bounds", "a.rs", "functions of Rust", |size| parts(size, RUST))
        .in_editors()
        .in_browsers("bounds", "rust"),
    workload("bounds", "a.c", "functions of C", |size| parts(size, C))
        .in_editors()
        .in_browsers("bounds", "c"),
    workload("bounds", "A.scala", "functions of Scala", |size| object("lang", &parts(size, SCALA)))
        .in_editors()
        .in_browsers("bounds", "scala"),
    workload("peephole", "a.opt", "rules", |size| parts(size, RULES))
        .in_editors()
        .in_browsers("rules", "scala"),
    workload("peephole", "a.ll", "pairs with memory or a loop", |size| parts(size, PAIRS))
        .in_editors()
        .in_browsers("llvm", "scala"),
    workload("async", "A.scala", "handlers with a flag, in Scala", handlers)
        .in_editors()
        .in_browsers("async", "scala"),
    workload("async", "a.c", "timers in turn, in C", timers).in_browsers("async", "c"),
    workload("net", "a.spec", "places in a ring", ring),
    workload("prob", "A.scala", "steps of a random walk, in Scala", walk)
        .in_editors()
        .in_browsers("prob", "scala"),
    workload("prob --entry frame", "a.c", "bytes under a checksum, in C", checksum).in_browsers("prob", "c"),
    workload("count", "a.latte", "millions to pay in six coins", coins),
    workload("run --call work()", "a.rs", "thousands of steps, in Rust", work),
];

/// The templates in turn. `#` is the number of the part, and `K` a constant that varies.
fn parts(size: usize, templates: &[&str]) -> String {
    let mut rng = fastrand::Rng::with_seed(1);
    let part = |index: usize| {
        templates[index % templates.len()]
            .replace('#', &index.to_string())
            .replace('K', &rng.u8(2..30).to_string())
            + "\n"
    };
    (0..size).map(part).collect()
}

fn object(library: &str, members: &str) -> String {
    format!("import quod.{library}._\nobject A {{\n{members}}}\n")
}

const RUST: &[&str] = &[
    "pub fn f#(v: &[u32]) -> usize { v.iter().filter(|&&x| x > K).count() }",
    "pub fn f#(v: &mut [u32]) { for i in K..v.len() { for j in 0..i { v[j] ^= v[i]; } } }",
    "pub fn f#(s: &str) -> Vec<char> { s.chars().skip(K).collect() }",
    "pub fn f#(mut n: u64) -> u32 { let mut digits = 0; while n > 0 { n /= K; digits += 1; } digits }",
];

const C: &[&str] = &[
    "int f#(const int *v, int n) { int found = 0; for (int i = 0; i < n; i++) found ^= v[i] > K; return found; }",
    "void f#(int *v, int n) { for (int i = K; i < n; i++) for (int j = 0; j < i; j++) v[j] ^= v[i]; }",
    "const char *f#(const char *s) { while (*s && *s != K) s++; return s; }",
    "int f#(unsigned n) { return n == 0 ? 0 : 1 + f#(n / K); }",
];

const SCALA: &[&str] = &[
    "def f#(n: BigInt): BigInt = { require(n >= 0); if (n < K) n else f#(n - 1) + K } ensuring (_ => steps <= ? * n + ?)",
    "def f#(l: List[BigInt]): List[BigInt] = (l match { case x :: rest if x > K => x :: f#(rest); case _ => l }) ensuring (_ => steps <= ? * l.size + ?)",
];

const RULES: &[&str] = &[
    "Name: r#\n%a = add i32 %x, K\n%r = sub %a, %x\n=>\n%r = K",
    "Name: r#\n%a = and %x, %y\n%b = or %x, %y\n%r = add %a, %b\n=>\n%r = add %x, %y",
    "Name: r#\n%a = shl nuw i64 %x, K\n%r = lshr %a, K\n=>\n%r = %x",
];

const PAIRS: &[&str] = &[
    "define i32 @src#(ptr noalias %p, ptr %q) {\nstore i32 K, ptr %p\nstore i32 0, ptr %q\n%v = load i32, ptr %p\nret i32 %v\n}
define i32 @tgt#(ptr noalias %p, ptr %q) {\nstore i32 K, ptr %p\nstore i32 0, ptr %q\nret i32 K\n}",
    "define void @src#(ptr %p, i32 noundef %n) {\nin:\nbr label %l\nl:\n%i = phi i32 [0, %in], [%j, %l]\n%v = mul i32 %n, K
store i32 %v, ptr %p\n%j = add i32 %i, 1\n%c = icmp ult i32 %j, %n\nbr i1 %c, label %l, label %out\nout:\nret void\n}
define void @tgt#(ptr %p, i32 noundef %n) {\nin:\n%v = mul i32 %n, K\nbr label %l\nl:\n%i = phi i32 [0, %in], [%j, %l]
store i32 %v, ptr %p\n%j = add i32 %i, 1\n%c = icmp ult i32 %j, %n\nbr i1 %c, label %l, label %out\nout:\nret void\n}",
];

fn handlers(size: usize) -> String {
    let handler = "var busy# = false
def ask#(): Unit = if (!busy#) { busy# = true; async(serve#()) }
def serve#(): Unit = { assert(busy#); busy# = false }";
    let asks = parts(size, &["if (nondet()) async(ask#())"]);
    let main = format!("def main(): Unit = {{\n{asks}if (nondet()) async(main())\n}}\n");
    format!("import quod.lang._\n{}", object("tasks", &(parts(size, &[handler]) + &main)))
}

fn timers(size: usize) -> String {
    let stage = |index: usize| {
        format!("static void on{}(uv_timer_t *t) {{ uv_timer_start(t, on{index}, 5, 0); }}\n", index + 1)
    };
    format!(
        "#include <stdlib.h>\n#include <uv.h>
static void release(uv_handle_t *h) {{ free(h); }}
static void on0(uv_timer_t *t) {{ uv_close((uv_handle_t *) t, release); }}\n{}int main(void) {{
uv_timer_t *t = malloc(sizeof *t);\nuv_timer_init(uv_default_loop(), t);\nuv_timer_start(t, on{size}, 5, 0);
return uv_run(uv_default_loop(), UV_RUN_DEFAULT);\n}}\n",
        (0..size).map(stage).collect::<String>()
    )
}

fn ring(size: usize) -> String {
    let rule = |from: usize| {
        let to = (from + 1) % (size + 1);
        format!("p{from} >= 1 -> p{from}' = p{from} - 1, p{to}' = p{to} + 1;\n")
    };
    let (places, rules) = (parts(size + 1, &["p#"]), (0..=size).map(rule).collect::<String>());
    format!("vars\n{places}rules\n{rules}init\n{}p{size} = 1\ntarget\np0 >= 2\n", parts(size, &["p# = 0,"]))
}

fn walk(size: usize) -> String {
    let body = format!(
        "def walk(): Unit = {{ var at = 0; for (_ <- 1 to {size}) {{ at += (if (flip(0.4)) 1 else -1); assert(at < 5) }} }}\n"
    );
    format!("import quod.lang._\n{}", object("random", &body))
}

fn checksum(size: usize) -> String {
    format!(
        "#include <assert.h>\n#include \"quod.h\"
void frame(void) {{ uint8_t bytes[{size}], sum = 0; quod_bytes(bytes, {size});
for (int i = 0; i < {size}; i++) sum += bytes[i];\nassert(sum != 7); }}\n"
    )
}

fn coins(size: usize) -> String {
    format!("1 7\n{size}000000 -1 -3 -7 -20 -45 -110\nlinearity 1 1\nnonnegative 6 1 2 3 4 5 6\n")
}

fn work(size: usize) -> String {
    format!(
        "pub fn work() -> u32 {{ (0..{size}000u32).fold(1, |hash: u32, x| hash.wrapping_mul(31) ^ x) }}\n"
    )
}
