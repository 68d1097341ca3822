//! Evidence as JSON, in the names of the net. `docs/net-reference.md` describes it.

use rustc_hash::FxHashMap;
use serde_json::{Map, Value, json};

use crate::analysis::Property;
use crate::evidence::{Block, Case, Certificate, Evidence, Inequality, Pump, Separator, Step, Trace};
use crate::net::{Bag, Net, OMEGA, Place, Tokens, bag};

/// That of the certificates which are written.
pub const VERSION: u64 = 1;

/// The text of a certificate file.
pub fn write(net: &Net, property: Property, evidence: &Evidence) -> String {
    let mut file = json!({"format": "quod-net-certificate", "version": VERSION, "property": property.name()});
    fields(net, evidence).into_iter().for_each(|(key, value)| file[key] = value);
    format!("{file}\n")
}

/// The evidence as fields of JSON, in the names of the net.
pub fn fields(net: &Net, evidence: &Evidence) -> Vec<(&'static str, Value)> {
    let writer = Writer(net);
    match evidence {
        Evidence::Trace(trace) => writer.trace(trace),
        Evidence::Invariant(certificate) => vec![("certificate", writer.certificate(certificate))],
        Evidence::Pump(Pump { stem, round, place }) => {
            let pump = vec![("loop", writer.steps(round).into()), ("unbounded", net.name(*place).into())];
            [if round.is_empty() { vec![] } else { writer.trace(stem) }, pump].concat()
        }
        Evidence::Bounds { bounds, certificate } => {
            let bounds: Bag = (0..).zip(bounds.iter().copied()).collect();
            vec![("bounds", writer.bag(&bounds)), ("certificate", writer.certificate(certificate))]
        }
    }
}

struct Writer<'a>(&'a Net);

impl Writer<'_> {
    fn bag(&self, bag: &Bag) -> Value {
        let count = |n: Tokens| if n == OMEGA { json!("omega") } else { json!(n) };
        Value::Object(bag.iter().map(|&(place, n)| (self.0.name(place).into(), count(n))).collect())
    }

    fn bags(&self, bags: &[Bag]) -> Value {
        bags.iter().map(|bag| self.bag(bag)).collect()
    }

    fn places(&self, places: &[Place]) -> Value {
        places.iter().map(|&place| self.0.name(place)).collect()
    }

    fn traps(&self, traps: &[(u64, Vec<Place>)]) -> Value {
        traps.iter().map(|(n, trap)| json!({"factor": n, "places": self.places(trap)})).collect()
    }

    fn steps(&self, steps: &[Step]) -> Vec<Value> {
        let step = |step: &Step| {
            let mut value = json!({"rule": self.0.rules[step.rule].name});
            if step.times != 1 {
                value["times"] = step.times.into();
            }
            if !step.choices.is_empty() {
                let choice = |&(from, to, n): &_| json!({"from": self.0.name(from), "to": self.0.name(to), "tokens": n});
                value["choices"] = step.choices.iter().map(choice).collect();
            }
            value
        };
        steps.iter().map(step).collect()
    }

    fn trace(&self, trace: &Trace) -> Vec<(&'static str, Value)> {
        let block = |block: &Block| match block.times {
            1 => self.steps(&block.steps),
            times => vec![json!({"repeat": self.steps(&block.steps), "times": times})],
        };
        vec![("initial", self.bag(&trace.initial)), ("trace", trace.blocks.iter().flat_map(block).collect())]
    }

    fn certificate(&self, certificate: &Certificate) -> Value {
        let object = |fields: Vec<(&str, Value)>| {
            Value::Object(fields.into_iter().map(|(k, v)| (k.into(), v)).collect())
        };
        match certificate {
            Certificate::Excluded { empty, inequalities, basis } => {
                let inequality = |inequality: &Inequality| {
                    let traps = self.traps(&inequality.traps);
                    json!({"weights": self.bag(&inequality.weights), "traps": traps, "bound": inequality.bound})
                };
                object(vec![
                    ("kind", "excluded".into()),
                    ("empty", self.places(empty)),
                    ("inequalities", inequalities.iter().map(inequality).collect()),
                    ("basis", self.bags(basis)),
                ])
            }
            Certificate::Covered { ignored, markings } => object(vec![
                ("kind", "covered".into()),
                ("ignored", self.places(ignored)),
                ("markings", self.bags(markings)),
            ]),
            Certificate::Cases { separators, disabled, cases } => {
                let separator = |it: &Separator| {
                    let weights: Map<_, _> =
                        it.weights.iter().map(|&(place, n)| (self.0.name(place).into(), n.into())).collect();
                    json!({"weights": weights, "traps": self.traps(&it.traps), "bound": it.bound})
                };
                let guard = |&(rule, index): &(usize, usize)| json!({"rule": self.0.rules[rule].name, "inequality": index});
                let case = |case: &Case| match *case {
                    Case::Empty => json!("empty"),
                    Case::Separated(index) => json!({"inequality": index}),
                    Case::Split(rule) => json!({"rule": self.0.rules[rule].name}),
                };
                object(vec![
                    ("kind", "cases".into()),
                    ("inequalities", separators.iter().map(separator).collect()),
                    ("disabled", disabled.iter().map(guard).collect()),
                    ("cases", cases.iter().map(case).collect()),
                ])
            }
            Certificate::Listed { markings } => {
                object(vec![("kind", "listed".into()), ("markings", self.bags(markings))])
            }
        }
    }
}

