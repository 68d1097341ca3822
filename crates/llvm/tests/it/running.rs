//! The interpreter on IR that no compiler of C or Rust would write.

use quod_llvm::interpret::{Machine, Stop, Value};
use quod_llvm::{Program, Role, Unit};
use quod_report::{Cancel, Deadline, Expired};

const DECLARATIONS: &str = "
@constant = constant i64 7
declare ptr @malloc(i64)
declare void @free(ptr)
declare void @missing()
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
declare void @llvm.lifetime.end.p0(ptr)
define ptr @local() { %p = alloca i8\n ret ptr %p }
";

fn link(texts: &[&str], role: Role) -> Program {
    Program::link(texts.iter().map(|text| Unit { module: crate::read(text).unwrap(), role }).collect())
        .unwrap()
}

fn outcome(program: &Program, cancel: Cancel) -> Result<Value, Stop> {
    let main = program.symbols().find(|&symbol| &*program.global(symbol).name == "main").unwrap();
    let mut machine =
        Machine::new(program, Deadline::new(std::time::Duration::MAX, cancel), 1 << 30).unwrap();
    machine.run(main, &[]).map_err(|stop| *stop)
}

/// `body` has `;` between its instructions, and an object of 16 bytes at `%p`.
fn run(head: &str, body: &str, role: Role) -> Result<Value, Stop> {
    let text = format!(
        "{head}{DECLARATIONS}define noundef i64 @main() {{ %p = alloca [16 x i8], align 8\n{}\n}}",
        body.replace(';', "\n")
    );
    outcome(&link(&[&text], role), Cancel::default())
}

#[test]
fn defined_code_gives_its_value() {
    let cases = [
        // Only the bits that were stored are used.
        ("store i8 5, ptr %p; %w = load i64, ptr %p; %x = and i64 %w, 15; ret i64 %x", 5),
        (
            "%bad = add nsw i8 127, 1; %x = select i1 false, i8 %bad, i8 3; %y = zext i8 %x to i64; ret i64 %y",
            3,
        ),
        (
            "%q = getelementptr i8, ptr %p, i64 99; %r = getelementptr i8, ptr %q, i64 -99; store i64 4, ptr %r; %x = load i64, ptr %p; ret i64 %x",
            4,
        ),
        // A pointer that went through an integer, and through memory that is not aligned.
        (
            "%n = ptrtoint ptr @constant to i64; %q = inttoptr i64 %n to ptr; %x = load i64, ptr %q; ret i64 %x",
            7,
        ),
        (
            "%o = getelementptr i8, ptr %p, i64 3; store ptr @constant, ptr %o, align 1; %q = load ptr, ptr %o, align 1; %x = load i64, ptr %q; ret i64 %x",
            7,
        ),
        (
            "store <4 x i1> <i1 1, i1 0, i1 1, i1 1>, ptr %p; %n = load i4, ptr %p; %x = zext i4 %n to i64; ret i64 %x",
            13,
        ),
        (
            "store i64 6, ptr %p; %old = atomicrmw nand ptr %p, i64 3 seq_cst; %r = cmpxchg ptr %p, i64 -3, i64 9 acquire monotonic; %x = load i64, ptr %p; ret i64 %x",
            9,
        ),
        // The two `phi`s swap their values.
        (
            "br label %l; l: %a = phi i64 [1, %0], [%b, %l]; %b = phi i64 [2, %0], [%a, %l]; %c = icmp eq i64 %a, 1; br i1 %c, label %l, label %e; e: ret i64 %b",
            1,
        ),
        ("indirectbr ptr blockaddress(@main, %b), [label %a, label %b]; a: ret i64 1; b: ret i64 2", 2),
    ];
    for (body, value) in cases {
        assert_eq!(run("", body, Role::Ir), Ok(Value::Bits(value)), "{body}");
    }
    let first_byte = "store i16 258, ptr %p; %n = load i8, ptr %p; %x = zext i8 %n to i64; ret i64 %x";
    assert_eq!(
        ["", "target datalayout = \"E-p:32:32\""].map(|head| run(head, first_byte, Role::Ir)),
        [2, 1].map(|byte| Ok(Value::Bits(byte)))
    );
}

