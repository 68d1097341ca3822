//! One scheduler: the option that it takes at each choice of the tree.

use quod_cfg::Way;
use quod_report::Span;
use rustc_hash::FxHashMap;

use super::tree::Tree;
use crate::exec::Menu;
use crate::model::Model;
use crate::walker::Guide;

/// By node and the place of the menu in it.
pub type Picks = FxHashMap<(usize, usize), usize>;

/// Where its tree ends, or if it has none, it takes the first option.
#[derive(Clone, Copy, Default)]
pub struct Policy<'a>(pub(super) Option<(&'a Tree, &'a Picks)>);

pub struct Decision {
    /// How many decisions come before it in a run.
    pub depth: usize,
    node: usize,
    pub span: Span,
    pub choice: String,
    pub is_of_threads: bool,
}

const UNKNOWN: usize = usize::MAX;

impl Guide for Policy<'_> {
    fn observe(&mut self, node: usize, span: Span, way: Way) -> usize {
        self.0.and_then(|(tree, _)| tree.after(node, span, way)).unwrap_or(UNKNOWN)
    }

    fn choose(&mut self, node: usize, _: Span, menu: Menu) -> Vec<(usize, usize)> {
        let picked = self.0.and_then(|(tree, picks)| {
            let at = tree.choice(node, &menu)?;
            let value = picks.get(&(node, at)).copied().unwrap_or(0);
            Some((value.min(menu.options() - 1), tree.nodes[node].choices[at].children[value]))
        });
        vec![picked.unwrap_or((0, UNKNOWN))]
    }
}

impl Policy<'_> {
    /// Depth first, so each decision follows the one that led to it.
    pub fn decisions(&self, model: &Model) -> Vec<Decision> {
        let Some((tree, picks)) = self.0 else { return vec![] };
        enum Visit {
            Node(usize),
            Decision(Decision),
        }
        let (mut decisions, mut pending) = (vec![], vec![Visit::Node(0)]);
        while let Some(visit) = pending.pop() {
            let index = match visit {
                Visit::Node(index) => index,
                Visit::Decision(decision) => {
                    decisions.push(decision);
                    continue;
                }
            };
            let node = &tree.nodes[index];
            let mut seen = node.seen.clone();
            seen.sort();
            pending.extend(seen.iter().map(|seen| Visit::Node(seen.2)));
            for (at, choice) in node.choices.iter().enumerate() {
                let value = picks.get(&(index, at)).copied().unwrap_or(0);
                pending.push(Visit::Node(choice.children[value]));
                let described = describe(&choice.menu, value.min(choice.menu.options() - 1), model);
                pending.push(Visit::Decision(Decision {
                    depth: node.choices_made,
                    node: index,
                    span: choice.span,
                    choice: described,
                    is_of_threads: matches!(choice.menu, Menu::Threads(_)),
                }));
            }
        }
        decisions
    }

    /// The tests since the last decision that could have gone another way.
    pub fn tests_before(&self, decision: &Decision) -> Vec<(Span, Way)> {
        let (Some((tree, _)), mut at, mut tests) = (self.0, decision.node, vec![]) else { return vec![] };
        while let parent = &tree.nodes[tree.nodes[at].parent]
            && let Some(&(span, way, _)) = parent.seen.iter().find(|seen| seen.2 == at)
        {
            tests.extend((parent.seen.len() + parent.choices.len() > 1).then_some((span, way)));
            at = tree.nodes[at].parent;
        }
        tests.reverse();
        tests
    }
}

fn describe(menu: &Menu, option: usize, model: &Model) -> String {
    match menu {
        Menu::Boolean => (option == 1).to_string(),
        Menu::Integers(first, _) => (first + option as i64).to_string(),
        Menu::Threads(options) => {
            let (buffer, Some(task)) = options[option] else {
                return format!("go on in buffer {}", options[option].0);
            };
            let place = match options.iter().filter(|other| **other == options[option]).count() {
                1 => String::new(),
                _ => format!(
                    " number {}",
                    options[..=option].iter().filter(|other| **other == options[option]).count()
                ),
            };
            let buffer = if buffer == 0 { String::new() } else { format!(" in buffer {buffer}") };
            format!("start {}{place}{buffer}", quod_ir::show_function(model.tree(), task))
        }
    }
}
