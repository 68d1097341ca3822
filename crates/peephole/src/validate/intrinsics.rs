//! The intrinsics that are modelled. Any other is a call of an unknown function, with the attributes that it is declared with.

use quod_llvm::effects::CallSite;
use quod_llvm::environment::Constrained;
use quod_llvm::intrinsic::{Form, Pure, called, unmangled};
use quod_llvm::op::{Binary, Flags, FloatOp, Op};
use quod_llvm::{Instruction, Operand, Type, is_among};
use quod_smt::bits::{Op as Bits, Term, Terms};

use super::access::Located;
use super::graph::SOURCE;
use super::memory::{Content, Place};
use super::objects::Class;
use super::operations::Kind;
use super::sweep::Use;
use super::validator::{Step, Validator};
use super::value::{Scalar, Value};

/// They speak to the optimiser or to a debugger, and give no value.
const HINTS: &str = "donothing fake.use experimental.noalias.scope.decl var.annotation prefetch pseudoprobe";

impl<'a> Validator<'a> {
    /// `None` if it is not modelled. `name` is without `llvm.`.
    pub fn intrinsic(
        &mut self,
        name: &str,
        instruction: &'a Instruction,
        site: CallSite<'a>,
        args: &[Value],
    ) -> Step<Option<Value>> {
        let (stem, operands) = (unmangled(name), &instruction.operands[..args.len()]);
        let is_volatile = || operands[3].literal() != Some(0);
        let types: Vec<&Type> = operands.iter().map(|operand| &operand.ty).collect();
        use Type::{Int, Pointer};
        match (stem, &types[..]) {
            _ if let Some(pure) = called(name) => return self.pure(pure, instruction, site, args).map(Some),
            _ if let Some(call) = Constrained::of(name, instruction) => {
                return self.constrained(call, instruction, args).map(Some);
            }
            _ if is_among(stem, HINTS) && instruction.ty == Type::Void => {}
            ("lifetime.start" | "lifetime.end", [.., Pointer(_)]) => {
                let pointer = args[args.len() - 1][0];
                match self.graph.object_id(pointer.object).filter(|&id| self.locals.number(id).is_some()) {
                    _ if pointer.poison == Terms::TRUE => {}
                    Some(id)
                        if pointer.bits == self.pointer_to(id, self.graph.terms.bits(pointer.bits)).bits =>
                    {
                        self.set_lifetime(id, stem == "lifetime.start", true)
                    }
                    _ => return self.refuse("a lifetime marker on what is no `alloca`"),
                }
            }
            ("memcpy" | "memcpy.inline" | "memmove", [Pointer(_), Pointer(_), Int(_), Int(1)])
                if !is_volatile() =>
            {
                self.transfer(instruction, args, stem == "memmove")?
            }
            ("memset" | "memset.inline", [Pointer(_), Int(8), Int(_), Int(1)]) if !is_volatile() => {
                self.fill(instruction, args[0][0], args[1][0], args[2][0])?
            }
            ("ptrmask", [Pointer(_), mask]) if self.bits(mask) == self.bits(types[0]) => {
                return Ok(Some([self.graph.combine(&Kind::Mask, &[args[0][0], args[1][0]])].into()));
            }
            ("threadlocal.address" | "ssa.copy", [ty]) if **ty == instruction.ty => {
                return Ok(Some(args[0].clone()));
            }
            ("aarch64.neon.smull" | "aarch64.neon.umull" | "arm.neon.vmulls" | "arm.neon.vmullu", [a, b])
                if a == b
                    && a.is_integral()
                    && instruction.ty == a.with_element(Int(2 * self.bits(a.scalar()))) =>
            {
                let op = if stem.ends_with("smull") || stem.ends_with('s') { Op::SExt } else { Op::ZExt };
                let widen = Kind::Integer(op, Flags::NONE, self.bits(instruction.ty.scalar()));
                let product = |(&a, &b): (&Scalar, &Scalar)| {
                    let [a, b] = [a, b].map(|lane| self.graph.combine(&widen, &[lane]));
                    self.binary(Binary::Mul, Flags::NONE, a, b)
                };
                return Ok(Some(args[0].iter().zip(&*args[1]).map(product).collect()));
            }
            _ => return Ok(None),
        }
        Ok(Some([].into()))
    }

