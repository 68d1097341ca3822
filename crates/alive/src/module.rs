//! Makes rewrites of the functions of LLVM modules. Each function is verified, admitted and lowered on its own, so
//! that what is not modelled in one does not affect the others.
//!
//! Globals, comdats, assembly, summaries and named metadata are harmless: a function that mentions a global is
//! refused, and the rest speak to linkers and back ends.

mod admit;
mod attributes;
mod compare;
mod lower;
mod target;
mod types;

use std::sync::Arc;

use quod_llvm::{
    Body, Global, GlobalId, GlobalKind, Header, LocalId, Module, ModuleId, Parameter, Parsed, Problem,
    Program, Role, Unit, verify,
};
use quod_report::{Deadline, Diagnostic, FileId, Sources, Span};

pub use self::admit::{convention as known_convention, metadata as harmless_metadata};
pub use self::attributes::FunctionAttributes;
use self::compare::compare;
use self::target::Machine;
use crate::Question;

const MAX_INSTRUCTIONS: usize = 20_000;

/// A module whose items, but for the definitions of functions, are well-formed.
#[derive(Clone)]
pub struct File {
    /// The module alone, ready to be run.
    pub program: Arc<Program>,
    machine: Machine,
}

/// A function that is well-formed.
struct Defined<'a> {
    module: &'a Module,
    machine: &'a Machine,
    /// Where it is named.
    span: Span,
    header: &'a Header,
    body: &'a Body,
}

impl File {
    fn read(sources: &Sources, file: FileId) -> Result<File, Diagnostic> {
        let file = File::trust(sources, file)?;
        verify::items(file.module()).map_err(diagnostic).map(|()| file)
    }

    /// Reads what LLVM has printed, and so has verified.
    pub fn trust(sources: &Sources, file: FileId) -> Result<File, Diagnostic> {
        let module = Module::read(sources, file).map_err(diagnostic)?;
        let machine = Machine::of(&module).map_err(diagnostic)?;
        let program = Program::link(vec![Unit { module, role: Role::Ir }]).map_err(Diagnostic::general)?;
        Ok(File { program: Arc::new(program), machine })
    }

    /// Its one module.
    pub fn module(&self) -> &Module {
        self.program.module(ModuleId::new(0))
    }

    /// The architecture that its triple names, and whether that may make NaN payloads of its own.
    pub fn architecture(&self) -> Option<(&str, bool)> {
        self.machine.name.as_ref().map(|name| (&*name.0, self.machine.has_own_nans))
    }

    /// Whether the triple says so, where the module gives no data layout.
    pub fn is_big_endian(&self) -> bool {
        self.machine.big_endian
    }

    /// The question whether a function of another file refines one of this.
    pub fn question(&self, id: GlobalId, other: &File, partner: GlobalId, deadline: &Deadline) -> Question {
        let (function, twin) = (&self.module().globals[id], &other.module().globals[partner]);
        let read = || compare((self, id), (other, partner), deadline);
        let question =
            Question::read(self.name(function), function.span, Some([function.extent, twin.extent]), read);
        let is_sound = !matches!(question.rewrite, Err(Problem::Invalid(_)));
        Question { functions: is_sound.then(|| [(self.clone(), id), (other.clone(), partner)]), ..question }
    }

    /// Those that it defines.
    pub fn functions(&self) -> impl Iterator<Item = (GlobalId, &Global)> {
        self.module().globals.iter_enumerated().filter(|(_, global)| has_body(global))
    }

    /// The function that it defines under this symbol.
    pub fn find(&self, name: &str) -> Option<GlobalId> {
        self.module().find(name).filter(|&id| has_body(&self.module().globals[id]))
    }

    fn function(&self, id: GlobalId) -> Parsed<Defined<'_>> {
        let (module, machine) = (self.module(), &self.machine);
        let (header, body) = (module.header(id)?, module.body(id)?);
        if let Some(excess) = body.instructions.raw.get(MAX_INSTRUCTIONS) {
            return unsupported(
                format!("a function of more than {MAX_INSTRUCTIONS} instructions"),
                excess.span,
            );
        }
        verify::function(module, id).map(|()| Defined {
            module,
            machine,
            span: module.globals[id].span,
            header,
            body,
        })
    }

    /// Finds the errors of a function, and passes over one that is not supported.
    fn check(&self, id: GlobalId) -> Parsed<()> {
        match self.function(id) {
            Err(error @ Problem::Invalid(_)) => Err(error),
            _ => Ok(()),
        }
    }

    /// As it is written, without `@` and quotes.
    fn name(&self, global: &Global) -> &str {
        self.module().source.text[global.span.range()][1..].trim_matches('"')
    }
}

