//! `string.h`, `ctype.h` in the C locale, and sorting. Each byte that is handled costs a step.

use super::{Arguments, Native};
use crate::Type;
use crate::interpret::memory::{Allocator, Spot};
use crate::interpret::{Machine, Step, Value, undefined};

const NULL: Value = Value::Bits(0);

pub fn find(name: &str) -> Option<Native> {
    Some(match name {
        "memcpy" | "memmove" => |machine, call| {
            machine.copy(call.value(0)?, call.value(1)?, call.int(2)?, call.name == "memmove")?;
            if call.name == "memcpy" {
                machine.check_apart(call, (call.value(0)?, call.int(2)?), (call.value(1)?, call.int(2)?))?;
            }
            machine.charge_unless_constant(call, 2).and_then(|()| call.value(0).cloned())
        },
        "memset" => fill,
        "memcmp" | "bcmp" => compare_memory,
        "memchr" => |machine, call| {
            let (start, wanted, limit) = (call.value(0)?, call.int(1)? as u8, call.int(2)?);
            let at = machine.scan(start, limit, |byte| byte == wanted)?;
            Ok(if at < limit { start.offset(at) } else { NULL })
        },
        "memrchr" => |machine, call| {
            let wanted = call.int(1)? as u8;
            let found =
                machine.read_bytes(call.value(0)?, call.int(2)?)?.iter().rposition(|&byte| byte == wanted);
            machine.charge(call.int(2)? - found.unwrap_or(0) as u64)?;
            at_position(call, found)
        },
        "strlen" | "strnlen" => {
            |machine, call| machine.scan(call.value(0)?, limit(call, 1)?, |byte| byte == 0).map(Value::Bits)
        }
        "strcmp" | "strncmp" | "strcasecmp" | "strncasecmp" => compare_strings,
        "strcpy" | "stpcpy" | "strcat" | "strncat" => copy_string,
        "strncpy" => |machine, call| {
            let (target, size) = (call.value(0)?, call.int(2)?);
            let length = machine.scan(call.value(1)?, size, |byte| byte == 0)?;
            machine.copy(target, call.value(1)?, length, false)?;
            machine.check_apart(call, (target, size), (call.value(1)?, size.min(length + 1)))?;
            if length < size {
                let spot = machine.memory.locate(&target.offset(length), size - length, 1, true)?;
                machine.fill(spot, (size - length) as usize, 0, u8::MAX);
            }
            machine.charge(size - length).map(|()| target.clone())
        },
        "strdup" | "strndup" => |machine, call| {
            let bytes = [machine.string(call.value(0)?, limit(call, 1)?)?, vec![0]].concat();
            let block = machine.heap_block(bytes.len() as u64, 16, Allocator::Malloc)?;
            machine.write_bytes(&block, &bytes).map(|()| block)
        },
        "strchr" | "strchrnul" => |machine, call| {
            let (start, wanted) = (call.value(0)?, call.int(1)? as u8);
            let found = start.offset(machine.scan(start, u64::MAX, |byte| byte == wanted || byte == 0)?);
            Ok(if call.name == "strchrnul" || machine.byte(&found)? == wanted { found } else { NULL })
        },
        "strrchr" => |machine, call| {
            let (bytes, wanted) =
                ([machine.string(call.value(0)?, u64::MAX)?, vec![0]].concat(), call.int(1)? as u8);
            at_position(call, bytes.iter().rposition(|&byte| byte == wanted))
        },
        "strstr" => |machine, call| {
            let (text, wanted) =
                (machine.string(call.value(0)?, u64::MAX)?, machine.string(call.value(1)?, u64::MAX)?);
            machine.spend(text.len() as u64 * wanted.len() as u64 / 64)?;
            at_position(call, (0..=text.len()).find(|&at| text[at..].starts_with(&wanted)))
        },
        "strspn" | "strcspn" | "strpbrk" => |machine, call| {
            let (start, set) = (call.value(0)?, machine.string(call.value(1)?, u64::MAX)?);
            let at = machine
                .scan(start, u64::MAX, |byte| byte == 0 || set.contains(&byte) != (call.name == "strspn"))?;
            Ok(match call.name {
                "strpbrk" if machine.byte(&start.offset(at))? == 0 => NULL,
                "strpbrk" => start.offset(at),
                _ => Value::Bits(at),
            })
        },
        "strtok" => next_token,
        "tolower" | "toupper" => |machine, call| {
            check_character(machine, call)?;
            let changed = |byte: u8| {
                if call.name == "tolower" { byte.to_ascii_lowercase() } else { byte.to_ascii_uppercase() }
            };
            // glibc gives a negative `char` its unsigned value.
            let is_byte = |code| matches!(code as i32, -128..=-2 | 0..=255);
            call.int(0).map(|code| Value::Bits(if is_byte(code) { changed(code as u8).into() } else { code }))
        },
        _ if class(name).is_some() => |machine, call| {
            check_character(machine, call)?;
            let (mask, test) = class(call.name).expect("it was found by this name");
            Ok(Value::Bits(if u8::try_from(call.int(0)?).is_ok_and(|byte| test(&byte)) { mask } else { 0 }))
        },
        "qsort" => sort,
        "bsearch" => search,
        _ => return None,
    })
}

