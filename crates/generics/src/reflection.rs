//! Finds the functions that may ask what a type is, for which no one instance speaks. Calls are followed by name alone.

use std::collections::{HashMap, HashSet};

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;

use crate::modules::{Found, Owner};
use crate::substitution::is_primitive;

const QUESTIONS: &str = "size_of size_of_val align_of align_of_val needs_drop offset_of Layout align_to align_to_mut
    byte_offset_from transmute_copy TypeId type_id type_name type_name_of_val downcast downcast_ref downcast_mut is
    discriminant discriminant_value variant_count is_aligned is_aligned_to align_offset dangling dangling_mut";

/// For each generic function.
pub fn reflective(found: &Found) -> Vec<bool> {
    // The names by which each item is reached, and the items that mention each name.
    let (mut names, mut users) = (vec![], HashMap::<String, Vec<usize>>::new());
    let mut add = |own: Vec<String>, text: TokenStream| {
        mentions(text, &mut |name| users.entry(name).or_default().push(names.len()));
        names.push(own);
    };
    for generic in &found.generics {
        let (mut own, mut text) = (vec![generic.signature.ident.to_string()], generic.body.clone());
        generic.signature.inputs.to_tokens(&mut text);
        generic.signature.output.to_tokens(&mut text);
        if let Owner::Impl { of, implemented, .. } = &generic.owner {
            of.to_tokens(&mut text);
            // A trait's method can be called with no mention of it, as `drop` and `next` are.
            own.extend(generic.owner_name().filter(|_| implemented.is_some()));
        }
        add(own, text);
    }
    found.definitions.iter().for_each(|(name, text)| add(vec![name.clone()], text.clone()));
    let (mut reached, mut pending) = (HashSet::new(), QUESTIONS.split_whitespace().collect::<Vec<_>>());
    while let Some(name) = pending.pop() {
        for user in users.remove(name).into_iter().flatten().filter(|&user| reached.insert(user)) {
            pending.extend(names[user].iter().map(String::as_str));
        }
    }
    (0..found.generics.len()).map(|index| reached.contains(&index)).collect()
}

/// Leaves out a question about a primitive type, as in `size_of::<u64>()`.
fn mentions(text: TokenStream, mention: &mut impl FnMut(String)) {
    let tokens: Vec<_> = text.into_iter().collect();
    for (index, token) in tokens.iter().enumerate() {
        match (token, &tokens[index + 1..]) {
            (TokenTree::Group(group), _) => mentions(group.stream(), mention),
            (TokenTree::Ident(name), [_, _, _, TokenTree::Ident(of), ..])
                if (name == "size_of" || name == "align_of") && is_primitive(&of.to_string()) => {}
            (TokenTree::Ident(name), _) => mention(name.to_string()),
            _ => {}
        }
    }
}
