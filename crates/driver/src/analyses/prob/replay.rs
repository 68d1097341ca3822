//! Runs an example on LLVM's interpreter, which checks both `lift` and the analysis.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Mutex;

use quod_cfg::Value as Drawn;
use quod_llvm::debug::variables;
use quod_llvm::interpret::{Machine, Step, Stop, Value};
use quod_llvm::{Program, Symbol};
use quod_prob::Replayed;
use quod_report::{Deadline, Span};
use rustc_hash::FxHashMap;

const MOST_SHOWN: usize = 1000;

pub struct Replay<'p> {
    pub program: &'p Program,
    /// The function that draws the arguments, and the one that takes them, which may be the same.
    pub start: Symbol,
    pub entry: Symbol,
    pub name: String,
    /// How many the source gives the entry.
    pub parameters: usize,
    /// The entry is a function of C that returns an integer, which from `main` is the exit status.
    pub gives_integer: bool,
    pub span: Span,
    /// The user's line for each instruction of the user's functions, by its place in the IR.
    pub lines: FxHashMap<(Symbol, u32), Span>,
    pub memory_bytes: u64,
    pub failures: Mutex<Vec<FailedRun>>,
}

/// What a test needs to make a run again.
pub struct FailedRun {
    pub span: Span,
    /// The call and the draws as a finding shows them.
    pub call: String,
    pub shown: Vec<String>,
    /// As source code, if each has a literal.
    pub arguments: Option<String>,
    /// Each as a number.
    pub draws: Vec<String>,
    pub drawn_for_arguments: usize,
}

#[derive(Default)]
struct Script {
    /// The last comes first.
    left: Vec<Drawn>,
    arguments: Option<Vec<Value>>,
    shown: Vec<(Span, String)>,
}

fn misfit<T>() -> Step<T> {
    Err(Box::new(Stop::Unknown("the example does not fit the run".into())))
}

impl<'p> Replay<'p> {
    fn line(&self, machine: &Machine) -> Option<Span> {
        machine
            .backtrace()
            .find_map(|(function, instruction)| self.lines.get(&(function, instruction.span.start)).copied())
    }

    fn draw(
        &self,
        machine: &mut Machine,
        script: &mut Script,
        name: &str,
        arguments: &[Value],
    ) -> Step<Value> {
        let word = |at: usize| arguments.get(at).and_then(Value::small).map_or_else(misfit, Ok);
        let is_between = |number: i64, bits: u32| {
            let end = |at| word(at).map(|word| (word << (64 - bits)) as i64 >> (64 - bits));
            Ok::<_, Box<Stop>>(end(0)? <= number && number <= end(1)?)
        };
        let integer = |drawn: &Drawn| drawn.as_int().and_then(|int| i64::try_from(int).ok());
        let (value, text) = match name {
            "quod_assume" => return if word(0)? & 1 == 1 { Ok(Value::Poison) } else { misfit() },
            "quod_bytes" => {
                let bytes = (0..word(1)?)
                    .map(|_| Some(integer(&script.left.pop()?)? as u8))
                    .collect::<Option<Vec<u8>>>();
                let Some(bytes) = bytes else { return misfit() };
                machine.write_bytes(&arguments[0], &bytes)?;
                let is_rust = self.program.module(self.entry.module).is_rust(self.entry.global);
                (
                    0,
                    if is_rust {
                        format!("\"{}\"", bytes.escape_ascii())
                    } else {
                        quod_llvm::debug::literal(&bytes, false)
                    },
                )
            }
            _ => match (name, script.left.pop()) {
                ("quod_flip", Some(Drawn::Bool(side))) if f64::from_bits(word(0)?) != f64::from(!side) => {
                    (side.into(), side.to_string())
                }
                ("quod_chance", Some(Drawn::Bool(side))) => (side.into(), side.to_string()),
                ("quod_uniform_int" | "quod_nondet", Some(drawn))
                    if let Some(number) = integer(&drawn)
                        && is_between(number, if name == "quod_nondet" { 32 } else { 64 })? =>
                {
                    let is_shifted = machine
                        .backtrace()
                        .take(2)
                        .any(|it| self.program.global(it.0).name.contains("quod_shifted"));
                    (
                        if name == "quod_nondet" { (number as u32).into() } else { number as u64 },
                        if is_shifted { (number as u64 ^ 1 << 63).to_string() } else { number.to_string() },
                    )
                }
                // `prob` checks that a real is possible.
                ("quod_uniform" | "quod_normal" | "quod_exponential", Some(Drawn::Float(real))) => {
                    (real.0.to_bits(), format!("{:?}", real.0))
                }
                _ => return misfit(),
            },
        };
        script
            .shown
            .extend(self.line(machine).filter(|_| script.shown.len() < MOST_SHOWN).map(|line| (line, text)));
        Ok(Value::Bits(value))
    }