type Read<T> = Result<T, String>;

/// The property and the evidence that a saved certificate holds.
pub fn read(net: &Net, file: &Value) -> Read<(Property, Evidence)> {
    if file["format"] != "quod-net-certificate" {
        return Err("this is not a certificate of `quod net`".into());
    }
    if file["version"] != VERSION {
        return Err(format!(
            "the certificate has version {}, and this quod reads version {VERSION}",
            file["version"]
        ));
    }
    let reader = Reader {
        places: net.places.iter().map(String::as_str).zip(0..).collect(),
        rules: net.rules.iter().map(|rule| rule.name.as_str()).zip(0..).collect(),
    };
    let property = Property::ALL.into_iter().find(|property| file["property"] == property.name());
    let property = property.ok_or_else(|| format!("{} is no property", file["property"]))?;
    let has = |key: &str| !file[key].is_null();
    let evidence = match property {
        Property::Bounded if has("bounds") => {
            let given = reader.bag(&file["bounds"])?;
            let bounds =
                (0..net.places.len() as Place).map(|place| crate::net::tokens(&given, place)).collect();
            Evidence::Bounds { bounds, certificate: reader.certificate(&file["certificate"])? }
        }
        Property::Bounded => Evidence::Pump(Pump {
            stem: if has("trace") { reader.trace(file)? } else { Trace::default() },
            round: each(&file["loop"], |step| reader.step(step))?,
            place: reader.place(&file["unbounded"])?,
        }),
        _ if has("trace") => Evidence::Trace(reader.trace(file)?),
        _ => Evidence::Invariant(reader.certificate(&file["certificate"])?),
    };
    Ok((property, evidence))
}

fn unexpected(what: &str, value: &Value) -> String {
    format!("expected {what}, found `{}`", super::shortened(&value.to_string()))
}

fn each<T>(list: &Value, read: impl Fn(&Value) -> Read<T>) -> Read<Vec<T>> {
    list.as_array().ok_or_else(|| unexpected("a list", list))?.iter().map(read).collect()
}

fn count(value: &Value) -> Read<u64> {
    value.as_u64().ok_or_else(|| unexpected("a whole number", value))
}

struct Reader<'a> {
    places: FxHashMap<&'a str, Place>,
    rules: FxHashMap<&'a str, usize>,
}