    fn pure(
        &mut self,
        pure: Pure,
        instruction: &'a Instruction,
        site: CallSite<'a>,
        args: &[Value],
    ) -> Step<Value> {
        let (operands, ty) = (&*instruction.operands, &instruction.ty);
        if !site.call.bundles.is_empty() && pure.form != Form::Assume {
            return self.refuse("an operand bundle on this intrinsic");
        }
        let (op, flags, args) = match (pure.form, operands.get(1).and_then(Operand::literal)) {
            (Form::Assume, _) => return self.assumption(args[0][0], site).map(|()| [].into()),
            (Form::Expect(_), _) => return Ok(args[0].clone()),
            (Form::Strictness, strict) => {
                (pure.op, if strict == Some(1) { Flags::STRICT } else { Flags::NONE }, &args[..1])
            }
            (Form::Class, Some(classes)) => {
                (Op::Float(FloatOp::IsClass(classes as u32)), Flags::NONE, &args[..1])
            }
            _ => (pure.op, instruction.flags, args),
        };
        self.operate(&op, flags, args, operands, ty)
    }

    fn assumption(&mut self, condition: Scalar, site: CallSite<'a>) -> Step<()> {
        const WHAT: &str = "that the assumption holds";
        let (twin, is_here) = self.sweep(Use::Branch, condition);
        self.require_true(if is_here { twin } else { condition }, WHAT);
        for (tag, operands) in &site.call.bundles {
            let args = self.operands(operands)?;
            if !is_among(tag, "ignore cold") {
                args.iter().for_each(|arg| self.require_defined(arg, WHAT));
            }
            let is_on_pointer = matches!(operands.first().map(|first| &first.ty), Some(Type::Pointer(_)));
            let are_numbers = operands.iter().skip(1).all(|operand| matches!(operand.ty, Type::Int(_)));
            let holds = match (&**tag, &args[..]) {
                ("ignore" | "cold" | "noundef", _) => Terms::TRUE,
                _ if !is_on_pointer || !are_numbers => {
                    return self.refuse(format!("the operand bundle {tag:?} on such operands"));
                }
                ("nonnull", [pointer]) => self.graph.terms.is_nonzero(pointer[0].bits),
                ("align", [pointer, alignment, rest @ ..]) => {
                    let (address, bits) = (pointer[0].bits, self.graph.terms.bits(pointer[0].bits));
                    let alignment = self.resize(alignment[0], bits).bits;
                    let offset = rest.first().map(|offset| {
                        self.graph.terms.sign_resize(offset[0].bits, self.graph.terms.width(address))
                    });
                    let address = offset.map_or(address, |offset| self.graph.terms.sub(address, offset));
                    self.has_alignment(address, alignment)
                }
                ("dereferenceable", [pointer, size]) => self.is_dereferenceable(pointer[0], size[0].bits),
                _ => return self.refuse(format!("the operand bundle {tag:?}")),
            };
            self.require(holds, WHAT);
        }
        Ok(())
    }

    /// Only null has an alignment that is no power of two.
    fn has_alignment(&mut self, address: Term, alignment: Term) -> Term {
        if let Some(alignment) = self.graph.terms.word(alignment).filter(|one| one.is_power_of_two()) {
            return self.graph.is_aligned(address, alignment);
        }
        let terms = &mut self.graph.terms;
        let below = terms.with(Bits::Sub, alignment, 1);
        let (spare, ones) = (terms.and(alignment, below), terms.int_like(-1, address));
        let is_power = terms.is_zero(spare);
        let mask = terms.ite(is_power, below, ones);
        let low = terms.and(address, mask);
        terms.is_zero(low)
    }