    /// The call as the source would write it. The IR passes a parameter in any number of pieces, so the function is
    /// entered, and run until it has put them together.
    fn call(&self, machine: &mut Machine<'p>, arguments: &[Value]) -> (String, Option<String>) {
        let (mut parameters, mut shown, mut spelt) = (variables(self.program, self.entry), vec![], vec![]);
        parameters.retain(|variable| variable.is_parameter);
        let has_entered = !parameters.is_empty() && machine.enter_only(self.entry, arguments).is_ok();
        for parameter in parameters {
            let is_ready = has_entered && machine.run_prologue(parameter.ready_at);
            let value = is_ready.then(|| parameter.show(machine, true)).flatten();
            spelt.push(value.as_ref().and_then(|value| parameter.spell(value)));
            shown.push(format!("{} = {}", parameter.name, value.as_deref().unwrap_or("_")));
        }
        let spelt = spelt.into_iter().collect::<Option<Vec<_>>>().filter(|all| all.len() == self.parameters);
        (format!("{}({})", self.name, shown.join(", ")), spelt.map(|all| all.join(", ")))
    }

    /// The rules of the source come second, since the analysis may have gone past one that it cannot see.
    pub fn run(&'p self, draws: &[Drawn], deadline: &Deadline) -> Replayed {
        match self.run_once(draws, false, deadline) {
            Replayed::Returned => self.run_once(draws, true, deadline),
            ending => ending,
        }
    }

    fn run_once(&'p self, draws: &[Drawn], has_source_rules: bool, deadline: &Deadline) -> Replayed {
        let Ok(mut machine) = Machine::new(self.program, deadline.clone(), self.memory_bytes) else {
            return Replayed::Unknown;
        };
        if has_source_rules {
            machine.enforce_source_rules();
        }
        let script = Rc::new(RefCell::new(Script {
            left: draws.iter().rev().cloned().collect(),
            ..Script::default()
        }));
        let is_draw = |symbol: &Symbol| quod_prob::is_draw(&self.program.global(*symbol).name);
        let hosted =
            self.program.symbols().filter(is_draw).chain((self.entry != self.start).then_some(self.entry));
        let (shared, entry) = (script.clone(), &self.program.global(self.entry).name);
        machine.intercept(hosted, move |machine, name, arguments| {
            if name != &**entry {
                return self.draw(machine, &mut shared.borrow_mut(), name, arguments);
            }
            shared.borrow_mut().arguments = Some(arguments.to_vec());
            Err(Box::new(Stop::Paused))
        });
        let (mut ending, mut call) = (machine.run(self.start, &[]), format!("{}()", self.name));
        let (mut spelt, mut drawn_for_arguments) = (None, 0);
        if let Some(arguments) = { script.borrow_mut().arguments.take() } {
            machine.stop_intercepting(self.entry);
            drawn_for_arguments = draws.len() - script.borrow().left.len();
            (call, spelt) = self.call(&mut machine, &arguments);
            ending = machine.call_symbol(self.entry, &arguments);
        }
        let message = match ending.map_err(|stop| *stop) {
            Ok(Value::Bits(status)) if self.gives_integer && self.name == "main" && status as u8 != 0 => {
                format!("the status is {}", status as i32)
            }
            Ok(value) if self.gives_integer && !value.is_defined() => {
                "a return of an uninitialised value".into()
            }
            Ok(_) => return Replayed::Returned,
            Err(Stop::Exited(status)) if status as u8 == 0 => return Replayed::Returned,
            Err(Stop::Undefined(message) | Stop::Panicked(message) | Stop::Aborted(message)) => message,
            Err(Stop::Exited(status)) => format!("the status is {status}"),
            Err(_) => return Replayed::Unknown,
        };
        let (span, shown) =
            (self.line(&machine).unwrap_or(self.span), std::mem::take(&mut script.borrow_mut().shown));
        let number = |drawn: &Drawn| match drawn {
            Drawn::Bool(side) => u8::from(*side).to_string(),
            Drawn::Float(real) => format!("{:?}", real.0),
            _ => drawn.as_int().map_or(String::new(), ToString::to_string),
        };
        self.failures.lock().expect("no replay panics").push(FailedRun {
            span,
            call: call.clone(),
            shown: shown.iter().map(|draw| draw.1.clone()).collect(),
            arguments: spelt,
            draws: draws.iter().map(number).collect(),
            drawn_for_arguments,
        });
        Replayed::Failed { span, message, call, draws: shown }
    }
}
