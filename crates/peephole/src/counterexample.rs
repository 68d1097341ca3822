//! Shows a counterexample, as lines of text and as JSON.

use dashu::integer::UBig;
use quod_alive::Rewrite;
use quod_alive::interpret::{End, InputLane};
use quod_alive::ir::{Function, InputKind};
use quod_alive::types::Type;
use quod_llvm::op::{Op, Orders};
use quod_llvm::semantics::float;
use quod_llvm::semantics::integer::signed;
use quod_llvm::semantics::{Choice, Lane};
use serde_json::{Value, json};

use crate::replay::{Counterexample, Failure, Trace};

const MAX_USES_SHOWN: usize = 8;
/// The bits that one section shows, where each lane counts for 512 more. Text takes far more memory than bits.
const MAX_BITS_SHOWN: usize = 1 << 23;

struct Row {
    name: String,
    ty: String,
    text: String,
    lanes: Vec<Value>,
}

fn scalar(ty: &Type, bits: &UBig) -> (String, Value) {
    let hex = format!("0x{bits:0digits$X}", digits = ty.bits().div_ceil(4) as usize);
    match ty {
        Type::Float(format) => {
            let number = float::show(*format, bits);
            (format!("{hex} ({number})"), json!({"hex": hex, "float": number}))
        }
        _ => {
            let signed = signed(bits, ty.bits());
            (
                format!("{hex} ({bits}, {signed})"),
                json!({"hex": hex, "unsigned": bits.to_string(), "signed": signed.to_string()}),
            )
        }
    }
}

fn row(name: &str, ty: &Type, lanes: impl Iterator<Item = InputLane>) -> Row {
    let lane = |(lane, ty): (InputLane, &Type)| match lane {
        InputLane::Bits(bits) => scalar(ty, &bits),
        InputLane::Poison => ("poison".into(), json!("poison")),
        InputLane::Undef => ("undef".into(), json!("undef")),
        InputLane::OneOf(members) => {
            let (texts, values): (Vec<_>, Vec<_>) = members.iter().map(|bits| scalar(ty, bits)).unzip();
            (format!("partly undef: {}", texts.join(" or ")), json!({"one_of": values}))
        }
    };
    let (texts, lanes): (Vec<String>, Vec<Value>) = lanes.zip(ty.lanes()).map(lane).unzip();
    let text = if ty.lanes() == [ty] { texts.concat() } else { format!("<{}>", texts.join(", ")) };
    Row { name: name.into(), ty: ty.to_string(), text, lanes }
}

fn value_row(name: &str, ty: &Type, value: &[Lane]) -> Row {
    row(name, ty, value.iter().map(|lane| lane.clone().map_or(InputLane::Poison, InputLane::Bits)))
}

/// The row, if the section still has room for a value of this type.
fn within(room: &mut usize, name: &str, ty: &Type, row: impl FnOnce() -> Row) -> Row {
    *room = room.saturating_sub(ty.bits() as usize + 512 * ty.lanes().len());
    if *room > 0 { row() } else { note(name, "too large to show") }
}

fn note(name: &str, text: impl Into<String>) -> Row {
    Row { name: name.into(), ty: String::new(), text: text.into(), lanes: vec![] }
}

impl Failure {
    pub fn kind(&self) -> &'static str {
        match self {
            Failure::Undefined => "ub",
            Failure::Poison(_) => "poison",
            Failure::Path(_) | Failure::Value(_) => "value",
            Failure::Memory => "memory",
            Failure::Undef(_) => "undef",
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Failure::Undefined => "the target has undefined behaviour where the source has none".into(),
            Failure::Path(name) => format!("only one side reaches {name}"),
            Failure::Poison(name) => format!("{name} is poison in the target but not in the source"),
            Failure::Value(name) => {
                format!("{name} has a value in the target that it cannot have in the source")
            }
            Failure::Memory => "the target leaves a byte in memory that the source cannot leave".into(),
            Failure::Undef(name) => {
                format!("{name} can differ between two uses in the target, as it cannot in the source")
            }
        }
    }
}

impl Counterexample {
    fn inputs(&self, rewrite: &Rewrite) -> Vec<Row> {
        let mut room = MAX_BITS_SHOWN;
        let inputs = rewrite.inputs.iter().zip(&self.world.inputs).map(|(input, lanes)| {
            let ty = &self.world.types[input.ty];
            match (input.kind, &lanes[..]) {
                (InputKind::Condition, [InputLane::Bits(index)]) => {
                    note(&input.name, Orders::ICMP[usize::try_from(index).unwrap_or(9).min(9)].0)
                }
                _ => within(&mut room, &input.name, ty, || row(&input.name, ty, lanes.iter().cloned())),
            }
        });
        let mapped = self.world.heap.iter().filter(|(_, cell)| cell.is_mapped);
        let is_bad_store = matches!(self.target.end, End::Undefined(Some(id)) if matches!(rewrite.target.instructions[id].op, Op::Store(_)));
        let memory = mapped.map(|(address, cell)| {
            value_row(
                &format!(
                    "[0x{address:X}]{}",
                    if is_bad_store && !cell.is_writable { ", read-only" } else { "" }
                ),
                &Type::Int(8),
                &[(!cell.is_poison).then(|| cell.bits.into())],
            )
        });
        inputs.chain(memory).collect()
    }

