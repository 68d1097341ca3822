//! The functions of the C library on strings and bytes, where enough of their arguments is constant.

use quod_llvm::op::{Binary, Flags, Op, Orders, Sign};
use quod_llvm::{Instruction, Type};
use quod_smt::bits::{Op as Bits, Terms};

use super::graph::{SOURCE, TARGET};
use super::library::Known;
use super::operations::{Kind, compare};
use super::validator::{Step, Validator};
use super::value::{FIXED, Scalar, Value};

impl<'a> Validator<'a> {
    /// The bytes of a string that is all constants, without its end.
    pub fn constant_string(&mut self, pointer: Scalar) -> Step<Option<Vec<u8>>> {
        const MAX_LENGTH: u64 = 1024;
        if self.graph.is_defined(pointer) != Terms::TRUE || self.graph.object(pointer.object).is_none() {
            return Ok(None);
        }
        self.load_constants(pointer)?;
        let (region, one, mut bytes) = (self.region(pointer.object)?, self.graph.size(1), vec![]);
        for offset in 0..MAX_LENGTH {
            let address = self.graph.terms.with(Bits::Add, pointer.bits, offset);
            let place = self.graph.place(pointer.object, address, one, 0);
            match self.graph.read_constant(self.state.memory[region], place) {
                Some(byte @ 1..) => bytes.push(byte as u8),
                end => {
                    // The function reads at least so far.
                    if end.is_some() || self.side == SOURCE {
                        self.require_dereferenceable(pointer, offset + 1, false);
                    }
                    if end.is_some() {
                        let size = self.graph.size(offset + 1);
                        let whole = self.graph.place(pointer.object, pointer.bits, size, 0);
                        if !self
                            .graph
                            .object(pointer.object)
                            .is_some_and(|one| matches!(one.class, super::objects::Class::Constant(_)))
                        {
                            self.log(region, whole, false, None);
                        }
                        let is_permitted = self.is_permitted(pointer.object, false);
                        self.require(is_permitted, "that the function's attributes allow the call");
                    }
                    return Ok(end.map(|_| bytes));
                }
            }
        }
        Ok(None)
    }

    pub fn on_strings(
        &mut self,
        known: Known,
        instruction: &'a Instruction,
        args: &[Value],
    ) -> Step<Option<Scalar>> {
        let (first, word) = (args[0][0], self.graph.word);
        if known.1 == "irrn" {
            return self.compare_bytes(known, instruction, args);
        }
        if known.1 == "pWs" {
            return self.copy_string(known.0, first, args[1][0]);
        }
        if !known.1[1..].starts_with(['s', 'S']) {
            return Ok(None);
        }
        let Some(text) = self.constant_string(first)? else { return Ok(None) };
        let other =
            if known.1.ends_with("s") && args.len() == 2 { self.constant_string(args[1][0])? } else { None };
        let character = args.get(1).and_then(|arg| {
            self.graph.terms.word(arg[0].bits).filter(|_| self.graph.is_defined(arg[0]) == Terms::TRUE)
        });
        let whole = || text.iter().copied().chain([0]).collect::<Vec<u8>>();
        let position = match (known.0, other, character) {
            ("strlen", ..) => return Ok(Some(self.graph.constant(text.len(), word))),
            ("strspn" | "strcspn", Some(set), _) => {
                let count =
                    text.iter().take_while(|byte| set.contains(byte) == (known.0 == "strspn")).count();
                return Ok(Some(self.graph.constant(count, word)));
            }
            ("strchr", _, Some(wanted)) => whole().iter().position(|&byte| byte == wanted as u8),
            ("strrchr", _, Some(wanted)) => whole().iter().rposition(|&byte| byte == wanted as u8),
            ("strpbrk", Some(set), _) => text.iter().position(|byte| set.contains(byte)),
            ("strstr", Some(part), _) => (0..=text.len()).find(|&at| text[at..].starts_with(&part)),
            _ => return Ok(None),
        };
        let null = self.graph.constant(0, word);
        Ok(Some(match position {
            Some(at) => self.offset(first, at as u64),
            None => self.as_pointer(null),
        }))
    }