impl Reader<'_> {
    fn named(&self, name: &str) -> Read<Place> {
        self.places.get(name).copied().ok_or_else(|| format!("the net has no place `{name}`"))
    }

    fn place(&self, name: &Value) -> Read<Place> {
        self.named(name.as_str().ok_or_else(|| unexpected("a place", name))?)
    }

    fn places(&self, names: &Value) -> Read<Vec<Place>> {
        each(names, |name| self.place(name))
    }

    fn bag(&self, value: &Value) -> Read<Bag> {
        let entries: &Map<_, _> = value.as_object().ok_or_else(|| unexpected("a marking", value))?;
        let entry = |(name, n): (&String, &Value)| {
            Ok((self.named(name)?, if n == "omega" { OMEGA } else { count(n)? }))
        };
        Ok(bag(entries.iter().map(entry).collect::<Read<Bag>>()?))
    }

    fn rule(&self, name: &Value) -> Read<usize> {
        let rule = name.as_str().and_then(|name| self.rules.get(name));
        rule.copied().ok_or_else(|| format!("the net has no rule {name}"))
    }

    fn traps(&self, traps: &Value) -> Read<Vec<(u64, Vec<Place>)>> {
        each(traps, |trap| Ok((count(&trap["factor"])?, self.places(&trap["places"])?)))
    }

    fn cases(&self, value: &Value) -> Read<Certificate> {
        let integer = |value: &Value| value.as_i64().ok_or_else(|| unexpected("an integer", value));
        let separator = |value: &Value| {
            let weights =
                value["weights"].as_object().ok_or_else(|| unexpected("weights", &value["weights"]))?;
            let weights =
                weights.iter().map(|(name, n)| Ok((self.named(name)?, integer(n)?))).collect::<Read<_>>()?;
            Ok(Separator { weights, traps: self.traps(&value["traps"])?, bound: integer(&value["bound"])? })
        };
        let index = |value: &Value| Ok(count(&value["inequality"])? as usize);
        let case = |value: &Value| match value.get("rule") {
            Some(rule) => self.rule(rule).map(Case::Split),
            None if value == "empty" => Ok(Case::Empty),
            None => index(value).map(Case::Separated),
        };
        Ok(Certificate::Cases {
            separators: each(&value["inequalities"], separator)?,
            disabled: each(&value["disabled"], |value| Ok((self.rule(&value["rule"])?, index(value)?)))?,
            cases: each(&value["cases"], case)?,
        })
    }

    fn step(&self, value: &Value) -> Read<Step> {
        let choice = |c: &Value| Ok((self.place(&c["from"])?, self.place(&c["to"])?, count(&c["tokens"])?));
        Ok(Step {
            rule: self.rule(&value["rule"])?,
            times: value.get("times").map_or(Ok(1), count)?,
            choices: value.get("choices").map_or(Ok(vec![]), |choices| each(choices, choice))?,
        })
    }

    fn trace(&self, file: &Value) -> Read<Trace> {
        let block = |value: &Value| match value.get("repeat") {
            Some(steps) => {
                Ok(Block { steps: each(steps, |step| self.step(step))?, times: count(&value["times"])? })
            }
            None => Ok(Block { steps: vec![self.step(value)?], times: 1 }),
        };
        Ok(Trace { initial: self.bag(&file["initial"])?, blocks: each(&file["trace"], block)? })
    }

    fn certificate(&self, value: &Value) -> Read<Certificate> {
        let bags = |key: &str| each(&value[key], |marking| self.bag(marking));
        let inequality = |value: &Value| {
            let traps = self.traps(&value["traps"])?;
            Ok(Inequality { weights: self.bag(&value["weights"])?, traps, bound: count(&value["bound"])? })
        };
        match value["kind"].as_str() {
            Some("excluded") => Ok(Certificate::Excluded {
                empty: self.places(&value["empty"])?,
                inequalities: each(&value["inequalities"], inequality)?,
                basis: bags("basis")?,
            }),
            Some("covered") => Ok(Certificate::Covered {
                ignored: self.places(&value["ignored"])?,
                markings: bags("markings")?,
            }),
            Some("cases") => self.cases(value),
            Some("listed") => Ok(Certificate::Listed { markings: bags("markings")? }),
            _ => Err(unexpected("a kind of certificate", &value["kind"])),
        }
    }
}