    /// The values that the uses of each undef took.
    fn uses(&self, rewrite: &Rewrite, function: &Function, trace: &Trace) -> Vec<Row> {
        let (mut uses, mut seen) = (Vec::<(&str, Vec<String>)>::new(), rustc_hash::FxHashSet::default());
        let mut room = MAX_BITS_SHOWN;
        for (id, bits) in trace.choices.iter().filter(|(id, _)| seen.insert(*id)) {
            let Some(instruction) = function.instructions.get(id.value) else { continue };
            let (name, given) = match instruction.op {
                Op::Input(input) => (rewrite.inputs[input].name.as_str(), &self.world.inputs[input][..]),
                Op::Undef => ("undef", &[][..]),
                _ => continue,
            };
            if uses.iter().any(|(known, texts)| *known == name && texts.len() > MAX_USES_SHOWN) {
                continue;
            }
            let ty = &self.world.types[instruction.ty];
            let text = if id.choice == Choice::Member {
                let position = usize::try_from(bits).unwrap_or(0);
                let taken = given.iter().map(|lane| match lane {
                    InputLane::OneOf(members) => {
                        InputLane::Bits(members[position.min(members.len() - 1)].clone())
                    }
                    fixed => fixed.clone(),
                });
                within(&mut room, name, ty, || row(name, ty, taken)).text
            } else {
                scalar(ty.lanes()[id.lane], bits).0
            };
            match uses.iter_mut().find(|(known, _)| *known == name) {
                Some((_, texts)) => texts.push(text),
                None => uses.push((name, vec![text])),
            }
        }
        let row = |(name, mut texts): (&str, Vec<String>)| {
            if texts.len() > MAX_USES_SHOWN {
                texts.splice(MAX_USES_SHOWN.., ["...".into()]);
            }
            note(&format!("uses of {name}"), texts.join(", "))
        };
        uses.into_iter().map(row).collect()
    }

    fn side(&self, rewrite: &Rewrite, function: &Function, trace: &Trace) -> Vec<Row> {
        let (mut rows, mut room) = (self.uses(rewrite, function, trace), MAX_BITS_SHOWN);
        let type_of = |id: usize| &self.world.types[function.instructions[id].ty];
        for &block in &trace.path {
            rows.extend((block > 0).then(|| note(&function.blocks[block].label, "entered")));
            for &id in &function.blocks[block].instructions {
                let instruction = &function.instructions[id];
                if trace.end == End::Undefined(Some(id)) {
                    let unnamed = match instruction.op {
                        Op::NoUndef => "a value that must be defined",
                        Op::Assume => "assume",
                        Op::Store(_) => "store",
                        _ => "an instruction",
                    };
                    rows.push(note(instruction.name.as_deref().unwrap_or(unnamed), "undefined behaviour"));
                    return rows;
                }
                let is_parameter = |name: &&String| {
                    rewrite.inputs.iter().any(|input| input.name == **name)
                        && !matches!(trace.values[id].as_deref(), Some([None]))
                };
                let name = instruction
                    .name
                    .as_ref()
                    .filter(|name| !is_parameter(name) && !matches!(instruction.op, Op::Input(_)));
                rows.extend(name.zip(trace.values[id].as_ref()).map(|(name, value)| {
                    within(&mut room, name, type_of(id), || value_row(name, type_of(id), value))
                }));
            }
        }
        match (trace.end, trace.results.first()) {
            (End::Undefined(_), _) => rows.push(note("unreachable", "undefined behaviour")),
            (End::Returned(Some(id)), Some(Some(value))) => rows.push(value_row("ret", type_of(id), value)),
            _ => {}
        }
        if let Failure::Undef(name) = &self.failure {
            let position = rewrite.compared.iter().position(|compared| compared.name == *name);
            let returned = if let End::Returned(id) = self.source.end { id } else { None };
            let ty = position
                .map(|index| rewrite.compared[index].source)
                .or(returned)
                .map(|id| &self.world.types[rewrite.source.instructions[id].ty]);
            let again =
                trace.results[1 + rewrite.compared.len() + position.map_or(0, |index| index + 1)].as_ref();
            rows.extend(ty.zip(again).map(|(ty, value)| value_row("its second use", ty, value)));
        }
        if let (Failure::Memory, Some(address), Some(byte)) = (&self.failure, self.probe, &trace.final_byte) {
            rows.push(value_row(&format!("[0x{address:X}]"), &Type::Int(8), std::slice::from_ref(byte)));
        }
        rows
    }

    pub fn show(&self, rewrite: &Rewrite) -> (Vec<String>, Value) {
        let sections = [
            ("inputs", self.inputs(rewrite)),
            ("source", self.side(rewrite, &rewrite.source, &self.source)),
            ("target", self.side(rewrite, &rewrite.target, &self.target)),
        ];
        let label = |row: &Row| format!("{} {}", row.ty, row.name).trim_start().to_owned();
        let column = sections
            .iter()
            .flat_map(|(_, rows)| rows)
            .map(|row| label(row).chars().count())
            .max()
            .unwrap_or(0);
        let (mut lines, mut object) = (vec![], serde_json::Map::new());
        for (title, rows) in &sections {
            for (index, row) in rows.iter().enumerate() {
                lines.push(format!(
                    "{:6}  {:column$} = {}",
                    if index == 0 { title } else { "" },
                    label(row),
                    row.text
                ));
            }
            let entry =
                |row: &Row| json!({"name": row.name, "type": row.ty, "value": row.text, "lanes": row.lanes});
            object.insert((*title).into(), rows.iter().map(entry).collect());
        }
        object.insert("source_choices".into(), if self.is_exhaustive { "all" } else { "sampled" }.into());
        if !self.is_exhaustive {
            lines.push(
                "the solver ruled out every choice of the source, and the interpreter a sample of them"
                    .into(),
            );
        }
        (lines, object.into())
    }
}