impl Defined<'_> {
    /// The parameters that are no pointers.
    fn inputs(&self) -> impl Iterator<Item = (LocalId, &Parameter)> {
        let parameters = self.body.locals.indices().zip(&self.header.parameters);
        parameters.filter(|&(local, _)| !self.body.locals[local].ty.is_pointer())
    }
}

fn has_body(global: &Global) -> bool {
    global.kind == GlobalKind::Function && global.is_defined
}

fn unsupported<T>(what: impl Into<String>, span: Span) -> Parsed<T> {
    Err(Problem::Unsupported(what.into(), span))
}

/// A name with its sigil, in quotes if it needs them. A number that had quotes has kept them.
fn spelling(sigil: char, name: &str) -> String {
    let is_plain = name.trim_matches('"').chars().all(|c| c.is_ascii_alphanumeric() || "_.-$".contains(c));
    if is_plain { format!("{sigil}{name}") } else { format!("{sigil}{name:?}") }
}

fn diagnostic(problem: Problem) -> Diagnostic {
    match problem {
        Problem::Invalid(error) => error,
        Problem::Unsupported(what, span) => Diagnostic::at(span, what),
        Problem::Expired(expired) => Diagnostic::general(expired.to_string()),
    }
}

/// Pairs each `@src` with its `@tgt`, and `@src_x` with `@tgt_x`. `deadline` is called once for each pair.
pub fn read_pairs(
    sources: &Sources,
    file: FileId,
    deadline: &dyn Fn() -> Deadline,
) -> Result<Vec<Question>, Diagnostic> {
    let (both, mut questions, mut unpaired) = (File::read(sources, file)?, vec![], vec![]);
    for (id, Global { name, .. }) in both.functions() {
        let roles = [("src", "tgt"), ("tgt", "src")].into_iter().find(|(own, _)| name.starts_with(own));
        let partner = roles.map(|(own, other)| name.replacen(own, other, 1));
        match partner.as_deref().and_then(|partner| both.find(partner)) {
            Some(_) if name.starts_with("tgt") => {}
            Some(target) => questions.push(both.question(id, &both, target, &deadline())),
            None => {
                both.check(id).map_err(diagnostic)?;
                unpaired.extend(partner.map(|partner| {
                    format!(
                        "`{}` has no `{}`, and was not checked",
                        spelling('@', name),
                        spelling('@', &partner)
                    )
                }));
            }
        }
    }
    let Some(first) = questions.first_mut() else {
        let error =
            Diagnostic::general(format!("{} defines no pair of `@src` and `@tgt`", sources[file].name));
        return Err(error.hint("to compare two files function by function, give both"));
    };
    first.warnings = unpaired;
    Ok(questions)
}

/// Pairs the functions of two files by name. `deadline` is called once for each pair.
pub fn read_both(
    sources: &Sources,
    before: FileId,
    after: FileId,
    deadline: &dyn Fn() -> Deadline,
) -> Result<Vec<Question>, Diagnostic> {
    let (source, target) = (File::read(sources, before)?, File::read(sources, after)?);
    if source.functions().next().is_none() {
        return Err(Diagnostic::general(format!("{} defines no function", sources[before].name)));
    }
    for (added, _) in target.functions().filter(|(_, function)| source.find(&function.name).is_none()) {
        target.check(added).map_err(diagnostic)?;
    }
    let question = |(id, function): (GlobalId, &Global)| {
        let Some(other) = target.find(&function.name) else {
            let lacks = format!("a function that {} does not define", sources[after].name);
            let read = || source.check(id).and(unsupported(lacks, function.span));
            return Question::read(source.name(function), function.span, None, read);
        };
        source.question(id, &target, other, &deadline())
    };
    Ok(source.functions().map(question).collect())
}
