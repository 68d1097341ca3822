//! What a baseline keeps of one bound, and whether another has risen above it though things have been renamed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use quod_infer::{Access, Object, Summary};
use quod_its::{Bound, Growth, Names, Var};
use quod_report::growth_rank;
use serde::{Deserialize, Serialize};

/// The names of the program's variables.
pub type Globals = Arc<BTreeSet<String>>;

#[derive(Clone, Deserialize, Serialize)]
pub struct Growths {
    pub order: String,
    pub growth: String,
    /// In each size alone.
    sizes: BTreeMap<String, String>,
    /// Two sizes that one term multiplies, and its growth in both.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    products: Vec<[String; 3]>,
    parameters: Vec<String>,
    /// For each size, the parameter or the global from which it is reached, and the offsets on the way.
    origins: BTreeMap<String, [String; 2]>,
    #[serde(skip)]
    globals: Globals,
}

impl Growths {
    pub fn of(bound: &Bound, summary: &Summary, parameters: Vec<String>, globals: Globals) -> Growths {
        let shown = bound.rounded(summary);
        let bound = shown.without_deductions(summary);
        let size = |var| (summary.name(var), bound.growth_in(&|other| other == var).to_string());
        let named = |(pair, growth): ([Var; 2], Growth)| {
            product(pair.map(|var| summary.name(var)), growth.to_string())
        };
        let products: BTreeSet<_> = bound.terms().flat_map(|term| products(&term)).map(named).collect();
        let origin = |var: Var| Some((summary.name(var), origin(summary, var.index() as usize)?));
        Growths {
            order: shown.asymptotic(summary),
            growth: bound.growth().to_string(),
            sizes: bound.variables().into_iter().map(size).collect(),
            products: products.into_iter().collect(),
            origins: bound.variables().into_iter().filter_map(origin).collect(),
            parameters,
            globals,
        }
    }

    /// A text that stands where a class of growth should.
    pub fn strange_class(&self) -> Option<&String> {
        let mut classes =
            self.sizes.values().chain([&self.growth]).chain(self.products.iter().map(|it| &it[2]));
        classes.find(|it| growth_rank(it).is_none())
    }

    pub fn has_risen_from(&self, other: &Growths) -> bool {
        self.named_as_in(other).exceeds(other)
    }

    /// Whether it has the parameter, or else the global, that has this name in `other`.
    fn has_variable_of(&self, other: &Growths, name: &String) -> bool {
        if other.parameters.contains(name) {
            self.parameters.contains(name)
        } else {
            self.globals.contains(name)
        }
    }

    /// Whether the same parameters have had their names changed, so that one now has the name of another.
    fn is_shifted_from(&self, other: &Growths) -> bool {
        let is_new = |name: &String| !other.parameters.contains(name);
        self.parameters.len() == other.parameters.len() && self.parameters.iter().any(is_new)
    }

    /// A size that only one of the two has is the same as one that only the other has, if the same offsets lead to it
    /// from the same variable, or from one that has taken the place of a variable that is gone.
    fn named_as_in(&self, other: &Growths) -> Growths {
        let only = |own: &Growths, other: &Growths| {
            let mut origins: Vec<_> =
                own.origins.clone().into_iter().filter(|it| !other.sizes.contains_key(&it.0)).collect();
            origins.sort_by_key(|it| own.parameters.iter().position(|name| *name == it.1[0]));
            origins
        };
        let (mut theirs, mut names) = (only(other, self), BTreeMap::new());
        for (size, [root, way]) in only(self, other) {
            let position = |of: &Growths, name: &String| of.parameters.iter().position(|it| it == name);
            let is_in_place = |old| position(self, &root).is_some_and(|at| Some(at) == position(other, old));
            let is_renamed = |old| {
                !self.has_variable_of(other, old) && !other.has_variable_of(self, &root)
                    || self.is_shifted_from(other) && is_in_place(old)
            };
            let same = theirs
                .iter()
                .position(|(_, [old, old_way])| *old_way == way && (*old == root || is_renamed(old)));
            names.extend(same.map(|at| (size, theirs.remove(at).0)));
        }
        let named = |size: &String| names.get(size).unwrap_or(size).clone();
        Growths {
            sizes: self.sizes.iter().map(|(size, growth)| (named(size), growth.clone())).collect(),
            products: self
                .products
                .iter()
                .map(|[a, b, growth]| product([a, b].map(named), growth.clone()))
                .collect(),
            ..self.clone()
        }
    }

    fn exceeds(&self, other: &Growths) -> bool {
        let alone = |size: &String| growth_rank(other.sizes.get(size).map_or("1", |it| it));
        let rose = |(size, growth): (&String, &String)| growth_rank(growth) > alone(size);
        // `a^2 + b^2` covers `a * b`.
        let is_new = |[a, b, growth]: &[String; 3]| {
            let covers = |old: &[String; 3]| {
                (&old[0], &old[1]) == (a, b) && growth_rank(&old[2]) >= growth_rank(growth)
            };
            !other.products.iter().any(covers) && (rose((a, growth)) || rose((b, growth)))
        };
        growth_rank(&self.growth) > growth_rank(&other.growth)
            || self.sizes.iter().any(rose)
            || self.products.iter().any(is_new)
    }
}

/// The pairs of variables that a term multiplies, each with its growth in both.
fn products(term: &Bound) -> Vec<([Var; 2], Growth)> {
    let (all, growth) = (term.variables(), |some: &[Var]| term.growth_in(&|var| some.contains(&var)));
    let pairs = all.iter().enumerate().flat_map(|(at, &a)| all[at + 1..].iter().map(move |&b| [a, b]));
    let is_product = |&([a, b], ref both): &([Var; 2], Growth)| {
        let least = growth(&[a]).min(growth(&[b]));
        Growth::CONSTANT < least && least < *both
    };
    pairs.map(|pair| (pair, growth(&pair))).filter(is_product).collect()
}

fn product([a, b]: [String; 2], growth: String) -> [String; 3] {
    [a.clone().min(b.clone()), a.max(b), growth]
}

/// The variable from which an input is reached, and the way from there, with no name in it.
fn origin(summary: &Summary, input: usize) -> Option<[String; 2]> {
    let variable = |name: &str| {
        let mut words = name.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        words.find(|word| !["", "strlen", "largest"].contains(word)).unwrap_or_default().to_owned()
    };
    let own = summary.inputs.get(input)?;
    let (object, step) = match own.access {
        // A parameter may come in several words.
        Access::Param(_) => {
            let earlier = summary.inputs[..input].iter().filter(|it| matches!(it.access, Access::Param(_)));
            let word = earlier.filter(|it| variable(&it.name) == variable(&own.name)).count();
            return Some([variable(&own.name), word.to_string()]);
        }
        Access::Field(object, offset, _) => (object, format!("+{offset}")),
        Access::Largest(object, element, _) => (object, format!(" largest {}", element.offset)),
        Access::Length(object) => (object, " strlen".into()),
        Access::Nodes(object) => (object, " nodes".into()),
        Access::Extent(object) => (object, " extent".into()),
        Access::Count([start, _]) => (Object::Input(start), " count".into()),
        Access::Lent => return None,
    };
    let [root, way] = match object {
        Object::Input(pointer) => origin(summary, pointer)?,
        Object::Static(_) => [variable(&own.name), "0".into()],
    };
    Some([root, way + &step])
}