/// glibc's tables have the values of `char` and of `unsigned char`, and `EOF`.
fn check_character(machine: &Machine, call: &Arguments) -> Step<()> {
    match call.int(0)? as i32 {
        code if machine.has_source_rules && !(-128..=255).contains(&code) => {
            undefined(format!("a call of `{}` on {code}, which is no character", call.name))
        }
        _ => Ok(()),
    }
}

/// What glibc gives for a member of a class of characters, and who is one.
type Class = (u64, fn(&u8) -> bool);

fn class(name: &str) -> Option<Class> {
    Some(match name.strip_prefix("is")? {
        "blank" => (1, |byte| matches!(byte, b' ' | b'\t')),
        "cntrl" => (2, u8::is_ascii_control),
        "punct" => (4, u8::is_ascii_punctuation),
        "alnum" => (8, u8::is_ascii_alphanumeric),
        "upper" => (1 << 8, u8::is_ascii_uppercase),
        "lower" => (1 << 9, u8::is_ascii_lowercase),
        "alpha" => (1 << 10, u8::is_ascii_alphabetic),
        "digit" => (1 << 11, u8::is_ascii_digit),
        "xdigit" => (1 << 12, u8::is_ascii_hexdigit),
        "space" => (1 << 13, is_space),
        "print" => (1 << 14, |byte| (b' '..=b'~').contains(byte)),
        "graph" => (1 << 15, u8::is_ascii_graphic),
        _ => return None,
    })
}

