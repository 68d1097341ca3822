//! The rules of C, C++ and Rust that a compiler writes down in attributes, metadata and debug information, and that no
//! instruction enforces. They hold only for compiled sources, and only once [`Machine::enforce_source_rules`] asks.
//!
//! Each module here adds its checks to a function's [`Plan`]. The interpreter follows it, and `lift` makes code of it.

mod aliasing;
mod bit_fields;
mod constants;
mod pointers;
mod results;
mod scopes;
mod validity;

pub use self::aliasing::Touch;
pub(super) use self::aliasing::Touched;
pub use self::results::{gives_scalar, used_values};
pub use self::validity::Promise;
use super::{Machine, Step, Value, undefined, unknown};
use crate::{
    Body, GlobalId, Header, Instruction, LocalId, Module, Operand, Operation, Program, Role, Symbol, is_among,
};

#[derive(Clone, Copy, PartialEq)]
enum Language {
    C,
    Cpp,
    Rust,
}

/// What is done beside an instruction.
pub enum Check<'p> {
    /// Of an operand.
    Valid(&'p Operand, Promise),
    /// Of a parameter, or of the register that a load has just set.
    Loaded(LocalId, Promise),
    /// The base of a `getelementptr`, whose result is in the register.
    Moved(&'p Operand, LocalId),
    /// Two pointers, and what is done with them.
    Related([&'p Operand; 2], &'static str),
    /// Whether a `const` local can be written from now on.
    Writable(LocalId, bool),
    /// An access that may break a promise of aliasing.
    Touches(Touch<'p>),
    /// Whether the life of a local starts, where the compiler has not marked it.
    Lives(LocalId, bool),
    /// The bits that a load has just given to this register may be taken for any, since none is read before it is written.
    Overwritten(LocalId),
    /// The run is left open, for this reason.
    Doubtful(&'p str),
    /// The function's result.
    Returns(&'p Operand),
}

/// The checks before and after each instruction of a function. Empty if it has none.
#[derive(Default)]
pub struct Plan<'p>(Vec<[Vec<Check<'p>>; 2]>);

impl<'p> Plan<'p> {
    /// That of a function with this header and body.
    pub fn of(program: &'p Program, function: Symbol, header: &'p Header, body: &'p Body) -> Plan<'p> {
        let Some(mut planner) = Planner::new(program, function, header, body) else { return Plan::default() };
        planner.doubts();
        planner.returns();
        planner.validity();
        planner.pointers();
        planner.casts();
        planner.constants();
        planner.scopes();
        planner.bit_fields();
        planner.aliasing(&program.module(function.module).layout);
        planner.plan
    }

    /// Only the lifetimes that the compiler has not marked. The start of one that is alive must change nothing.
    pub fn of_lifetimes(
        program: &'p Program,
        function: Symbol,
        header: &'p Header,
        body: &'p Body,
    ) -> Plan<'p> {
        let Some(mut planner) = Planner::new(program, function, header, body) else { return Plan::default() };
        planner.scopes();
        planner.unmarked_variables();
        planner.plan
    }

    /// The checks before the instruction at this position, and those after it.
    pub fn around(&self, at: usize) -> [&[Check<'p>]; 2] {
        self.0.get(at).map_or([&[], &[]], |[before, after]| [before, after])
    }
}

/// Whether clang's sanitiser has added it.
pub fn is_sanitisers(instruction: &Instruction) -> bool {
    instruction.attachments.iter().any(|attachment| &*attachment.kind == "nosanitize")
}

struct Planner<'p> {
    module: &'p Module,
    function: GlobalId,
    header: &'p Header,
    body: &'p Body,
    language: Language,
    plan: Plan<'p>,
}

impl<'p> Planner<'p> {
    fn new(
        program: &'p Program,
        function: Symbol,
        header: &'p Header,
        body: &'p Body,
    ) -> Option<Planner<'p>> {
        let unit = &program.units[function.module];
        let module = &unit.module;
        let language = match module.language(function.global) {
            name if name.is_empty() || unit.role != Role::Source => return None,
            "DW_LANG_Rust" => Language::Rust,
            name if name.contains("C_plus_plus") => Language::Cpp,
            _ => Language::C,
        };
        Some(Planner { module, function: function.global, header, body, language, plan: Plan::default() })
    }

    fn add(&mut self, at: usize, side: usize, check: Check<'p>) {
        self.plan.0.resize_with(self.body.instructions.len(), Default::default);
        self.plan.0[at][side].push(check);
    }

    fn before(&mut self, at: usize, check: Check<'p>) {
        self.add(at, 0, check);
    }

    /// The instruction must not leave its function.
    fn after(&mut self, at: usize, check: Check<'p>) {
        self.add(at, 1, check);
    }

    fn code(&self) -> impl Iterator<Item = (usize, &'p Instruction)> + use<'p> {
        self.body.instructions.iter().enumerate()
    }

    fn definition(&self, operand: &Operand) -> Option<&'p Instruction> {
        Some(&self.body.instructions[self.body.locals[operand.local()?].definition?])
    }

    /// clang names each register after the construct that it is for.
    fn is_named(&self, local: Option<LocalId>, names: &str) -> bool {
        local.is_some_and(|local| {
            is_among(self.body.locals[local].name.trim_end_matches(|c: char| c.is_ascii_digit()), names)
        })
    }

    /// Whether it calls an intrinsic whose name starts with one of these.
    fn calls(&self, instruction: &Instruction, starts: &[&str]) -> bool {
        match (&instruction.operation, instruction.operands.last().map(|callee| &callee.value)) {
            (Operation::Call(_), Some(&crate::Value::Global(callee))) => {
                let name = self.module.globals[callee].name.strip_prefix("llvm.");
                name.is_some_and(|name| starts.iter().any(|start| name.starts_with(start)))
            }
            _ => false,
        }
    }

    fn doubts(&mut self) {
        let doubts = &self.module.doubts;
        for (at, instruction) in self.code().take_while(|_| !doubts.is_empty()) {
            if let Some(place) = self.module.places(&instruction.location).first()
                && let Some(doubt) = doubts.iter().find(|it| it.line == place.line && it.file == place.file)
            {
                self.before(at, Check::Doubtful(&doubt.reason));
            }
        }
    }
}

impl<'p> Machine<'p> {
    /// Makes the run also stop at undefined behaviour of C, C++ and Rust that is none of the instructions.
    pub fn enforce_source_rules(&mut self) {
        self.has_source_rules = true;
    }

    pub(super) fn plan(&self, function: Symbol, header: &'p Header, body: &'p Body) -> Plan<'p> {
        if self.has_source_rules { Plan::of(self.program, function, header, body) } else { Plan::default() }
    }

    /// As `step`, with the instruction's checks.
    #[inline]
    pub(super) fn step_by_rules(&mut self) -> Step<()> {
        let (plan, at) = (&self.functions[self.frame.function].plan, self.frame.next);
        if plan.0.get(at).is_none_or(|[before, after]| before.is_empty() && after.is_empty()) {
            return self.step();
        }
        let plan = plan.clone();
        let [before, after] = &plan.0[at];
        // A failure is at the instruction before `next`.
        self.frame.next = at + 1;
        before.iter().try_for_each(|check| self.check(check))?;
        self.frame.next = at;
        self.step()?;
        after.iter().try_for_each(|check| self.check(check))
    }

    fn register(&self, local: LocalId) -> &Value {
        &self.registers[self.frame.base + local.index()]
    }

    fn check(&mut self, check: &Check<'p>) -> Step<()> {
        match *check {
            Check::Valid(operand, ref promise) => {
                let value = self.operand(operand)?;
                self.check_promise(&value, promise)
            }
            Check::Loaded(local, ref promise) => self.check_promise(self.register(local), promise),
            Check::Moved(base, result) => {
                let base = self.operand(base)?;
                self.check_move(&base, self.register(result))
            }
            Check::Related([a, b], what) => {
                let pointers = [self.operand(a)?, self.operand(b)?];
                self.check_related(&pointers, what)
            }
            Check::Writable(local, holds) | Check::Lives(local, holds) => {
                if let Value::Pointer(_, provenance) = *self.register(local)
                    && let Some(object) = self.memory.object_mut(provenance)
                {
                    *if let Check::Lives(..) = check {
                        &mut object.is_live
                    } else {
                        &mut object.is_writable
                    } = holds;
                }
                Ok(())
            }
            // The interpreter knows of each bit whether it is initialised.
            Check::Overwritten(_) => Ok(()),
            Check::Doubtful(reason) => unknown(reason),
            Check::Touches(ref touch) => self.check_touch(touch),
            Check::Returns(operand) => match self.operand(operand)? {
                value if value.is_defined() || !self.is_result_used() => Ok(()),
                value => undefined(format!("a return of {}", value.flaw())),
            },
        }
    }
}
