//! Sorts the entry's result into the rows of its distribution.

use std::sync::Arc;

use quod_count::sampled::Comparison;
use quod_ir::Tag;
use quod_math::{Int, Rational};

use super::{Executor, Step, integers};
use crate::value::Value;

const LONGEST_LABEL: usize = 200;

pub enum Results {
    Ignored,
    /// Each value is a row.
    Values,
    /// A number's row is its bits, for a pilot run that looks at its spread.
    Numbers,
    /// Numbers are sorted between these rising edges.
    Bins(Vec<Rational>),
}

impl Executor<'_> {
    pub(super) fn describe_result(&mut self, result: Value) -> Step<Option<(i128, Arc<str>)>> {
        if let Results::Ignored = self.results {
            return Ok(None);
        }
        let result = self.filled(result)?;
        let (order, label) = match (self.results, &result) {
            (Results::Numbers, Value::Int(whole)) => (whole.to_f64().to_bits().into(), String::new()),
            (Results::Numbers, _) => (result.as_float().unwrap_or(f64::NAN).to_bits().into(), String::new()),
            (Results::Bins(edges), _) => self.bin(&result, edges)?,
            (_, Value::Int(_) | Value::Integer(_)) => {
                let whole = self.concrete(&integers::form(&result))?;
                (whole.to_i128().unwrap_or(i128::MAX), whole.to_string())
            }
            _ => {
                let mut label = String::new();
                self.show(result.clone(), &mut label)?;
                (0, label)
            }
        };
        Ok(Some((order, label.into())))
    }

    fn bin(&mut self, result: &Value, edges: &[Rational]) -> Step<(i128, String)> {
        let is_integer = result.is_integer();
        let below = |this: &mut Self, bin: &Int| {
            let edge = &edges[bin.small().expect("it is an index") as usize];
            match is_integer {
                true => this.compare_integers(result, Comparison::Less, &Value::int(edge.floor())),
                false => this.compare_floats(result, Comparison::Less, &Value::decimal(edge.clone())),
            }
        };
        let bin =
            self.bisect(Int::ZERO, Int::from(edges.len() as i64), below)?.small().expect("it is an index")
                as usize;
        // NaN is below no edge, so it would pass for a large number.
        if bin == edges.len()
            && !is_integer
            && !self.compare_floats(&Value::float(f64::NEG_INFINITY), Comparison::AtMost, result)?
        {
            return Ok((bin as i128 + 1, "NaN".into()));
        }
        let shown =
            |edge: &Rational| if is_integer { edge.to_string() } else { edge.to_f64().value().to_string() };
        let label = match (bin.checked_sub(1).map(|at| shown(&edges[at])), edges.get(bin).map(shown)) {
            (Some(from), Some(to)) => format!("{from} until {to}"),
            (Some(from), None) => format!("{from} or more"),
            (None, to) => format!("below {}", to.unwrap_or_default()),
        };
        Ok((bin as i128, label))
    }

    fn show(&mut self, value: Value, label: &mut String) -> Step {
        let (name, parts) = match self.filled(value)? {
            _ if label.len() > LONGEST_LABEL => ("...".into(), None),
            Value::Unit => ("()".into(), None),
            Value::Bool(value) => (value.to_string(), None),
            Value::Int(value) => (value.to_string(), None),
            Value::Integer(value) => (self.concrete(&value.form)?.to_string(), None),
            Value::Object(object) if let Tag::Constructor(ctor) = object.tag => {
                let ctor = &self.model.tree()[ctor];
                (ctor.name.clone(), (!ctor.singleton).then(|| object.fields[..ctor.fields.len()].to_vec()))
            }
            Value::Array(array) => ("Array".into(), Some(self.state.machine.arrays[array].to_vec())),
            // A sampled run could not tell a constant from a real, so no float inside a value is shown.
            _ => ("_".to_owned(), None),
        };
        label.push_str(&name);
        if let Some(parts) = parts {
            label.push('(');
            for (index, part) in parts.into_iter().enumerate().take(LONGEST_LABEL) {
                label.push_str(if index == 0 { "" } else { ", " });
                self.show(part, label)?;
            }
            label.push(')');
        }
        Ok(())
    }
}
