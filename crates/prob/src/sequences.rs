//! Parameters that are arrays, vectors or strings. Each is drawn before the entry is called: its length, and then its
//! elements in order.

use quod_cfg::{Arithmetic, Builder, Comparison, Constant, Effect, Function, IntType, Op, Operation};
use quod_ir::{CtorId, Program, Type, Value};
use quod_report::Diagnostic;

const LONGEST: i64 = 1 << 16;

/// What the user has said of such a parameter. Both ends of each range are included.
#[derive(Clone, Debug)]
pub struct Extent {
    /// That of the parameter.
    pub name: String,
    /// Each is as likely.
    pub lengths: [i64; 2],
    /// Those of an element, if not all of its type.
    pub values: Option<[i64; 2]>,
}

pub struct Sequence {
    /// Among the parameters.
    pub position: usize,
    /// That of the class around the array, if there is one.
    wrapper: Option<CtorId>,
    element: Type,
    lengths: [i64; 2],
    values: [i64; 2],
}

/// The least and the greatest value of a type, if it is a machine integer or, as 0 and 1, `Boolean`.
pub fn values_of(ty: &Type) -> Option<[i64; 2]> {
    match *ty {
        Type::Bool => Some([0, 1]),
        _ if *ty == Type::CHAR => Some([0, u16::MAX.into()]),
        Type::Int(IntType::Bits(bits @ ..=64)) => Some([i64::MIN >> (64 - bits), i64::MAX >> (64 - bits)]),
        _ => None,
    }
}

/// The parameters that are none of the `sequences`.
pub fn plain_parameters(
    entry: &quod_ir::Function,
    sequences: &[Sequence],
) -> impl Iterator<Item = quod_ir::VarId> {
    let all = entry.params.iter().enumerate();
    all.filter(|(at, _)| sequences.iter().all(|it| it.position != *at)).map(|it| *it.1)
}

fn unwrapped<'p>(program: &'p Program, ty: &'p Type) -> Option<(Option<CtorId>, &'p Type)> {
    let (wrapper, array) = match *ty {
        Type::Data(data)
            if let [ctor] = program[data].constructors[..]
                && ["String.from", "Vector.from"].contains(&&*program[ctor].name) =>
        {
            (Some(ctor), &program[ctor].fields[0].ty)
        }
        _ => (None, ty),
    };
    if let Type::Array(element) = array { Some((wrapper, element)) } else { None }
}

impl Sequence {
    /// Those among the parameters of `entry`.
    pub fn all(
        program: &Program,
        entry: &quod_ir::Function,
        extents: &[Extent],
    ) -> Result<Vec<Sequence>, Diagnostic> {
        let (mut all, error) = (vec![], |message: String| Diagnostic::at(entry.span, message));
        let name_at = |position: usize| &entry[entry.params[position]].name;
        for (position, &parameter) in entry.params.iter().enumerate() {
            let name = name_at(position);
            let Some((wrapper, element)) = unwrapped(program, &entry[parameter].ty) else { continue };
            let Some([least, greatest]) = values_of(element) else { continue };
            let Some(&Extent { lengths, values, .. }) = extents.iter().rfind(|it| it.name == *name) else {
                return Err(error(format!("`{name}` needs a length, as in --len {name}=8 or {name}=0..8")));
            };
            let values = values.unwrap_or([least, greatest]);
            if ![0, lengths[0], lengths[1], LONGEST].is_sorted() {
                return Err(error(format!("--len {name} must be from 0 to {LONGEST}")));
            } else if ![least, values[0], values[1], greatest].is_sorted() {
                return Err(error(format!(
                    "--range {name} must be of rising integers from {least} to {greatest}"
                )));
            }
            all.push(Sequence { position, wrapper, element: element.clone(), lengths, values });
        }
        match extents.iter().find(|extent| all.iter().all(|it| *name_at(it.position) != extent.name)) {
            Some(unused) => Err(error(format!("--len {} applies to nothing", unused.name))
                .hint("it is for a String, or an Array or a Vector of machine integers or of Boolean")),
            None => Ok(all),
        }
    }

    /// Gives `blank` a body that draws it. No scheduler sees its tests.
    pub fn drawer(&self, blank: Function) -> Function {
        let mut builder = Builder::new(Function { results: vec![quod_cfg::Type::Reference], ..blank });
        let (int, element) = (Type::I32.flat(), self.element.flat());
        let number = if self.element == Type::Bool {
            IntType::I32
        } else if let Type::Int(own) = self.element {
            own
        } else {
            unreachable!("it has values")
        };
        let [length, at] = [(); 2].map(|()| builder.slot("", int));
        let (array, has_more) =
            (builder.slot("", quod_cfg::Type::Reference), builder.slot("", quod_cfg::Type::Bool));
        let (drawn, item) = (builder.slot("", quod_cfg::Type::Int(number)), builder.slot("", element));
        let lengths = self.lengths.map(|end| builder.constant(Constant::int(IntType::I32, end)));
        let values = self.values.map(|end| builder.constant(Constant::int(number, end)));
        let [zero, one] = [0, 1].map(|count| builder.constant(Constant::int(IntType::I32, count)));
        let [head, body, exit] = [(); 3].map(|()| builder.block());
        let store = |builder: &mut Builder, value| match self.element {
            Type::Bool => _ = builder.emit(item, Op::Compare(Comparison::NotEqual), [value, zero]),
            _ => _ = builder.emit(item, Operation::Copy, [value]),
        };
        builder.emit(length, Op::Effect(Effect::UniformInt), lengths);
        store(&mut builder, values[0]);
        builder.emit(array, Op::ArrayFill, [length.into(), item.into()]);
        builder.emit(length, Op::ArrayLength, [array.into()]);
        builder.emit(at, Operation::Copy, [zero]);
        builder.act(Operation::Jump(head));
        builder.switch_to(head);
        builder.emit(has_more, Op::Compare(Comparison::NotEqual), [at.into(), length.into()]);
        builder.emit(None, Operation::Branch([body, exit]), [has_more.into()]);
        builder.switch_to(body);
        builder.emit(drawn, Op::Effect(Effect::UniformInt), values);
        store(&mut builder, drawn.into());
        builder.emit(None, Op::ArraySet, [array.into(), at.into(), item.into()]);
        builder.emit(at, Op::Arithmetic(Arithmetic::Add), [at.into(), one]);
        builder.act(Operation::Jump(head));
        builder.switch_to(exit);
        if let Some(wrapper) = self.wrapper {
            builder.emit(array, Op::Construct(wrapper), [array.into()]);
        }
        builder.emit(None, Operation::Return, [array.into()]);
        builder.finish()
    }

    /// Its value for the interpreter, from what those draws gave, or with `None` its least. `None` if a draw is
    /// impossible.
    pub fn replayed(
        &self,
        mut draws: Option<&mut dyn Iterator<Item = Value>>,
        arrays: &mut Vec<Vec<Value>>,
    ) -> Option<Value> {
        let mut next = |[low, high]: [i64; 2]| match &mut draws {
            Some(draws) => i64::try_from(draws.next()?.as_int()?).ok().filter(|it| (low..=high).contains(it)),
            None => Some(low),
        };
        let item =
            |number| if self.element == Type::Bool { Value::Bool(number != 0) } else { Value::int(number) };
        let length = next(self.lengths)?;
        arrays.push((0..length).map(|_| next(self.values).map(item)).collect::<Option<_>>()?);
        let array = Value::Array(arrays.len() - 1);
        Some(self.wrapper.map_or(array.clone(), |wrapper| Value::construct(wrapper, vec![array])))
    }
}
