//! An initialiser that quod cannot lower, such as `val name = "x"`, need not spoil the runs that never read it. Only
//! its text is known, so it is passed over only if that is plain data, which can neither act nor throw.

use quod_ir::{Function, Program};
use quod_report::Sources;

use crate::lexer::{Kind, Token, lex};

const WORDS_OF_DATA: [&str; 16] = [
    "Array", "Boolean", "Char", "Double", "Int", "List", "Long", "Map", "Nil", "None", "Option", "Seq",
    "Set", "Some", "String", "Vector",
];
const MARKS_OF_DATA: [&str; 14] =
    ["=", ":", ",", "(", ")", "[", "]", "+", "-", "->", "_", "true", "false", "null"];

pub fn pass_over_harmless(program: &mut Program, sources: &Sources) {
    for id in program.global_ids().map(|id| program[id].initialiser).collect::<Vec<_>>() {
        if program[id].unsupported.is_some() {
            program[id].attributes.on_demand = is_plain_data(program, sources, &program[id]);
        }
    }
}

fn is_plain_data(program: &Program, sources: &Sources, initialiser: &Function) -> bool {
    let extent = initialiser.extent;
    let Ok(tokens) = lex(sources.text(extent), extent.file) else { return false };
    let value = match &tokens[..] {
        [keyword, _name, rest @ ..] if ["val", "var"].contains(&keyword.text) => rest,
        _ => return false,
    };
    let is_the_users = |word: &str| {
        let defines = |function: &Function| {
            function.declared
                && function.module.split('.').chain(function.name.split('.')).any(|part| part == word)
        };
        program.functions.iter().any(defines)
    };
    let is_data = |token: &Token| match token.kind {
        Kind::Number | Kind::End => true,
        // Code can stand in a string, after a `$`.
        Kind::Text => !token.text.contains('$'),
        Kind::Word | Kind::Quoted => WORDS_OF_DATA.contains(&token.text) && !is_the_users(token.text),
        Kind::Keyword | Kind::Operator => MARKS_OF_DATA.contains(&token.text),
    };
    // As in `Seq(1)(5)`, `Nil(0)` or `"ab"(5)`.
    let indexes = |pair: &[Token]| {
        pair[1].text == "(" && (pair[0].kind == Kind::Text || [")", "Nil"].contains(&pair[0].text))
    };
    value.iter().all(is_data) && !value.windows(2).any(indexes)
}
