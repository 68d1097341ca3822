//! What the reader takes, and what it refuses.

use quod_llvm::{Operation, Problem, Type, verify};

use crate::read;

const VARIED: &str = r#"
; ModuleID = 'a {'
%list = type { i32, %list* }
$shared = comdat any
@text = private constant [3 x i8] c"a\22}"
@"odd name" = internal global %list
   { i32 1, %list* @"odd name" }, align 8, !dbg !0
@other = alias i32, i32* getelementptr inbounds (%list, %list* @"odd name", i64 0, i32 0)
declare !dbg !0 extern_weak void @may_throw(i8* nocapture, ...)
define linkonce_odr i32 @shared(i32 noundef %0) #0 comdat personality i32 (...)* null {
  br label %loop
loop: ; the operand `%next` comes later }
  %i = phi i32 [ %0, %1 ], [ %next, %"go on" ]
  invoke void (i8*, ...) @may_throw(i8* null, double 1.0e+00) to label %"go on" unwind label %pad
"go on":
  %next = add nsw i32 %i, -1, !dbg !0
  switch i32 %next, label %loop [ i32 0, label %done ]
pad:
  %caught = landingpad { i8*, i32 } cleanup
  resume { i8*, i32 } %caught
done:
  ret i32 %next
}
define <vscale x 2 x i8> @scalable() { unreachable }
attributes #0 = { uwtable "key"="value" }
!0 = distinct !{!0, !"text", i64 1, null}
"#;

#[test]
fn a_module_may_have_cycles_typed_pointers_and_items_that_are_not_supported() {
    for text in [VARIED.to_owned(), format!("\u{feff}{}", VARIED.replace('\n', "\r\n"))] {
        let module = read(&text).unwrap();
        let problems: Vec<_> = module.problems().iter().map(|problem| module.describe(problem)).collect();
        assert_eq!(problems, ["a scalable vector is not supported (test.ll:24)"]);
        let function = module.find("shared").unwrap();
        let (header, body) = (module.header(function).unwrap(), module.body(function).unwrap());
        assert_eq!(
            (header.attributes.string("key"), header.attributes.has("uwtable")),
            (Some("value"), true)
        );
        let labels = |blocks: &[_]| {
            blocks.iter().map(|&block: &quod_llvm::BlockId| &*body.blocks[block].label).collect::<Vec<_>>()
        };
        assert_eq!(labels(&body.reverse_postorder()), ["1", "loop", "pad", "go on", "done"]);
        let Operation::Phi(edges) = &body.instructions[1].operation else { panic!("{body:?}") };
        assert_eq!(labels(edges), ["1", "go on"]);
        let list = &module.variable(module.find("odd name").unwrap()).unwrap().ty;
        assert_eq!((list.member(1), module.layout.stride(list)), (Some(&Type::POINTER), 16));
    }
}

#[test]
fn a_string_names_no_node() {
    assert!(read("!named = !{}").is_ok() && read("!\"named\" = !{}").is_err());
}

#[test]
fn bad_code_is_an_error_at_its_line() {
    let cases = [
        ("%x = add i8 %y, 1", "not defined"),
        ("%x = add i16 %a, 1", "`i8` elsewhere"),
        ("%a = add i8 1, 1", "defined twice"),
        ("%x = fadd i8 %a, 1", "does not take operands"),
        ("%x = zext i8 %a to i4", "cannot convert"),
        ("%x = and nsw i8 %a, 1", "the flag `nsw`"),
        ("%x = phi i8 [ 1, %0 ]", "one operand for each edge"),
        ("%x = getelementptr {i8}, ptr null, i32 0, i32 1", "no such member"),
        ("%x = load %missing, ptr null", "`%missing` is not defined"),
        ("%x = load %endless, ptr null", "nested more than"),
        ("%x = fadd float 0.1, 1.0", "a value of type `float`"),
        ("call void (i8) @f(i16 1)", "do not fit"),
        ("%x = store i8 1, ptr null", "no value to name"),
        ("%x = frobnicate i8 1", "expected an instruction"),
    ];
    for (line, message) in cases {
        let module =
            read(&format!("define void @f(i8 %a) {{\n{line} ret void }} %endless = type {{ %endless }}"))
                .unwrap();
        let problem = module.body(module.find("f").unwrap()).unwrap_err();
        let shown = module.describe(&problem);
        assert!(
            matches!(problem, Problem::Invalid(_)) && shown.contains(message) && shown.ends_with(":2)"),
            "{line}: {shown}"
        );
    }
}

