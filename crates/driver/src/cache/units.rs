//! Cuts a text into the units that are checked, and remembered, one by one.

use std::fmt::Debug;

use quod_alive::Question;
use quod_bounds::Surroundings;
use quod_ir::{ExprKind, FunctionId, Program};
use quod_report::{Sources, Span};

use super::fingerprint::{Fingerprint, Graph, Node, hash};
use super::store::Unit;

/// A Scala program, as one check sees it.
pub struct Scala<'a> {
    program: &'a Program,
    sources: Sources,
    graph: Graph,
    /// The hash of all that bears on a verdict, beside the program.
    options: u64,
}

impl<'a> Scala<'a> {
    pub fn new(
        sources: &Sources,
        program: &'a Program,
        surroundings: Surroundings,
        options: impl Debug,
    ) -> Scala<'a> {
        let graph = Graph::new(sources, program, surroundings);
        Scala { program, sources: sources.clone(), graph, options: hash(format!("{options:?}")) }
    }

    /// The hash of all that a run of the function can depend on.
    pub fn test_key(&self, id: FunctionId) -> u64 {
        // The analysis numbers its own functions after the program's, and any of them may run any code.
        let own = id.index().checked_sub(self.program.functions.len());
        let roots = if own.is_some() { self.program.function_ids().collect() } else { vec![id] };
        hash((self.graph.fingerprint(roots.into_iter().map(Node::Function)).meaning, own, self.options))
    }

    pub fn function(&self, id: FunctionId) -> Unit {
        let (function, fingerprint) = (&self.program[id], self.graph.fingerprint([Node::Function(id)]));
        // A finding quotes the postcondition, and places each hole.
        let mut wording = vec![];
        for clause in &function.ensures {
            clause.walk(&mut |expr| {
                if std::ptr::eq(expr, clause) || matches!(expr.kind, ExprKind::Hole(_)) {
                    let text = self.sources[expr.span.file].text.get(expr.span.range());
                    wording.push((expr.span.start.wrapping_sub(function.span.start), text));
                }
            });
        }
        let meaning = hash((fingerprint.meaning, self.options, wording));
        Unit {
            anchor: function.span,
            extents: vec![function.extent],
            fingerprint: Fingerprint { meaning, ..fingerprint },
        }
    }

    /// A whole run from `entry`, before which initialisers run.
    pub fn run_from(&self, entry: FunctionId) -> Unit {
        let (program, function) = (self.program, &self.program[entry]);
        let roots = std::iter::once(Node::Function(entry)).chain(program.global_ids().map(Node::Global));
        let fingerprint = self.graph.fingerprint(roots);
        let meaning = hash((fingerprint.meaning, self.options, program.short_name(&function.module)));
        Unit {
            anchor: function.span,
            extents: vec![function.extent],
            fingerprint: Fingerprint { meaning, ..fingerprint },
        }
    }

    /// The same, reported at the entry's object.
    pub fn object_of(&self, entry: FunctionId) -> Unit {
        let (module, unit) = (&self.program[entry].module, self.run_from(entry));
        let Some(&(_, anchor)) = self.program.modules.iter().find(|(name, _)| name == module) else {
            return unit;
        };
        let members =
            self.program.functions.iter().filter(|member| member.declared && member.module == *module);
        Unit { anchor, extents: members.map(|member| member.extent).chain([anchor]).collect(), ..unit }
    }
}

pub fn of_rewrite(sources: &Sources, question: &Question, options: impl Debug) -> Unit {
    let content = match &question.rewrite {
        Ok(rewrite) if let Some(rule) = &rewrite.rule => sources.text(rule.span).to_owned(),
        // Functions of IR also rest on declarations and attributes elsewhere, which reading has folded in.
        Ok(rewrite) => {
            let mut rewrite = rewrite.clone();
            for instruction in rewrite.source.instructions.iter_mut().chain(&mut rewrite.target.instructions)
            {
                (instruction.span, instruction.flags_span) = (Span::default(), None);
            }
            format!("{rewrite:?}")
        }
        // A function with memory or calls may rest on anything in its module.
        Err(problem) => {
            let texts = question.functions.iter().flatten().map(|(file, _)| hash(&file.module().source.text));
            format!("{problem:?} {:?}", texts.collect::<Vec<_>>())
        }
    };
    let meaning = hash((&question.name, &question.warnings, content, format!("{options:?}")));
    Unit {
        anchor: question.span,
        extents: question
            .sides
            .map_or(vec![question.span], |[source, target]| vec![question.span.to(source), source, target]),
        fingerprint: Fingerprint { meaning, citations: hash(&sources[question.span.file].text) },
    }
}