pub fn is_space(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

/// The count that the `n` forms take.
fn limit(call: &Arguments, index: usize) -> Step<u64> {
    if call.name.starts_with("strn") { call.int(index) } else { Ok(u64::MAX) }
}

fn at_position(call: &Arguments, found: Option<usize>) -> Step<Value> {
    call.value(0).map(|start| found.map_or(NULL, |at| start.offset(at as u64)))
}

pub fn fill(machine: &mut Machine, call: &Arguments) -> Step<Value> {
    let (start, size) = (call.value(0)?, call.int(2)?);
    if size > 0 {
        let (spot, byte) = (machine.memory.locate(start, size, 1, true)?, call.value(1)?.small());
        machine.fill(spot, size as usize, byte.unwrap_or(0) as u8, if byte.is_some() { u8::MAX } else { 0 });
    }
    machine.charge_unless_constant(call, 2).map(|()| start.clone())
}

fn difference(a: u8, b: u8) -> Value {
    Value::Bits((i64::from(a) - i64::from(b)) as u64)
}

/// Both objects must have all the bytes, though only those up to the first difference need be defined.
fn compare_memory(machine: &mut Machine, call: &Arguments) -> Step<Value> {
    let (sides, size) = ([call.value(0)?, call.value(1)?], call.int(2)?);
    if size == 0 {
        return Ok(Value::Bits(0));
    }
    let [a, b] = sides.map(|side| machine.memory.locate(side, size, 1, false));
    let [a, b] = [a?, b?].map(|spot| &machine.memory.objects[spot.0].bytes[spot.1..][..size as usize]);
    let differing = a.iter().zip(b).position(|(a, b)| a != b);
    let (seen, result) =
        differing.map_or((size, Value::Bits(0)), |at| (at as u64 + 1, difference(a[at], b[at])));
    sides.iter().try_for_each(|side| machine.read_bytes(side, seen).map(drop))?;
    let is_constant = call.operands.get(2).is_some_and(|length| length.literal().is_some());
    if is_constant { machine.spend(seen / 16) } else { machine.charge(seen) }.map(|()| result)
}

fn compare_strings(machine: &mut Machine, call: &Arguments) -> Step<Value> {
    let folded = |byte: u8| if call.name.contains("case") { byte.to_ascii_lowercase() } else { byte };
    for at in 0..limit(call, 2)? {
        let (a, b) = (
            folded(machine.byte(&call.value(0)?.offset(at))?),
            folded(machine.byte(&call.value(1)?.offset(at))?),
        );
        if a != b || a == 0 {
            return machine.charge(at).map(|()| difference(a, b));
        }
    }
    machine.charge(limit(call, 2)?).map(|()| Value::Bits(0))
}

fn copy_string(machine: &mut Machine, call: &Arguments) -> Step<Value> {
    let (start, source) = (call.value(0)?, call.value(1)?);
    let target = start.offset(if call.name.ends_with("cat") {
        machine.scan(start, u64::MAX, |byte| byte == 0)?
    } else {
        0
    });
    let length = machine.scan(source, limit(call, 2)?, |byte| byte == 0)?;
    machine.memory.locate(&target, length + 1, 1, true)?;
    machine.check_apart(call, (&target, length + 1), (source, limit(call, 2)?.min(length + 1)))?;
    machine.copy(&target, source, length, false)?;
    machine.write_bytes(&target.offset(length), &[0])?;
    Ok(if call.name == "stpcpy" { target.offset(length) } else { start.clone() })
}

fn next_token(machine: &mut Machine, call: &Arguments) -> Step<Value> {
    let rest = if call.int(0)? == 0 {
        machine.library.token.clone().unwrap_or(NULL)
    } else {
        call.value(0)?.clone()
    };
    let separators = machine.string(call.value(1)?, u64::MAX)?;
    let start = rest.offset(machine.scan(&rest, u64::MAX, |byte| !separators.contains(&byte))?);
    let mut end =
        start.offset(machine.scan(&start, u64::MAX, |byte| byte == 0 || separators.contains(&byte))?);
    let token = if end == start { NULL } else { start };
    if machine.byte(&end)? != 0 {
        machine.write_bytes(&end, &[0])?;
        end = end.offset(1);
    }
    machine.library.token = Some(end);
    Ok(token)
}

/// Each comparison costs a step, beside its own.
fn compare(machine: &mut Machine, function: &Value, arguments: [Value; 2]) -> Step<i32> {
    machine.charge(1)?;
    let header = machine
        .function_at(function)
        .and_then(|found| machine.program.module(found.module).header(found.global).ok());
    if header.is_some_and(|header| {
        header.signature.result != Type::Int(32)
            || header.signature.parameters.iter().any(|ty| !ty.is_pointer())
    }) {
        return undefined("a call of a comparison as a function of another type");
    }
    let order = machine.call(function, &arguments)?;
    machine.decide(&order).map(|bits| bits as i32)
}

/// A merge sort, as glibc's is, so equal elements keep their order.
fn sort(machine: &mut Machine, call: &Arguments) -> Step<Value> {
    fn sorted(machine: &mut Machine, function: &Value, items: &[Value]) -> Step<Vec<Value>> {
        if items.len() < 2 {
            return Ok(items.to_vec());
        }
        let (left, right) = items.split_at(items.len() / 2);
        let (left, right) = (sorted(machine, function, left)?, sorted(machine, function, right)?);
        let (mut merged, mut i, mut j) = (Vec::with_capacity(items.len()), 0, 0);
        while i < left.len() && j < right.len() {
            let is_left = compare(machine, function, [left[i].clone(), right[j].clone()])? <= 0;
            merged.push(if is_left { &left[i] } else { &right[j] }.clone());
            (i, j) = (i + usize::from(is_left), j + usize::from(!is_left));
        }
        Ok([&merged, &left[i..], &right[j..]].concat())
    }
    let (base, count, size) = (call.value(0)?, call.int(1)?, call.int(2)?);
    if count > 1 && size > 0 {
        machine.memory.locate(base, count.saturating_mul(size), 1, true)?;
        let items: Vec<_> = (0..count).map(|index| base.offset(index * size)).collect();
        let (order, copy) = (sorted(machine, call.value(3)?, &items)?, machine.alloca(count * size, 16, "")?);
        order
            .iter()
            .zip(0..)
            .try_for_each(|(item, index)| machine.copy(&copy.offset(index * size), item, size, false))?;
        machine.copy(base, &copy, count * size, false)?;
        machine.allocas.pop().into_iter().for_each(|provenance| machine.memory.release(provenance));
    }
    Ok(Value::Poison)
}

fn search(machine: &mut Machine, call: &Arguments) -> Step<Value> {
    let (mut low, mut high) = (0, call.int(2)?);
    while low < high {
        let middle = low.midpoint(high);
        let item = call.value(1)?.offset(middle.wrapping_mul(call.int(3)?));
        match compare(machine, call.value(4)?, [call.value(0)?.clone(), item.clone()])? {
            0 => return Ok(item),
            ..0 => high = middle,
            _ => low = middle + 1,
        }
    }
    Ok(NULL)
}

impl Machine<'_> {
    pub(super) fn byte(&self, pointer: &Value) -> Step<u8> {
        self.read_bytes(pointer, 1).map(|bytes| bytes[0])
    }

    /// How many bytes come before the first at which to stop, up to `limit`.
    pub(super) fn scan(&mut self, start: &Value, limit: u64, stops: impl Fn(u8) -> bool) -> Step<u64> {
        // The plain bytes are passed at once, and a fault is found at its own byte.
        let (room, mut count) = (self.extent(start).unwrap_or(0).min(limit), 0);
        if room > 0
            && let Ok(Spot(slot, at)) = self.memory.locate(start, room, 1, false)
        {
            let object = &self.memory.objects[slot];
            let bytes = object.bytes[at..].iter().zip(&object.defined[at..]).take(room as usize);
            count = bytes.take_while(|&(&byte, &mask)| mask == u8::MAX && !stops(byte)).count() as u64;
        }
        while count < limit && !stops(self.byte(&start.offset(count))?) {
            count += 1;
        }
        self.charge(count).map(|()| count)
    }

    /// The bytes before the first NUL, up to `limit`.
    pub(super) fn string(&mut self, start: &Value, limit: u64) -> Step<Vec<u8>> {
        let length = self.scan(start, limit, |byte| byte == 0)?;
        self.read_bytes(start, length).map(<[u8]>::to_vec)
    }
}
