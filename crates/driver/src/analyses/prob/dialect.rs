//! The few statements of C and of Rust that write an argument's bytes. Numbers are signed and have 64 bits, and
//! addresses are those of bytes.

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    C,
    Rust,
}

const C_PRELUDE: &str = r#"extern long long quod_draw(long long, long long) __asm__("quod_uniform_int");
extern double quod_real(double, double) __asm__("quod_uniform");
extern int quod_odds(long long) __asm__("quod_chance");
extern void quod_leave(int) __asm__("exit");
"#;

/// The function that formats what Rust prints, and drops the text.
pub const PRINTER: &str = "quod_print";

const RUST_DRAWS: &str = r#"unsafe extern "C" {
    #[link_name = "quod_uniform_int"] fn quod_draw(low: i64, high: i64) -> i64;
    #[link_name = "quod_uniform"] fn quod_real(low: f64, high: f64) -> f64;
    #[link_name = "quod_chance"] fn quod_odds(which: i64) -> i32;
}
fn quod_print(text: quod_std::fmt::Arguments<'_>) {
    struct Sink;
    impl quod_std::fmt::Write for Sink {
        fn write_str(&mut self, text: &str) -> quod_std::fmt::Result {
            if let [.., last] = *text.as_bytes() { quod_std::hint::black_box(last); }
            quod_std::result::Result::Ok(())
        }
    }
    if quod_std::fmt::write(&mut Sink, text).is_err() { quod_std::panic!("a formatter returned an error") }
}
let _quod_print: fn(quod_std::fmt::Arguments<'_>) = quod_print;
"#;

const RUST_SCRIPTED_DRAWS: &str = r#"let quod_next = || quod_script.borrow_mut().next().unwrap();
let quod_draw = |_: i64, _: i64| quod_next().parse::<i64>().unwrap();
let quod_real = |_: f64, _: f64| quod_next().parse::<f64>().unwrap();
let quod_odds = |_: i64| quod_next().parse::<i32>().unwrap();
"#;

const RUST_PRELUDE: &str = r#"extern crate std as quod_std;
#[repr(C, packed)]
struct QuodUnaligned<T>(T);
unsafe fn quod_make<T>(fill: impl FnOnce(*mut u8)) -> T {
    let mut value = quod_std::mem::MaybeUninit::<T>::uninit();
    fill(value.as_mut_ptr().cast());
    value.assume_init()
}
unsafe fn quod_block(size: i64, alignment: usize) -> *mut u8 {
    if size == 0 {
        return alignment as *mut u8;
    }
    quod_std::alloc::alloc(quod_std::alloc::Layout::from_size_align_unchecked(size as usize, alignment))
}
"#;

impl Dialect {
    fn either(self, c: String, rust: String) -> String {
        if self == Dialect::C { c } else { rust }
    }

    pub fn number(self, number: i64) -> String {
        self.either(format!("(long long){}ull", number as u64), format!("({number}i64)"))
    }

    /// An integer from `low` to `high`, or one with its low 64 bits.
    pub fn draw(self, low: i128, high: i128) -> String {
        let shift = if high > i64::MAX.into() { 1 << 63 } else { 0 };
        let drawn = format!(
            "quod_draw({}, {})",
            self.number((low - shift) as i64),
            self.number((high - shift) as i64)
        );
        match shift {
            0 => drawn,
            _ => self.either(
                format!("(long long)({drawn} + (1ull << 63))"),
                format!("{drawn}.wrapping_add(i64::MIN)"),
            ),
        }
    }

    pub fn declare(self, name: &str, value: &str) -> String {
        self.either(format!("long long {name} = {value};\n"), format!("let mut {name}: i64 = {value};\n"))
    }

    pub fn allocate(self, name: &str, size: &str, alignment: u64) -> String {
        self.either(
            format!("char *{name} = (char *)__builtin_malloc({size});\n"),
            format!("let {name} = quod_block({size}, {alignment});\n"),
        )
    }

    pub fn at(self, address: &str, offset: &str) -> String {
        match offset {
            "0" => address.into(),
            _ => self.either(
                format!("({address} + {offset})"),
                format!("{address}.wrapping_add(({offset}) as usize)"),
            ),
        }
    }

    /// `types` are those of the value in memory, in C and in Rust.
    fn put(self, address: &str, types: [&str; 2], value: &str) -> String {
        self.either(
            format!("{{ {0} quod_part = ({0})({value}); __builtin_memcpy({address}, &quod_part, sizeof quod_part); }}\n", types[0]),
            format!("(*({address} as *mut QuodUnaligned<{0}>)).0 = ({value}) as {0};\n", types[1]),
        )
    }

    pub fn put_integer(self, address: &str, size: u64, value: &str) -> String {
        let c = if size == 16 { "__int128".into() } else { format!("__INT{}_TYPE__", 8 * size) };
        self.put(address, [&c, &format!("i{}", 8 * size)], value)
    }

    pub fn put_constant(self, address: &str, size: u64, value: i128) -> String {
        if size > 8 {
            return self.put_constant(address, 8, value)
                + &self.put_constant(&self.at(address, "8"), 8, value >> 64);
        }
        self.put_integer(address, size, &self.number(value as i64))
    }

    pub fn put_float(self, address: &str, size: u64, value: &str) -> String {
        self.put(address, if size == 4 { ["float", "f32"] } else { ["double", "f64"] }, value)
    }

    pub fn put_pointer(self, address: &str, value: &str) -> String {
        self.put(address, ["char *", "*mut u8"], value)
    }

    pub fn repeat(self, index: &str, count: &str, body: &str) -> String {
        format!("{}while ({index} < {count}) {{\n{body}{index} += 1;\n}}\n", self.declare(index, "0"))
    }

    /// Such a call for a test, whose draws are given: those for the arguments, and then the function's own. Also
    /// gives the draws that are left to the test.
    pub fn scripted(self, call: &str, (for_arguments, own): (&[String], &[String])) -> (String, Vec<String>) {
        if self == Dialect::C {
            return (call.into(), [for_arguments, own].concat());
        }
        let script = format!(
            "let quod_script = quod_std::cell::RefCell::new(\"{}\".split(' '));\n",
            for_arguments.join(" ")
        );
        (call.replacen(RUST_DRAWS, &(script + RUST_SCRIPTED_DRAWS), 1), own.to_vec())
    }

    /// An expression that makes the `arguments` by some statements, and calls a function on them. With `exits`, its
    /// result is the exit status.
    pub fn call(self, function: &str, statements: &str, arguments: &[String], exits: bool) -> String {
        let (arguments, user) = (arguments.join(", "), if exits { "quod_leave" } else { "(void)" });
        // The first name in it tells in which file it is compiled. In parentheses, the function is no macro.
        self.either(
            format!("/* {function} */ ({{\n{C_PRELUDE}{statements}{user}(({function})({arguments})); 0; }})"),
            format!("{{\n{RUST_PRELUDE}{RUST_DRAWS}unsafe {{\n{statements}quod_std::mem::forget({function}({arguments}))\n}} }}"),
        )
    }
}