    fn copy_string(&mut self, name: &str, to: Scalar, from: Scalar) -> Step<Option<Scalar>> {
        let Some(text) = self
            .constant_string(from)?
            .filter(|text| name != "strcat" || text.is_empty() && self.side == SOURCE)
        else {
            return Ok(None);
        };
        if name != "strcat" {
            let size = self.graph.size(text.len() as u64 + 1);
            let (target, source) = (
                self.range(to, &Type::POINTER, size, 0, true)?,
                self.range(from, &Type::POINTER, size, 0, false)?,
            );
            if !self
                .graph
                .object(from.object)
                .is_some_and(|one| matches!(one.class, super::objects::Class::Constant(_)))
            {
                let [a, b] = [target, source].map(|at| self.graph.address(at.place));
                let is_apart = self.graph.are_apart(a, size, b, size);
                let is_apart = match self.graph.overlap(target.place, source.place) {
                    super::memory::Overlap::Never => quod_smt::bits::Terms::TRUE,
                    _ => is_apart,
                };
                self.require(is_apart, "that the ranges of the copy do not overlap");
            }
            self.copy(target, source)?;
        }
        Ok(Some(if name == "stpcpy" { self.offset(to, text.len() as u64) } else { to }))
    }

    /// Only the sign of the result is specified. If the target has no such call, the source may pick -1 and 1.
    fn compare_bytes(
        &mut self,
        known: Known,
        instruction: &'a Instruction,
        args: &[Value],
    ) -> Step<Option<Scalar>> {
        const MAX_BYTES: u64 = 32;
        let (target, zero) = (&self.functions[TARGET], self.graph.constant(0, 32));
        let length = self
            .graph
            .terms
            .word(args[2][0].bits)
            .filter(|&length| length <= MAX_BYTES && args[2][0].shape == FIXED);
        let stays = target.has_call_of(known.0) || known.0 == "memcmp" && self.has_bcmp_for_memcmp();
        if !self.functions[SOURCE].has_call_of(known.0) && length == Some(0) {
            return Ok(Some(zero));
        }
        if self.side == TARGET || stays {
            return Ok(None);
        }
        if length == Some(0) || args[0] == args[1] {
            return Ok(Some(zero));
        }
        let Some(length) = length.filter(|_| known.0 != "strncmp") else { return Ok(None) };
        let (size, byte) = (self.graph.size(length), Type::Int(8));
        let places = [
            self.range(args[0][0], &instruction.operands[0].ty, size, 0, false)?,
            self.range(args[1][0], &instruction.operands[1].ty, size, 0, false)?,
        ];
        let mut words = vec![];
        for at in places {
            let mut word = None;
            for offset in 0..length {
                let place = self.graph.part(at.place, offset, 1);
                let next = self.load(super::access::Located { place, ..at }, &byte)?[0];
                word = Some(word.map_or(next, |high| self.graph.concat(high, next)));
            }
            words.extend(word);
        }
        Ok(Some(match length {
            1 if !words.iter().all(|word| self.graph.terms.word(word.bits).is_some()) => {
                let [a, b] = [words[0], words[1]].map(|word| self.resize(word, 32));
                self.binary(Binary::Sub, Flags::NONE, a, b)
            }
            _ => self.graph.combine(&Kind::Integer(Op::ThreeWay(Sign::Unsigned), Flags::NONE, 32), &words),
        }))
    }

    /// Whether each `bcmp` of the target stands for a `memcmp` of the source.
    pub fn has_bcmp_for_memcmp(&self) -> bool {
        let [source, target] = self.functions;
        target.has_call_of("bcmp") && source.has_call_of("memcmp") && !source.has_call_of("bcmp")
    }

    /// What `bcmp` gives where `memcmp` gives `order`: 0 for 0, and else anything but 0.
    pub fn without_order(&mut self, order: Scalar) -> Scalar {
        let ([zero, one], any) = ([0, 1].map(|value| self.graph.constant(value, 32)), self.graph.var(32));
        let any = self.graph.fixed(any);
        let mut on_zero = |tested, then, otherwise| {
            let is_zero = self.graph.combine(&compare(Sign::Unsigned, Orders::EQUAL), &[tested, zero]);
            self.graph.combine(&Kind::Select, &[is_zero, then, otherwise])
        };
        let nonzero = on_zero(any, one, any);
        on_zero(order, zero, nonzero)
    }

    /// A string is empty exactly if its first byte is 0.
    pub fn describe_length(&mut self, pointer: Scalar, length: Scalar) -> Step<()> {
        let one = self.graph.size(1);
        let at = self.range(pointer, &Type::POINTER, one, 0, false)?;
        let byte = self.load(at, &Type::Int(8))?[0];
        let both = [byte, length].map(|one| self.graph.terms.is_zero(one.bits));
        let claims = [
            self.graph.is_defined(byte),
            self.graph.is_defined(length),
            self.graph.terms.eq(both[0], both[1]),
        ];
        claims.into_iter().for_each(|claim| self.require(claim, ""));
        Ok(())
    }
}
