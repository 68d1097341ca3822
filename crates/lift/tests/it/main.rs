//! The shape of what is lifted. `crates/quod/tests/judges/native` judges its meaning.

use quod_llvm::{Module, Program, Role, Unit};
use quod_report::{Run, Sources};

/// The text of `@f` and of all that it names, without the declarations of slots.
fn lifted(role: Role, ir: &str) -> String {
    let mut sources = Sources::default();
    let file = sources.add("test.ll", ir);
    let program = Program::link(vec![Unit { module: Module::read(&sources, file).unwrap(), role }]).unwrap();
    let lifted = quod_lift::lift(&program, program.find("f"), &Run::default().deadline()).unwrap();
    let text = lifted.program.to_string();
    text.lines()
        .filter(|line| !line.starts_with("  slots"))
        .map(|line| format!("{}\n", line.trim()))
        .collect()
}

fn assert_has(text: &str, lines: &str) {
    assert!(text.contains(&lines.replace(" | ", "\n")), "{text}");
}

#[test]
fn a_structure_that_does_not_escape_lives_in_slots() {
    let text = lifted(
        Role::Source,
        "define i32 @f(i32 %n) {
           %pair = alloca { i32, i32 }
           %second = getelementptr inbounds { i32, i32 }, ptr %pair, i32 0, i32 1
           store i32 %n, ptr %second
           store i32 1, ptr %pair
           %both = load { i32, i32 }, ptr %pair
           %r = extractvalue { i32, i32 } %both, 1
           ret i32 %r
         }",
    );
    assert!(!text.contains("local") && !text.contains("load") && !text.contains("store"), "{text}");
    assert_has(&text, "%pair.4 = copy %n");
}

#[test]
fn a_variable_stays_in_memory_if_a_slot_would_change_its_meaning() {
    for user in [
        "call void @g(ptr %x)",
        "store ptr %x, ptr %out",
        "store i8 0, ptr %x",
        "store float 0.0, ptr %x",
        "store volatile i32 0, ptr %x",
        "%far = getelementptr i8, ptr %x, i64 4\n store i32 0, ptr %far",
        "%any = getelementptr i8, ptr %x, i64 %n\n store i32 0, ptr %any",
        "%same = icmp eq ptr %x, %out",
    ] {
        let ir = format!(
            "declare void @g(ptr)
             define i32 @f(ptr %out, i64 %n) {{
               %x = alloca i32
               store i32 1, ptr %x
               {user}
               %r = load i32, ptr %x
               ret i32 %r
             }}"
        );
        assert_has(&lifted(Role::Source, &ir), "%x = local i64 4");
    }
}

#[test]
fn phis_that_swap_read_before_they_write_and_a_jump_back_is_a_step() {
    let text = lifted(
        Role::Ir,
        "define i8 @f(i1 %more) {
         entry:
           br label %loop
         loop:
           %a = phi i8 [0, %entry], [%b, %loop]
           %b = phi i8 [1, %entry], [%a, %loop]
           br i1 %more, label %loop, label %done
         done:
           ret i8 %a
         }",
    );
    assert_has(&text, "%t3 = copy %a | %a = copy %b | %b = copy %t3 | steps i64 1 | jump");
}

#[test]
fn an_overflow_fails_in_source_and_is_poison_in_other_ir() {
    let ir = "define i8 @f(i8 range(i8 0, 10) %a) {\n %r = add nsw i8 %a, -1\n ret i8 %r\n}";
    assert_has(&lifted(Role::Source, ir), "%r = add fail %a, i8 -1");
    assert_has(&lifted(Role::Ir, ir), "%r = add poison %a, i8 -1");
    assert_has(&lifted(Role::Ir, ir), "(%a: i8 0..9)");
}

#[test]
fn what_is_not_modelled_is_named_and_spoils_only_its_own_path() {
    for (code, named) in [
        ("call void asm \"nop\", \"\"()", "unsupported ; inline assembly"),
        ("call i32 @setjmp(ptr null)", "since it can return twice"),
        ("call void @takes(i64 1)", "as a function of another type"),
        ("call void @takes(i8 1) [ \"deopt\"() ]", "the operand bundle `deopt`"),
        ("%far = load ptr addrspace(1), ptr null", "`ptr addrspace(1)` is not supported"),
        ("%wide = fpext double 1.0 to fp128", "%wide = opaque"),
        ("call i64 @llvm.readcyclecounter()", "function @llvm.readcyclecounter () -> i64 external"),
    ] {
        let ir = format!(
            "declare i32 @setjmp(ptr) returns_twice
             declare void @takes(i8)
             declare i64 @llvm.readcyclecounter()
             define i8 @f(i1 %odd) {{
               br i1 %odd, label %yes, label %no
             yes:
               {code}
               ret i8 1
             no:
               ret i8 2
             }}"
        );
        let text = lifted(Role::Ir, &ir);
        assert_has(&text, named);
        assert_has(&text, "return i8 2");
    }
}

#[test]
fn globals_bring_their_contents_and_accesses_their_alias_classes() {
    let text = lifted(
        Role::Source,
        "@pair = global { i16, ptr } { i16 258, ptr getelementptr (i8, ptr @name, i64 1) }
         @name = constant [3 x i8] c\"ab\\00\"
         define i16 @f() {
           %r = load i16, ptr @pair, align 2, !tbaa !0
           ret i16 %r
         }
         !0 = !{!1, !1, i64 0}
         !1 = !{!\"short\", !2, i64 0}
         !2 = !{!\"omnipotent char\", !3, i64 0}
         !3 = !{!\"Simple C/C++ TBAA\"}",
    );
    assert_has(
        &text,
        "static &pair size=16 bytes=0201 8=&name+1 | static &name size=3 constant bytes=616200",
    );
    assert_has(&text, "%r = load align=2 class=!short ptr &pair");
}
