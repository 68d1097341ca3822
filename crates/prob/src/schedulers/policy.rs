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
    /// The tests since the last decision that could have gone another way.
    pub after: Vec<(Span, Way)>,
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
            Node(usize, Vec<(Span, Way)>),
            Decision(Decision),
        }
        let (mut decisions, mut pending) = (vec![], vec![Visit::Node(0, vec![])]);
        while let Some(visit) = pending.pop() {
            let (index, after) = match visit {
                Visit::Node(index, after) => (index, after),
                Visit::Decision(decision) => {
                    decisions.push(decision);
                    continue;
                }
            };
            let node = &tree.nodes[index];
            let mut seen = node.seen.clone();
            seen.sort();
            for &(span, way, child) in &seen {
                let is_telling = seen.len() + node.choices.len() > 1;
                pending.push(Visit::Node(
                    child,
                    after.iter().copied().chain(is_telling.then_some((span, way))).collect(),
                ));
            }
            for (at, choice) in node.choices.iter().enumerate() {
                let value = picks.get(&(index, at)).copied().unwrap_or(0);
                pending.push(Visit::Node(choice.children[value], vec![]));
                let described = describe(&choice.menu, value.min(choice.menu.options() - 1), model);
                pending.push(Visit::Decision(Decision {
                    depth: node.choices_made,
                    after: after.clone(),
                    span: choice.span,
                    choice: described,
                    is_of_threads: matches!(choice.menu, Menu::Threads(_)),
                }));
            }
        }
        decisions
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
