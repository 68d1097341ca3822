//! Reads BFC's thread transition systems. Shared state 3 becomes the place `s3`, and local state 3 `l3`.

use std::collections::BTreeSet;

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
    reader.add_moves();
    let option = |name: &str, why: String| Diagnostic::general(format!("in --{name}: {why}"));
    if !targets.is_empty() {
        let given: Result<_, _> = targets.iter().map(|text| reader.target(text)).collect();
        problem.targets = given.map_err(|why| option("target", why))?;
    }
    reader.initial(initial.unwrap_or("0/0")).map_err(|why| option("init", why))?;
    let shared = reader.places.iter().filter(|(key, _)| key.0 == Kind::Shared);
    reader.net.hints = vec![shared.map(|(_, &place)| place).collect()];
    Ok(Problem { net: reader.net, ..problem })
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
    rule_lines: usize,
    /// As in BFC, all `~>` lines from one shared state to another are one rule, and move their threads at once.
    transfers: FxHashMap<(Place, Place), usize>,
    /// A rule, a local state, and one to which the rule may move its threads.
    flows: BTreeSet<(usize, Place, Place)>,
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
        Ok(Target::covering(bag(self.state(text)?.into_iter().map(|place| (place, 1)))))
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
        if arrow != "->" && !broadcasts.is_empty() {
            return Err("only a line with `->` may have broadcasts".into());
        }
        let (shared, from) = (self.place(Kind::Shared, shared)?, self.place(Kind::Local, local)?);
        let (next_shared, to) =
            (self.place(Kind::Shared, next_shared)?, self.place(Kind::Local, next_local)?);
        self.rule_lines += 1;
        let name = format!("r{}", self.rule_lines);
        let mut rule = Rule { span, ..Rule::new(name, vec![(shared, 1)], vec![(next_shared, 1)]) };
        let new = self.net.rules.len();
        if arrow == "~>" {
            let index = *self.transfers.entry((shared, next_shared)).or_insert(new);
            self.net.rules.extend((index == new).then_some(rule));
            self.flows.insert((index, from, to));
            return Ok(());
        }
        rule.pre = bag([(shared, 1), (from, 1)]);
        rule.post = bag([(next_shared, 1), (to, 1), (from, u64::from(arrow == "+>"))]);
        self.net.rules.push(rule);
        for broadcast in broadcasts.chunks(3) {
            let [from, "~>", to] = broadcast else {
                return Err("expected a broadcast such as `1 ~> 2`".into());
            };
            let flow = (new, self.place(Kind::Local, from)?, self.place(Kind::Local, to)?);
            self.flows.insert(flow);
        }
        Ok(())
    }

    fn add_moves(&mut self) {
        for flows in Vec::from_iter(&self.flows).chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (&(rule, from, _), to) = (flows[0], Vec::from_iter(flows.iter().map(|flow| flow.2)));
            self.net.rules[rule].moves.extend((to != [from]).then_some(Move {
                from,
                choice: to.len() > 1,
                to,
            }));
        }
    }
}
