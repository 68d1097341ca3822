//! Typed cells against an array of bytes, and the lives and bounds of objects.

use quod_cfg::machine::{Memory, Stop};
use quod_cfg::{FailureKind, FloatType, IntType, Type, Value};

use crate::{machine, run};

#[test]
fn cells_hold_what_plain_bytes_would() {
    const SIZE: usize = 24;
    for seed in 0..200 {
        let (mut rng, is_big) = (fastrand::Rng::with_seed(seed), seed % 2 == 1);
        let machine = machine(if is_big { "target big-endian" } else { "" });
        let (mut memory, mut bytes) = (Memory::default(), [None::<u8>; SIZE]);
        let block = memory.allocate(SIZE as u64).unwrap();
        for _ in 0..60 {
            let size = rng.choice([1, 2, 3, 4, 8]).unwrap();
            let [at, other] = [(); 2].map(|()| rng.usize(..=SIZE - size));
            let [here, there] = [at, other].map(|offset| block.plus(offset as i64));
            let int = IntType::Bits(8 * size as u32);
            let ty = if size == 8 && rng.bool() { Type::Float(FloatType::F64) } else { Type::Int(int) };
            let value = |bytes: &[Option<u8>]| {
                let mut bytes = bytes.iter().copied().collect::<Option<Vec<_>>>()?;
                (!is_big).then(|| bytes.reverse());
                let bits = bytes.iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                Some(if ty == Type::Int(int) {
                    Value::Int(int.wrap(bits.into()))
                } else {
                    Value::float(f64::from_bits(bits))
                })
            };
            match rng.u8(..5) {
                0 => {
                    let byte = rng.bool().then(|| rng.u8(..));
                    bytes[at..at + size].fill(byte);
                    memory.fill(&machine, here, byte, size as u64).unwrap();
                }
                1 => {
                    bytes.copy_within(other..other + size, at);
                    memory.copy(&machine, here, there, size as u64).unwrap();
                }
                2 => {
                    bytes.copy_within(other..other + size, at);
                    let loaded = memory.load(&machine, there, ty).unwrap();
                    memory.store(&machine, here, ty, &loaded).unwrap();
                }
                3 => {
                    bytes[at..at + size].fill_with(|| Some(rng.u8(..)));
                    memory.store(&machine, here, ty, &value(&bytes[at..at + size]).unwrap()).unwrap();
                }
                _ => {
                    let loaded = Some(memory.load(&machine, here, ty).unwrap());
                    let defined = loaded.filter(|value| !matches!(value, Value::Undefined(_)));
                    assert_eq!(defined, value(&bytes[at..at + size]), "seed {seed}");
                }
            }
        }
    }
}

fn outcome(code: &str) -> Stop {
    let text = format!(
        "static &word size=4 constant bytes=07
         static &table size=16 8=&word
         static &elsewhere external
         function @leak () -> ptr
           slots %p: ptr
         b0:
           %p = local i64 4
           store %p, i32 1
           return %p
         function @main () -> i32
           slots %p: ptr, %q: ptr, %r: i32, %address: i64
         b0:
           %p = local i64 8
           %r = copy i32 0
           {}
           return %r",
        code.replace('|', "\n")
    );
    run(&machine(&text), vec![])
}

#[test]
fn a_pointer_keeps_its_object_through_memory_and_through_its_address() {
    for code in [
        "%q = load offset=8 ptr &table | %r = load %q",
        "%address = load offset=8 ptr &table | %q = reinterpret %address | %r = load %q",
        "store offset=4 %p, i32 7 | %q = offset stride=4 %p, i8 9 | %q = offset stride=4 %q, i8 -8 | %r = load %q",
    ] {
        assert!(matches!(outcome(code), Stop::Returned(value, _) if value == Value::int(7)), "{code}");
    }
}

#[test]
fn a_bad_access_fails() {
    for code in [
        "%r = load offset=5 %p",
        "%r = load ptr null",
        "%q = call @leak | %r = load %q",
        "lifetime %p | store %p, %r",
        "store ptr &word, %r",
        "%q = offset stride=1 fail %p, i64 9",
        "%q = offset stride=1 %p, i64 2 | store align=4 %q, %r",
        "%q = offset stride=1 %p, i64 2 | copy-bytes %q, %p, i64 3",
        "%r = apply %p",
    ] {
        assert!(
            matches!(outcome(code), Stop::Failed(failure) if failure.kind == FailureKind::BadAccess),
            "{code}"
        );
    }
    assert!(matches!(outcome("%r = load ptr &elsewhere"), Stop::Stuck(_)));
}
