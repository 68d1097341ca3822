//! Blocks from `malloc` that no other call sees. They are local objects, so a target may have fewer of them, or more.

use quod_llvm::Instruction;
use quod_llvm::effects::Effects;
use quod_smt::bits::{Op as Bits, Term, Terms};

use super::access::Located;
use super::graph::{SOURCE, TARGET};
use super::memory::Content;
use super::objects::{Class, LOCAL, Object};
use super::validator::{Step, Validator};
use super::value::{Scalar, Value};

impl<'a> Validator<'a> {
    /// Whether an allocation fails. The source's does where its counterpart in the target does, and else never.
    fn fails(&mut self, number: usize) -> Term {
        let all = &self.locals.all;
        let blocks = |side: usize| {
            (0..all.len()).filter(move |&at| all[at][side].as_ref().is_some_and(|one| one.is_heap))
        };
        let (nth, count) =
            (blocks(self.side).filter(|&earlier| earlier < number).count(), blocks(TARGET).count());
        if nth < count {
            *self.failures.entry(nth).or_insert_with(|| self.graph.var(1))
        } else {
            Terms::FALSE
        }
    }

    /// The one block that a pointer can be to, if it can only be that or null.
    fn block_of(&mut self, pointer: Scalar) -> Option<u32> {
        let origins = self.graph.origins(pointer.object);
        origins
            .known
            .first()
            .copied()
            .filter(|&id| origins.known.len() == 1 && !origins.is_foreign && self.locals.is_heap(id))
    }

    /// Frees a local block where the condition holds. Gives whether the pointer is to one.
    pub fn release(&mut self, pointer: Scalar, condition: Term) -> bool {
        let Some(id) = self.block_of(pointer) else { return false };
        let (number, start) = ((id - LOCAL) as usize, self.pointer_to(id, self.graph.word));
        let (is_defined, terms) = (self.graph.is_defined(pointer), &mut self.graph.terms);
        let is_start = [
            terms.eq(pointer.bits, start.bits),
            terms.eq(pointer.object, start.object),
            self.state.live[number],
        ];
        let (is_start, is_null) = (terms.all(is_start), terms.is_zero(pointer.bits));
        let is_fine = terms.or(is_start, is_null);
        let (is_fine, is_freed) = (terms.and(is_fine, is_defined), terms.and_not(condition, is_null));
        self.state.live[number] = terms.and_not(self.state.live[number], is_freed);
        self.require(is_fine, "that what is freed is a live block");
        true
    }

    /// The result of `malloc`, `calloc` or `realloc`, if its block is local.
    pub fn allocate(
        &mut self,
        name: &str,
        instruction: &'a Instruction,
        args: &[Value],
    ) -> Step<Option<Value>> {
        let number =
            instruction.result.and_then(|local| Some((local, *self.locals.numbers[self.side].get(&local)?)));
        let Some((local, number)) = number else { return Ok(None) };
        let [had, has] =
            self.functions.each_ref().map(|one| Effects::of(&one.header.attributes).inaccessible);
        if self.side == TARGET && had.meet(has) != had {
            return self.unproved("that the target's attributes allow an allocation");
        }
        let (walk, first, id) = (&self.walks[self.side], args[0][0], LOCAL + number as u32);
        let old = (name == "realloc" && self.graph.terms.word(first.bits) != Some(0)).then_some(first);
        if walk.copies[walk.homes[local.index()].index()] > 1
            || old.is_some_and(|old| self.block_of(old).is_none())
        {
            return self.unproved("that this block stays local");
        }
        let mut size = self.length(args[usize::from(name == "realloc")][0]);
        let mut failures = vec![self.fails(number)];
        if name == "calloc" {
            let each = self.length(args[1][0]);
            failures.push(self.graph.terms.binary(Bits::UMulOverflows, size, each));
            size = self.graph.terms.mul(size, each);
        }
        failures.push(self.graph.terms.is_negative(size));
        let (zero, is_impossible) = (self.graph.size(0), self.graph.terms.any(failures[1..].iter().copied()));
        let (fails, size) = (self.graph.terms.any(failures), self.graph.terms.ite(is_impossible, zero, size));
        let least = self.graph.terms.word(size).unwrap_or(0);
        self.graph.objects.insert(
            id,
            Object { class: Class::Stack, size: Some(size), least, alignment: 1, may_overlap: true },
        );
        self.set_lifetime(id, true, false);
        let (start, null) = (self.pointer_to(id, self.graph.word), self.graph.constant(0, self.graph.word));
        let located = |this: &mut Self, pointer: Scalar, size| -> Step<Located> {
            Ok(Located {
                region: this.region(pointer.object)?,
                place: this.graph.place(pointer.object, pointer.bits, size, 0),
                breach: Terms::FALSE,
            })
        };
        if name == "calloc" {
            let (at, byte) = (located(self, start, size)?, self.graph.constant(0, 8));
            self.write(at.region, at.place, Content::Fill(byte));
        }
        if let Some((old, block)) = old.and_then(|old| Some((old, self.block_of(old)?))) {
            // What it does with a size of 0 is not settled.
            let is_sized = self.graph.terms.is_nonzero(size);
            self.side_condition(is_sized)?;
            let (had, is_null) =
                (self.graph.objects[&block].size.unwrap_or(zero), self.graph.terms.is_zero(old.bits));
            let (had, origin) =
                (self.graph.terms.ite(is_null, zero, had), self.pointer_to(block, self.graph.word));
            let shrinks = self.graph.terms.ult(size, had);
            let kept = self.graph.terms.ite(shrinks, size, had);
            let (to, from) = (located(self, start, kept)?, located(self, origin, kept)?);
            self.copy(to, from)?;
            let succeeds = self.graph.terms.not(fails);
            self.release(old, succeeds);
        }
        let null = self.as_pointer(null);
        Ok(Some([self.graph.gate(fails, null, start)].into()))
    }

    /// Something that the model needs, on either side.
    fn side_condition(&mut self, claim: Term) -> Step<()> {
        let context = self.context();
        let side = if self.side == SOURCE { "source" } else { "target" };
        if self.proves(context, claim, super::prove::Effort::Guess) {
            Ok(())
        } else {
            self.unproved(format!("that the {side} reallocates some bytes"))
        }
    }
}
