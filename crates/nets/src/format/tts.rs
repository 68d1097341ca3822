//! Reads BFC's thread transition systems. Shared state 3 becomes the place `s3`, and local state 3 `l3`.

use std::collections::BTreeMap;

use quod_report::{Diagnostic, FileId, Sources, Span};
use rustc_hash::FxHashMap;

use super::{Problem, number};
use crate::net::{Initial, Move, Net, OMEGA, Place, Rule, Target, bag};

/// `targets` replace those of the file. Without `initial`, the shared state is 0 and any number of threads are in 0.
pub fn read(
    sources: &Sources,
    file: FileId,
    targets: &[String],
    initial: Option<&str>,
) -> Result<Problem, Diagnostic> {
    let mut reader = Reader::default();
    let mut problem = Problem { span: Span::new(file, 0..0), ..Problem::default() };
    let (mut start, mut has_header) = (0, false);
    for line in sources[file].text.split_inclusive(['\n', '\r']) {
        let content = line.split('#').next().unwrap_or_default().trim_end();
        let span = Span::new(file, start..start + content.len());
        start += line.len();
        let read = if content.is_empty() {
            Ok(())
        } else if !std::mem::replace(&mut has_header, true) {
            reader.header(content)
        } else if content.contains('|') {
            problem.span = span;
            reader.target(content).map(|target| problem.targets.push(target))
        } else {
            reader.rule(content, span)
        };
        read.map_err(|why| Diagnostic::at(span, why))?;
    }
    if !has_header {
        return Err(Diagnostic::at(problem.span, "expected the numbers of shared and of local states"));
    }
    let option = |name: &str, why: String| Diagnostic::general(format!("in --{name}: {why}"));
    if !targets.is_empty() {
        let given: Result<_, _> = targets.iter().map(|text| reader.target(text)).collect();
        problem.targets = given.map_err(|why| option("target", why))?;
    }
    reader.initial(initial.unwrap_or("0/0")).map_err(|why| option("init", why))?;
    let shared = reader.places.iter().filter(|(key, _)| key.0 == Kind::Shared);
    reader.net.hints = vec![shared.map(|(_, &place)| place).collect()];
    Ok(Problem { net: reader.net, warnings: reader.warnings, ..problem })
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Shared,
    Local,
}

#[derive(Default)]
struct Reader {
    net: Net,
    /// How many shared and local states there are. Only those that occur get a place.
    counts: [u64; 2],
    places: FxHashMap<(Kind, u64), Place>,
    warnings: Vec<String>,
}

impl Reader {
    fn header(&mut self, line: &str) -> Result<(), String> {
        let [shared, local] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err("expected the numbers of shared and of local states".into());
        };
        self.counts = [number(shared)?, number(local)?];
        Ok(())
    }

    fn place(&mut self, kind: Kind, text: &str) -> Result<Place, String> {
        let (state, count) = (number(text.trim())?, self.counts[kind as usize]);
        let word = if kind == Kind::Shared { "shared" } else { "local" };
        if state >= count {
            return Err(format!("there is no {word} state {state}: the first line declares {count}, from 0"));
        }
        let add = || self.net.add_place(format!("{}{state}", &word[..1]), Initial::exactly(0));
        Ok(*self.places.entry((kind, state)).or_insert_with(add))
    }

    fn locals(&mut self, list: &str) -> Result<Vec<Place>, String> {
        if list.trim().is_empty() {
            return Ok(vec![]);
        }
        list.split(',').map(|state| self.place(Kind::Local, state)).collect()
    }

    /// `s|a,b`
    fn state(&mut self, text: &str) -> Result<Vec<Place>, String> {
        let (shared, locals) = text.split_once('|').unwrap_or((text, ""));
        Ok([vec![self.place(Kind::Shared, shared)?], self.locals(locals)?].concat())
    }

    fn target(&mut self, text: &str) -> Result<Target, String> {
        if !text.contains('|') {
            return Err(format!(
                "expected a shared state and local states such as `2|0,1,1`, found `{text}`"
            ));
        }
        // A target that is meant for a family of systems may name states that this one lacks.
        let states = self.state(text).or_else(|why| {
            let counts = std::mem::replace(&mut self.counts, [u64::MAX; 2]);
            let states = self.state(text);
            self.counts = counts;
            self.warnings.push(format!("the target cannot be reached because {why}"));
            states
        });
        Ok(Target::covering(bag(states?.into_iter().map(|place| (place, 1)))))
    }

    fn initial(&mut self, text: &str) -> Result<(), String> {
        let (counted, any_number) = text.split_once('/').unwrap_or((text, ""));
        for place in self.state(counted)? {
            self.net.initial[place as usize] = Initial::exactly(self.net.initial[place as usize].least + 1);
        }
        for place in self.locals(any_number)? {
            self.net.initial[place as usize].most = OMEGA;
        }
        Ok(())
    }

    fn rule(&mut self, line: &str, span: Span) -> Result<(), String> {
        let spaced = line.replace("->", " -> ").replace("+>", " +> ").replace("~>", " ~> ");
        let words: Vec<&str> = spaced.split_whitespace().collect();
        let [shared, local, arrow @ ("->" | "+>" | "~>"), next_shared, next_local, ref broadcasts @ ..] =
            words[..]
        else {
            return Err("expected `s l -> s l`, with `->`, `+>` or `~>`".into());
        };
        let (mut pre, from) = (vec![(self.place(Kind::Shared, shared)?, 1)], self.place(Kind::Local, local)?);
        let (mut post, to) =
            (vec![(self.place(Kind::Shared, next_shared)?, 1)], self.place(Kind::Local, next_local)?);
        let mut destinations: BTreeMap<Place, Vec<Place>> = BTreeMap::new();
        if arrow == "~>" {
            destinations.insert(from, vec![to]);
        } else {
            pre.push((from, 1));
            post.extend([(to, 1), (from, u64::from(arrow == "+>"))]);
        }
        for broadcast in broadcasts.chunks(3) {
            let [from, "~>", to] = broadcast else {
                return Err("expected a broadcast such as `1 ~> 2`".into());
            };
            let (from, to) = (self.place(Kind::Local, from)?, self.place(Kind::Local, to)?);
            destinations.entry(from).or_default().push(to);
        }
        let as_move = |(from, mut to): (Place, Vec<Place>)| {
            to.sort_unstable();
            to.dedup();
            (to != [from]).then_some(Move { from, choice: to.len() > 1, to })
        };
        let moves = destinations.into_iter().filter_map(as_move).collect();
        let name = format!("r{}", self.net.rules.len() + 1);
        self.net.rules.push(Rule { span, moves, ..Rule::new(name, bag(pre), bag(post)) });
        Ok(())
    }
}
