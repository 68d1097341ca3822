//! The tree of what a scheduler can know. All paths that look alike to it share a node, so it must treat them alike.
//! A linear scheduler observes nothing, and its tree has only choices.

use quod_cfg::Way;
use quod_report::{Span, drop_in_background};

use crate::exec::Menu;
use crate::frontier::Frontier;
use crate::mass::Tally;
use crate::walker::Guide;

/// The runs that have ended with this knowledge.
#[derive(Default)]
pub struct Ended {
    pub failure: Tally,
    /// Successful or endless.
    pub harmless: Tally,
    pub cut: Tally,
    pub lost: Tally,
}

pub struct Choice {
    pub span: Span,
    pub menu: Menu,
    pub children: Vec<usize>,
}

#[derive(Default)]
pub struct Node {
    pub parent: usize,
    pub choices_made: usize,
    pub seen: Vec<(Span, Way, usize)>,
    /// One for each menu that is offered here.
    pub choices: Vec<Choice>,
    pub ended: Option<Box<Ended>>,
    pub pending: Option<Box<Frontier>>,
}

/// A node comes after its parent, and the root is the first.
pub struct Tree {
    pub nodes: Vec<Node>,
    /// For a linear scheduler, how many values each element of its sequence can take.
    pub widths: Option<Vec<usize>>,
    /// A menu turned up that is longer than its element was thought to be, so the tree must be grown anew.
    pub is_too_narrow: bool,
}

impl Drop for Tree {
    fn drop(&mut self) {
        if self.nodes.len() > 50_000 {
            drop_in_background(std::mem::take(&mut self.nodes));
        }
    }
}

impl Tree {
    pub fn new(widths: Option<Vec<usize>>) -> Tree {
        Tree { nodes: vec![Node::default()], widths, is_too_narrow: false }
    }

    fn child(&mut self, parent: usize, choices: usize) -> usize {
        self.nodes.push(Node {
            parent,
            choices_made: self.nodes[parent].choices_made + choices,
            ..Node::default()
        });
        self.nodes.len() - 1
    }

    pub fn after(&self, node: usize, span: Span, way: Way) -> Option<usize> {
        self.nodes.get(node)?.seen.iter().find(|seen| (seen.0, seen.1) == (span, way)).map(|seen| seen.2)
    }

    pub fn choice(&self, node: usize, menu: &Menu) -> Option<usize> {
        self.nodes.get(node)?.choices.iter().position(|choice| self.widths.is_some() || choice.menu == *menu)
    }
}

impl Guide for Tree {
    fn observe(&mut self, node: usize, span: Span, way: Way) -> usize {
        self.after(node, span, way).unwrap_or_else(|| {
            let child = self.child(node, 0);
            self.nodes[node].seen.push((span, way, child));
            child
        })
    }

    fn choose(&mut self, node: usize, span: Span, menu: Menu) -> Vec<(usize, usize)> {
        let (options, element) = (menu.options(), self.nodes[node].choices_made);
        let mut width = options;
        if let Some(widths) = &mut self.widths {
            widths.resize(widths.len().max(element + 1), 0);
            self.is_too_narrow |= (1..options).contains(&widths[element]);
            widths[element] = widths[element].max(options);
            width = widths[element];
        }
        let at = self.choice(node, &menu).unwrap_or_else(|| {
            let children = (0..width).map(|_| self.child(node, 1)).collect();
            self.nodes[node].choices.push(Choice { span, menu: menu.clone(), children });
            self.nodes[node].choices.len() - 1
        });
        let choice = &mut self.nodes[node].choices[at];
        if options > choice.menu.options() {
            (choice.span, choice.menu) = (span, menu);
        }
        choice.children.iter().enumerate().map(|(value, &child)| (value.min(options - 1), child)).collect()
    }
}