    /// A range that is only accessed if it is not empty.
    pub fn range(&mut self, pointer: Scalar, ty: &Type, size: Term, tag: u32, writes: bool) -> Step<Located> {
        let (twin, is_here) = self.sweep(Use::Address(size), pointer);
        let pointer = if is_here { twin } else { pointer };
        let ways =
            [self.graph.terms.is_zero(size), self.graph.is_defined(pointer), self.graph.is_defined(twin)];
        let is_fine = self.graph.terms.any(ways);
        self.require(is_fine, "that the pointer is defined");
        self.locate(pointer, ty, size, tag, writes)
    }

    pub fn length(&mut self, length: Scalar) -> Term {
        let length = self.defined(Use::Passed, length, "that the length is defined");
        let size = self.word_sized(length.bits);
        let whole = self.graph.terms.resize(size, self.graph.terms.width(length.bits));
        if self.graph.terms.bits(whole) > self.graph.word {
            let fits = self.graph.terms.eq(whole, length.bits);
            self.require(fits, "that the length fits an address");
        }
        size
    }

    pub fn fill(
        &mut self,
        instruction: &'a Instruction,
        pointer: Scalar,
        byte: Scalar,
        length: Scalar,
    ) -> Step<()> {
        let (size, tag) = (self.length(length), self.tag(instruction)?);
        let at = self.range(pointer, &instruction.operands[0].ty, size, tag, true)?;
        self.tie_store(at.place, 1, &[byte]);
        self.write(at.region, at.place, Content::Fill(byte));
        Ok(())
    }

    pub fn transfer(&mut self, instruction: &'a Instruction, args: &[Value], may_overlap: bool) -> Step<()> {
        let (size, tag, operands) = (self.length(args[2][0]), self.tag(instruction)?, &instruction.operands);
        let to = self.range(args[0][0], &operands[0].ty, size, tag, true)?;
        let from = self.range(args[1][0], &operands[1].ty, size, tag, false)?;
        for (offset, length, ty) in self.tags[self.side].fields(instruction) {
            let tag = self.field_tag(ty);
            for (at, writes) in [(to, true), (from, false)] {
                let is_added = self.side != SOURCE
                    && self.graph.object_id(at.place.object).is_some_and(|id| self.locals.is_unpaired(id));
                let place = self.graph.part(at.place, offset, length);
                self.promise_tag(Place { tag: if is_added { 0 } else { tag }, ..place }, writes);
            }
        }
        // What can be written is no constant.
        let is_constant =
            self.graph.object(from.place.object).is_some_and(|one| matches!(one.class, Class::Constant(_)));
        if !may_overlap
            && !is_constant
            && self.graph.overlap(Place { tag: 0, ..to.place }, from.place) != super::memory::Overlap::Never
        {
            let [a, b] = [to, from].map(|at| self.graph.address(at.place));
            // LLVM lets a block be copied onto itself. C does not, and `noalias` at the call carries that over.
            let is_exclusive = self.side == SOURCE && !self.functions[SOURCE].calls(instruction, "llvm.")
                || matches!(&instruction.operation, quod_llvm::Operation::Call(call) if call.arguments.iter().any(|all| all.has("noalias")));
            let is_same = (!is_exclusive).then(|| self.graph.terms.eq(a, b));
            let ways: Vec<_> = is_same.into_iter().chain([self.graph.are_apart(a, size, b, size)]).collect();
            let is_fine = self.graph.terms.any(ways);
            self.require(is_fine, "that the ranges of the copy do not overlap");
        }
        match self.graph.terms.word(size) {
            Some(bytes @ (2 | 4 | 8)) if self.contract.copies_integers => {
                let ty = Type::Int(8 * bytes as u32);
                let value = self.load(from, &ty)?;
                self.store(to, &value, &ty, 1)
            }
            _ => self.copy(to, from),
        }
    }

    pub fn offset(&mut self, pointer: Scalar, bytes: u64) -> Scalar {
        let bytes = self.graph.constant(bytes, self.graph.terms.bits(pointer.bits));
        Scalar { object: pointer.object, ..self.binary(Binary::Add, Flags::NONE, pointer, bytes) }
    }
}
