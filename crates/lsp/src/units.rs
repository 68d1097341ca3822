//! Cuts a text into the units that are checked, and remembered, one by one.

use quod_ir::{ExprKind, FunctionId, FunctionKind, Program, components};
use quod_llvm::Question;
use quod_report::{Sources, Span};

use crate::fingerprint::{Fingerprint, Graph, Node, hash};
use crate::memory::Unit;
use crate::settings::Settings;

/// A Scala program, as one check sees it.
pub struct Scala<'a> {
    pub sources: &'a Sources,
    pub program: &'a Program,
    pub graph: &'a Graph,
    pub settings: &'a Settings,
}

impl Scala<'_> {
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
        let meaning = hash((fingerprint.meaning, self.settings.hash(), wording));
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
        let meaning = hash((fingerprint.meaning, self.settings.hash(), program.short_name(&function.module)));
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

    /// The user's functions that no function mentions, other than in a recursion with them.
    pub fn uncalled(&self) -> Vec<FunctionId> {
        let program = self.program;
        let callees = |id| {
            let function = |node: &Node| if let Node::Function(callee) = node { Some(*callee) } else { None };
            self.graph.mentions(Node::Function(id)).iter().filter_map(function).collect()
        };
        let callees: Vec<Vec<FunctionId>> = program.function_ids().map(callees).collect();
        let (mut called, mut found) = (vec![false; callees.len()], vec![]);
        for component in components(&callees).into_iter().rev() {
            let is_nested = |id: &FunctionId| {
                let holds = |outer: Span| {
                    outer.file == program[*id].span.file
                        && outer.range().contains(&program[*id].span.range().start)
                };
                component.iter().any(|other| other != id && holds(program[*other].extent))
            };
            if component.iter().all(|id| !called[id.index()]) {
                found.extend(component.iter().filter(|id| !is_nested(id)));
            }
            component.iter().flat_map(|id| &callees[id.index()]).for_each(|id| called[id.index()] = true);
        }
        found.retain(|&id: &FunctionId| {
            program[id].declared && program[id].kind == FunctionKind::Plain && !program[id].attributes.inline
        });
        found.sort();
        found
    }
}

pub fn of_rewrite(sources: &Sources, question: &Question) -> Unit {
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
        Err(problem) => format!("{problem:?}"),
    };
    let meaning = hash((&question.name, &question.warnings, content));
    Unit {
        anchor: question.span,
        extents: question
            .sides
            .map_or(vec![question.span], |[source, target]| vec![question.span.to(source), source, target]),
        fingerprint: Fingerprint { meaning, citations: hash(&sources[question.span.file].text) },
    }
}