#[test]
fn the_verifier_finds_what_typing_does_not() {
    let diamond = "br i1 %c, label %l, label %r l: %x = add i8 1, 1 br label %j r: br label %j j:";
    let cases = [
        (format!("{diamond} %y = phi i8 [ %x, %l ], [ 0, %r ]"), ""),
        (format!("{diamond} %y = phi i8 [ 0, %l ], [ %x, %r ]"), "on every path"),
        (format!("{diamond} %y = add i8 %x, 1"), "on every path"),
        (format!("{diamond} br i1 %c, label %r, label %e e: %y = add i8 %x, 1"), "on every path"),
        ("br label %h h: %i = phi i8 [ 0, %0 ], [ %n, %h ] %n = add i8 %i, 1 br label %h dead:".into(), ""),
        ("%x = add i8 %x, 1".into(), "on every path"),
        ("ret void dead: %x = add i8 %x, 1".into(), ""),
        ("br i1 %c, label %j, label %j j: %y = phi i8 [ 0, %0 ], [ 1, %0 ]".into(), "two values"),
        ("%x = call i8 @llvm.ctpop(i8 1) %y = call i16 @llvm.ctpop(i16 1)".into(), ""),
        ("%x = call i8 @llvm.ctpop(i16 1)".into(), "does not have this type"),
        ("%x = call i8 @llvm.abs(i8 1, i1 %c)".into(), "must be a literal"),
        ("call void @f(i1 nonnull %c)".into(), "does not apply to this type"),
        ("call void @f(i1 zeroext signext %c)".into(), "exclude each other"),
        ("%x = load i8, ptr null, !range !{i8 0, i8 2, i8 4, i8 6}".into(), ""),
        ("%x = load i8, ptr null, !range !{i8 0, i8 2, i8 2, i8 6}".into(), "apart"),
        ("%x = select i1 %c, i8 0, i8 1, !prof !{!\"branch_weights\", i32 1}".into(), "do not fit"),
    ];
    for (code, message) in cases {
        let module = read(&format!("define void @f(i1 %c) {{ {code} ret void }}")).unwrap();
        let function = module.find("f").unwrap();
        assert!(module.body(function).is_ok() && verify::items(&module).is_ok(), "{code}");
        let shown = verify::function(&module, function).err().map(|problem| module.describe(&problem));
        assert!(
            shown.as_ref().map_or(message.is_empty(), |it| !message.is_empty() && it.contains(message)),
            "{code}: {shown:?}"
        );
    }
}

#[test]
fn no_damage_to_the_text_makes_the_reader_panic() {
    let (mut rng, mut taken) = (fastrand::Rng::with_seed(1), 0);
    let tokens: Vec<&str> = VARIED.split_inclusive([' ', '\n', '(', ',', '"']).collect();
    for _ in 0..20_000 {
        let mut damaged = tokens.clone();
        let (at, stray) =
            (rng.usize(..tokens.len()), rng.choice(["é", "\"", "<", "[", "/*", "!", "%", ""]).unwrap());
        damaged[at] = if rng.bool() { rng.choice(&tokens).unwrap() } else { stray };
        damaged.truncate(if rng.u8(..8) == 0 { at + 1 } else { tokens.len() });
        taken += read(&damaged.concat()).map_or(0, |module| u32::from(module.problems().len() == 1));
    }
    assert!((1000..19_000).contains(&taken), "{taken}");
}
