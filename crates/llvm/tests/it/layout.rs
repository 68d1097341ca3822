//! Sizes, alignments and offsets of generated types, against those that `opt` folds.

use std::fmt::Write;
use std::process::Command;

use fastrand::Rng;
use quod_llvm::{Type, Value};

const LAYOUTS: [&str; 7] = [
    "",
    "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128",
    "e-m:e-p:32:32-p270:32:32-i128:128-f64:32:64-f80:32-n8:16:32-S128",
    "E-m:e-i1:8:16-i8:8:16-i64:64-f128:64-v128:64-a:8:16-n32:64",
    "e-m:e-p:32:32-Fi8-i64:64-v128:64:128-a:0:32-n32-S64",
    "e-p:16:8-i16:8-i32:8-i64:8-f32:8-f64:8-n8-a:8",
    "e-p:64:64:64:32-p270:128:128-i24:64-i96:32-v96:32-f16:32-a:64",
];

fn generated(rng: &mut Rng, depth: u32) -> String {
    const SCALARS: &str = "i1,i7,i8,i16,i24,i32,i33,i64,i96,i128,i200,half,bfloat,float,double,x86_fp80,fp128,ptr,ptr addrspace(270)";
    let fields =
        |rng: &mut Rng| (0..rng.u8(..5)).map(|_| generated(rng, depth - 1)).collect::<Vec<_>>().join(", ");
    match if depth == 0 { 0 } else { rng.u8(..6) } {
        0 => rng.choice(SCALARS.split(',').collect::<Vec<_>>()).unwrap().into(),
        1 => format!("<{} x {}>", rng.u8(1..10), generated(rng, 0)),
        2 => format!("[{} x {}]", rng.u8(..4), generated(rng, depth - 1)),
        3 => format!("<{{ {} }}>", fields(rng)),
        _ => format!("{{ {} }}", fields(rng)),
    }
}

#[test]
fn opt_lays_types_out_as_we_do() {
    if !quod_testing::has_tool("opt-22", "--version") {
        return;
    }
    let mut rng = Rng::with_seed(1);
    for layout in LAYOUTS {
        // The stride of the type, and its offset after one byte.
        let mut text = format!("target datalayout = \"{layout}\"\n");
        for index in 0..300 {
            let ty = generated(&mut rng, 3);
            writeln!(text, "@type{index} = external global {{ i8, {ty} }}").unwrap();
            for (name, step) in [
                ("stride", format!("{ty}, ptr null, i32 1")),
                ("offset", format!("{{ i8, {ty} }}, ptr null, i32 0, i32 1")),
            ] {
                let body = format!("%p = getelementptr {step}\n%n = ptrtoint ptr %p to i16\nret i16 %n");
                writeln!(text, "define i16 @{name}{index}() {{\n{body}\n}}").unwrap();
            }
        }
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, &text).unwrap();
        let output =
            Command::new("opt-22").args(["-S", "-passes=instsimplify"]).arg(file.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let module = crate::read(&String::from_utf8(output.stdout).unwrap()).unwrap();
        for index in 0..300 {
            let folded = ["stride", "offset"].map(|name| {
                let body = module.body(module.find(&format!("{name}{index}")).unwrap()).unwrap();
                let Value::Bits(bits) = body.instructions[0].operands[0].value else { panic!("{body:?}") };
                bits
            });
            let variable = module.variable(module.find(&format!("type{index}")).unwrap()).unwrap();
            let Type::Struct(pair) = &variable.ty else { panic!("{}", variable.ty) };
            let (ty, offset) = &pair.fields[1];
            assert_eq!([module.layout.stride(ty), *offset], folded, "{ty} under `{layout}`");
        }
    }
}
