//! Calls, and the intrinsics that become instructions.

use quod_cfg::{Base, FailureKind, Op, Operand, Operation, Pointer, Results, Sign, Type};
use quod_llvm::intrinsic::{self, Form, HINTS, IDENTITIES, Pure};
use quod_llvm::op::Flags;
use quod_llvm::{self as llvm, Call, Instruction, Module, Symbol, Value, is_among};
use quod_math::Integer;

use crate::body::Lifter;
use crate::{Modelled, parts};

/// The name of the intrinsic that a call calls, without `llvm.`.
pub fn intrinsic<'p>(module: &'p Module, call: &Instruction) -> Option<&'p str> {
    let Value::Global(callee) = call.operands.last()?.value else { return None };
    module.globals[callee].name.strip_prefix("llvm.")
}

impl<'p> Lifter<'_, 'p> {
    pub fn call(&mut self, results: Results, call: &Call, instruction: &'p Instruction) -> Modelled<()> {
        let (callee, arguments) = instruction.operands.split_last().expect("a call has a callee");
        let name = intrinsic(self.module, instruction);
        match (call.assembly.as_deref(), call.bundles.first()) {
            // Empty assembly with no result only holds the optimiser back, as `black_box` does.
            (Some(""), _) if results.count == 0 => return Ok(()),
            (Some(_), _) => return Err("inline assembly is not supported".into()),
            (_, Some((tag, _))) if name != Some("assume") => {
                return Err(format!("the operand bundle `{tag}` is not supported"));
            }
            _ if let Some(name) = name
                && self.intrinsic(results, name, call, instruction)? =>
            {
                return Ok(());
            }
            _ => {}
        }
        let mut values = self.all_values(arguments)?;
        let Some(Pointer { base: Base::Function(id), offset: 0 }) =
            self.items.pointer(self.symbol.module, callee)?
        else {
            if call.attributes.has("returns_twice") {
                return Err("a call that can return twice is not supported".into());
            }
            values.insert(0, self.value(callee)?);
            self.builder.emit(results, Op::Apply, values);
            return Ok(());
        };
        let returned = self.adapt(self.items.lifted.origins[id.index()].symbol, &mut values, results)?;
        self.builder.emit(returned, Op::Call(id), values);
        for (result, word) in results.iter().zip(returned.iter()).filter(|_| returned != results) {
            let is_alike = self.builder.function[result].ty == self.builder.function[word].ty;
            self.builder.emit(
                result,
                if is_alike { Operation::Copy } else { Operation::Reinterpret },
                [word.into()],
            );
        }
        Ok(())
    }

    /// Gives the arguments the callee's types, and makes slots for what it returns if `results` have other types.
    /// Functions that were merged can differ in whether a word is a pointer.
    fn adapt(&mut self, callee: Symbol, arguments: &mut [Operand], results: Results) -> Modelled<Results> {
        let (source, word) = (self.items.lifted.source, Type::bits(self.items.lifted.program.pointer_bits));
        let module = source.module(callee.module);
        let header = module.header(callee.global).map_err(|problem| module.describe(&problem))?;
        let refusal =
            |why| format!("a call of `{}` {why}", llvm::debug::demangle(&source.global(callee).name));
        if header.attributes.has("returns_twice") {
            return Err(refusal("is not supported, since it can return twice"));
        }
        let params = header.signature.parameters.iter().map(|ty| parts::types(&module.layout, ty));
        let params = params.collect::<Modelled<Vec<_>>>()?.concat();
        let returned = parts::types(&module.layout, &header.signature.result)?;
        let function = &self.builder.function;
        let given: Vec<_> = arguments.iter().map(|&argument| function.type_of(argument)).collect();
        let wanted: Vec<_> = results.iter().map(|slot| function[slot].ty).collect();
        let as_number = |&ty: &Type| if ty == Type::Pointer { word } else { ty };
        let are_alike = |a: &[Type], b: &[Type]| a.iter().map(as_number).eq(b.iter().map(as_number));
        let fixed = if header.signature.variadic { params.len().min(given.len()) } else { given.len() };
        if !are_alike(&given[..fixed], &params) || !wanted.is_empty() && !are_alike(&wanted, &returned) {
            return Err(refusal("as a function of another type is not supported"));
        }
        for ((argument, given), param) in arguments.iter_mut().zip(given).zip(params) {
            if given != param {
                *argument = self.temporary(param, Operation::Reinterpret, &[*argument], Sign::Signed);
            }
        }
        Ok(if wanted.is_empty() || wanted == returned { results } else { self.builder.slots("", returned) })
    }

    /// Whether it is one of those that become instructions.
    fn intrinsic(&mut self, results: Results, name: &str, call: &Call, site: &Instruction) -> Modelled<bool> {
        let (stem, arguments) = (intrinsic::unmangled(name), &site.operands[..site.operands.len() - 1]);
        match (stem, arguments) {
            _ if let Some(pure) = intrinsic::called(name).filter(|pure| pure.fits(&call.signature)) => {
                self.pure(results, &pure, site.flags, arguments)?;
            }
            _ if is_among(stem, HINTS) => {}
            ("stackrestore", [saved]) => self.restore_stack(saved)?,
            (_, [first, ..]) if is_among(stem, IDENTITIES) && first.ty == site.ty => {
                let values = self.values(first)?;
                self.copy(results, values);
            }
            ("lifetime.start" | "lifetime.end", [.., object]) => match self.promotion.address(object) {
                Some((variable, _)) if stem == "lifetime.start" => self.forget(variable),
                Some(_) => {}
                None => {
                    let object = self.value(object)?;
                    self.builder.emit(
                        None,
                        Operation::Lifetime { starts: stem == "lifetime.start" },
                        [object],
                    );
                }
            },
            ("memcpy" | "memcpy.inline" | "memmove" | "memset" | "memset.inline", [_, _, length, _]) => {
                let values = self.all_values(&arguments[..3])?;
                let operation = match stem {
                    "memset" | "memset.inline" => Operation::FillBytes,
                    _ => Operation::CopyBytes { may_overlap: stem == "memmove" },
                };
                self.builder.emit(None, operation, values.iter().copied());
                if length.literal().is_none() {
                    self.builder.emit(None, Operation::Steps, values.last().copied());
                }
            }
            ("trap" | "debugtrap" | "ubsantrap", _) => {
                _ = self.builder.act(Operation::Fail(FailureKind::Trap))
            }
            // As without optimisation: nothing is constant, and no object's size is known.
            ("is.constant" | "invariant.start" | "stacksave" | "objectsize", _) => {
                let is_greatest =
                    stem == "objectsize" && arguments.get(1).and_then(llvm::Operand::literal) == Some(0);
                for slot in results.iter() {
                    let value = self.scalar(self.builder.function[slot].ty, -Integer::from(is_greatest));
                    self.builder.emit(slot, Operation::Copy, [value]);
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn pure(
        &mut self,
        results: Results,
        pure: &Pure,
        flags: Flags,
        arguments: &[llvm::Operand],
    ) -> Modelled<()> {
        match pure.form {
            Form::Assume => {
                let condition = self.value(&arguments[0])?;
                self.builder.emit(None, Operation::Check(FailureKind::BrokenPromise), [condition]);
                Ok(())
            }
            Form::Strictness if arguments[1].literal() == Some(1) => {
                self.compute(results, &pure.op, Flags::STRICT, &arguments[..1])
            }
            Form::Class if let Some(classes) = arguments[1].literal() => {
                let test = llvm::op::Op::Float(llvm::op::FloatOp::IsClass(classes as u32));
                self.compute(results, &test, flags, &arguments[..1])
            }
            Form::Strictness | Form::Expect(_) | Form::Class => {
                self.compute(results, &pure.op, flags, &arguments[..1])
            }
            _ => self.compute(results, &pure.op, flags, arguments),
        }
    }
}
