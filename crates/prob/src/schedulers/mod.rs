//! The least and the greatest probability of failure over all schedulers (Luckow, Pasareanu, Dwyer, Filieri and
//! Visser, 2014). Read `tree` first: `search` grows it, `optimum` evaluates it, and `policy` is the result.

mod optimum;
mod policy;
mod search;
mod tree;

pub use policy::Policy;
pub use search::Search;

#[derive(Clone, Copy, PartialEq)]
pub enum Aim {
    Least,
    Greatest,
}

pub const AIMS: [Aim; 2] = [Aim::Least, Aim::Greatest];