#[test]
fn undefined_behaviour_stops_the_run() {
    let cases = [
        (
            "%q = getelementptr i8, ptr %p, i64 9; load i64, ptr %q, align 1",
            "8 bytes at offset 9 of `p` (16 bytes)",
        ),
        ("%q = getelementptr i8, ptr %p, i64 1; load i32, ptr %q", "not a multiple of 4"),
        ("%q = getelementptr inbounds i8, ptr %p, i64 17; load i8, ptr %q", "through poison"),
        ("store i8 0, ptr null", "null pointer"),
        ("store i64 0, ptr @constant", "which is constant"),
        ("%q = call ptr @local(); %r = call ptr @local(); load i8, ptr %q", "a call that has returned"),
        ("call void @llvm.lifetime.end.p0(ptr %p); store i8 0, ptr %p", "out of scope"),
        (
            "%q = call ptr @malloc(i64 1); call void @free(ptr %q); %r = call ptr @malloc(i64 1); call void @free(ptr %q)",
            "was freed",
        ),
        ("call void @free(ptr %p)", "not on the heap"),
        // The address is that of the other object, and the provenance is not.
        (
            "%a = ptrtoint ptr %p to i64; %b = ptrtoint ptr @constant to i64; %d = sub i64 %b, %a; %q = getelementptr i8, ptr %p, i64 %d; load i8, ptr %q",
            "of `p`",
        ),
        ("%a = ptrtoaddr ptr %p to i64; %q = inttoptr i64 %a to ptr; load i8, ptr %q", "to no object"),
        (
            "%q = getelementptr i8, ptr %p, i64 1; call void @llvm.memcpy.p0.p0.i64(ptr %q, ptr %p, i64 2, i1 0)",
            "overlap",
        ),
        (
            "store i8 1, ptr %p; %x = load i16, ptr %p; %c = icmp eq i16 %x, 1; br i1 %c, label %a, label %a; a:",
            "uninitialised",
        ),
        ("store i8 poison, ptr %p; %x = load i8, ptr %p; udiv i8 1, %x", "division by poison"),
        ("sdiv <2 x i8> <i8 1, i8 -128>, <i8 1, i8 -1>", "overflow in a division"),
        ("%x = shl i64 1, 64; ret i64 %x; a:", "a return of poison"),
        ("call i8 @local(i8 1)", "another type"),
        ("call void %p()", "to no function"),
    ];
    for (body, what) in cases {
        let stop = run("", &format!("{body}; ret i64 0"), Role::Ir);
        assert!(matches!(&stop, Err(Stop::Undefined(found)) if found.contains(what)), "{body}: {stop:?}");
    }
}

#[test]
fn poison_that_is_never_used_is_a_fault_only_of_source_code() {
    let body = "%unused = add nsw i8 127, 1; ret i64 0";
    assert_eq!(run("", body, Role::Ir), Ok(Value::Bits(0)));
    assert_eq!(run("", body, Role::Source), Err(Stop::Undefined("a signed integer overflow".into())));
}

#[test]
fn what_is_not_modelled_is_named() {
    for (body, what) in [
        ("call void @missing()", "`missing`"),
        ("call void asm \"nop\", \"\"()", "assembly"),
        ("alloca i64, i64 -1", "--memory"),
    ] {
        let stop = run("", &format!("{body}; ret i64 0"), Role::Ir);
        assert!(matches!(&stop, Err(Stop::Unknown(found)) if found.contains(what)), "{body}: {stop:?}");
    }
}

#[test]
fn a_strong_definition_wins_and_two_are_ambiguous() {
    let caller = "declare i64 @f()\ndefine i64 @main() { %x = call i64 @f()\n ret i64 %x }";
    let [own, weak, strong] = [("internal", 1), ("weak", 2), ("", 3)]
        .map(|(linkage, n)| format!("define {linkage} i64 @f() {{ ret i64 {n} }}"));
    let with = |others: &[&str]| outcome(&link(&[&[caller], others].concat(), Role::Ir), Cancel::default());
    assert_eq!(
        (with(&[&own, &weak]), with(&[&weak, &strong, &weak])),
        (Ok(Value::Bits(2)), Ok(Value::Bits(3)))
    );
    assert!(matches!(with(&[&strong, &strong]), Err(Stop::Unknown(why)) if why.contains("defined both")));
}

#[test]
fn an_endless_loop_looks_at_its_deadline() {
    let cancel = Cancel::default();
    cancel.cancel();
    let program = link(&["define void @main() { br label %l\n l: br label %l }"], Role::Ir);
    assert_eq!(outcome(&program, cancel), Err(Stop::Expired(Expired::Time)));
}
