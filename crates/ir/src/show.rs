//! Types, values and simple expressions as text, in the call notation that most languages share.

use std::collections::BTreeSet;

use crate::{
    Arithmetic, Comparison, Expr, ExprKind, FloatType, Function, FunctionId, FunctionKind, IntType, Math, Op,
    Program, Tag, Type, Value,
};

/// Longer values end in `...`.
const MAX_SHOWN_BYTES: usize = 2000;

/// A type as the source spells it.
pub fn show_type(program: &Program, ty: &Type) -> String {
    match ty {
        Type::Unit => "Unit".into(),
        Type::Bool => "Boolean".into(),
        Type::Int(IntType::I32) => "Int".into(),
        _ if *ty == Type::BYTE => "Byte".into(),
        _ if *ty == Type::CHAR => "Char".into(),
        Type::Int(IntType::Bits(_)) => "Long".into(),
        Type::Int(IntType::Big) => "BigInt".into(),
        Type::Float(FloatType::F32) => "Float".into(),
        Type::Float(FloatType::F64) => "Double".into(),
        Type::Data(id) => program[*id].name.clone(),
        Type::Function(signature) => {
            let params: Vec<_> = signature.params.iter().map(|param| show_type(program, param)).collect();
            format!("({}) => {}", params.join(", "), show_type(program, &signature.result))
        }
        Type::Array(element) => format!("Array[{}]", show_type(program, element)),
        Type::Opaque(index) => format!("T{index}"),
        Type::Cache => "Cache".into(),
        Type::Event => "Event".into(),
        Type::Buffer => "Buffer".into(),
    }
}

/// `name`, after its module if one of the `others`, each a module and a name, has that name in another of the user's.
fn distinct_name<'p>(
    program: &Program,
    (module, name): (&str, &str),
    mut others: impl Iterator<Item = (&'p str, &'p str)>,
) -> String {
    let is_users = |module: &str| program.modules.iter().any(|(path, _)| path == module);
    if is_users(module) && others.any(|other| other.1 == name && other.0 != module && is_users(other.0)) {
        format!("{}.{name}", program.short_name(module))
    } else {
        name.into()
    }
}

fn path(function: &Function) -> (&str, &str) {
    (&function.module, &function.name)
}

/// A function's name, with as much of its path as tells it from the others.
pub fn show_function(program: &Program, function: FunctionId) -> String {
    distinct_name(program, path(&program[function]), program.functions.iter().map(path))
}

/// Renames the `used` functions, and the globals that they mention, whose names alone would not tell them apart.
pub fn qualify_namesakes(program: &mut Program, used: &[bool]) {
    let mut functions: Vec<_> = program.function_ids().filter(|id| used[id.index()]).collect();
    let mut globals = BTreeSet::new();
    for root in functions.iter().flat_map(|&id| program[id].exprs()) {
        root.walk(&mut |expr| {
            if let ExprKind::Op(Op::Global(global) | Op::SetGlobal(global), _) = expr.kind {
                globals.insert(global);
            }
        });
    }
    functions.retain(|&id| !matches!(program[id].kind, FunctionKind::Lambda { .. }));
    let renamed = |paths: Vec<(&str, &str)>| -> Vec<String> {
        paths.iter().map(|&path| distinct_name(program, path, paths.iter().copied())).collect()
    };
    let of_functions = renamed(functions.iter().map(|&id| path(&program[id])).collect());
    let of_globals = renamed(globals.iter().map(|&id| (&*program[id].module, &*program[id].name)).collect());
    functions.into_iter().zip(of_functions).for_each(|(id, name)| program[id].name = name);
    globals.into_iter().zip(of_globals).for_each(|(id, name)| program[id].name = name);
}

/// A call with these arguments, as source text.
pub fn show_call(program: &Program, function: FunctionId, args: &[Value]) -> String {
    show_call_with(program, &[], function, args)
}

/// The same, for arguments that hold these arrays.
pub fn show_call_with(
    program: &Program,
    arrays: &[Vec<Value>],
    function: FunctionId,
    args: &[Value],
) -> String {
    let mut types = program[function].params.iter().map(|&param| &program[function][param].ty);
    let show = |arg| show_typed(program, arrays, arg, types.next().unwrap_or(&Type::Unit));
    let args: Vec<_> = args.iter().map(show).collect();
    format!("{}({})", show_function(program, function), args.join(", "))
}

/// `arrays` are the world's.
pub fn show_value(program: &Program, arrays: &[Vec<Value>], value: &Value) -> String {
    show_typed(program, arrays, value, &Type::Unit)
}

/// The type of what the effect at `span` gives, for [`show_typed`]. It is `Unit` if the instances of generic code differ.
pub fn type_of_effect(program: &Program, span: quod_report::Span) -> &Type {
    let mut types = vec![];
    for root in program.function_ids().flat_map(|id| program[id].exprs()) {
        root.walk(&mut |expr| {
            if expr.span == span && matches!(expr.kind, ExprKind::Op(Op::Effect(_), _)) {
                types.push(&expr.ty);
            }
        });
    }
    types.dedup();
    if let [only] = types[..] { only } else { &Type::Unit }
}

/// The type tells how many digits a float has.
pub fn show_typed(program: &Program, arrays: &[Vec<Value>], value: &Value, ty: &Type) -> String {
    let mut text = String::new();
    write_value(program, arrays, value, ty, &mut text);
    if text.len() > MAX_SHOWN_BYTES {
        text.truncate(text.floor_char_boundary(MAX_SHOWN_BYTES));
        text.push_str("...");
    }
    text
}

fn write_value(program: &Program, arrays: &[Vec<Value>], value: &Value, ty: &Type, text: &mut String) {
    let type_of_part = |index: usize| match (value.as_object().map(|object| object.tag), ty) {
        (Some(Tag::Constructor(ctor)), _) => &program[ctor].fields[index].ty,
        (Some(Tag::Closure(lambda)), _) => &program[lambda][program[lambda].params[index]].ty,
        (_, Type::Array(element)) => &**element,
        _ => ty,
    };
    let mut applied = |name: &str, parts: &[Value]| {
        text.push_str(name);
        text.push('(');
        for (index, part) in parts.iter().enumerate() {
            if text.len() > MAX_SHOWN_BYTES {
                return;
            }
            text.push_str(if index == 0 { "" } else { ", " });
            write_value(program, arrays, part, type_of_part(index), text);
        }
        text.push(')');
    };
    match value {
        Value::Unit => text.push_str("()"),
        Value::Bool(value) => text.push_str(&value.to_string()),
        Value::Int(_) if *ty == Type::CHAR => write_quoted('\'', std::slice::from_ref(value), text),
        Value::Int(value) => text.push_str(&value.to_string()),
        Value::Float(value) if *ty == Type::Float(FloatType::F32) => {
            text.push_str(&format!("{:?}", value.0 as f32))
        }
        Value::Float(value) => text.push_str(&format!("{:?}", value.0)),
        Value::Name(name) => text.push_str(&format!("#{name}")),
        Value::Linear(_) | Value::Pointer(_) | Value::Undefined(_) => text.push('?'),
        Value::Array(index) => applied("Array", arrays.get(*index).map_or(&[], Vec::as_slice)),
        Value::Cache(cache) => {
            let mut keys: Vec<_> =
                cache.keys().map(|(function, args)| show_call(program, *function, args)).collect();
            keys.sort();
            text.push_str(&format!("{{{}}}", keys.join(", ")));
        }
        Value::Object(object) => match object.tag {
            Tag::Outside => text.push_str("<a closure from outside>"),
            Tag::Closure(lambda) => applied(&format!("<{}>", program[lambda].name), &object.fields),
            Tag::Constructor(ctor)
                if let ([Value::Array(index)], "String.from") =
                    (&object.fields[..], &*program[ctor].name) =>
            {
                write_quoted('"', arrays.get(*index).map_or(&[], Vec::as_slice), text)
            }
            Tag::Constructor(ctor) if program[ctor].singleton => text.push_str(&program[ctor].name),
            Tag::Constructor(ctor) => applied(&program[ctor].name, &object.fields),
        },
    }
}

fn write_quoted(quote: char, units: &[Value], text: &mut String) {
    text.push(quote);
    for unit in units.iter().filter_map(|unit| u16::try_from(unit.as_int()?).ok()) {
        match u8::try_from(unit).map(char::from) {
            Ok(plain @ ('\\' | '\n' | '\r' | '\t')) => text.extend(plain.escape_default()),
            Ok(plain) if plain == quote => text.extend(['\\', quote]),
            Ok(plain @ ' '..='~') => text.push(plain),
            _ => text.push_str(&format!("\\u{unit:04x}")),
        }
    }
    text.push(quote);
}

/// Shows the arithmetic on variables, fields and calls that measures and templates are made of.
pub fn show_expr(program: &Program, function: &Function, expr: &Expr) -> String {
    let show = |expr| show_expr(program, function, expr);
    let applied = |name: &str, args: &[Expr]| {
        format!(
            "{name}({})",
            args.iter().map(|arg| show_expr(program, function, arg)).collect::<Vec<_>>().join(", ")
        )
    };
    let infix = |symbol: &str, args: &[Expr]| {
        let operand = |index: usize| {
            let shown = show_expr(program, function, &args[index]);
            if binding(&args[index]) < binding(expr) + index { format!("({shown})") } else { shown }
        };
        format!("{} {symbol} {}", operand(0), operand(1))
    };
    match &expr.kind {
        ExprKind::Literal(literal) => show_value(program, &[], &literal.into()),
        ExprKind::Var(var) => function[*var].name.clone(),
        ExprKind::Hole(_) => "?".into(),
        ExprKind::Resource(resource) => resource.name().into(),
        ExprKind::Op(op, args) => match op {
            Op::Convert => show(&args[0]),
            Op::Negate => format!("-({})", show(&args[0])),
            Op::Arithmetic(Arithmetic::Add) => infix("+", args),
            Op::Arithmetic(Arithmetic::Subtract) => infix("-", args),
            Op::Arithmetic(Arithmetic::Multiply) => infix("*", args),
            Op::Arithmetic(Arithmetic::Divide) => infix("/", args),
            Op::Arithmetic(Arithmetic::Remainder) => infix("%", args),
            Op::Compare(Comparison::Equal) => infix("==", args),
            Op::Compare(Comparison::LessOrEqual) => infix("<=", args),
            Op::Compare(Comparison::GreaterOrEqual) => infix(">=", args),
            Op::Math(Math::Max) => applied("max", args),
            Op::Math(Math::Min) => applied("min", args),
            Op::Math(Math::Abs) => applied("abs", args),
            Op::Field(ctor, index) => format!("{}.{}", show(&args[0]), program[*ctor].fields[*index].name),
            Op::Global(global) => program[*global].name.clone(),
            Op::Call(callee) => match program[*callee].name.split_once('.') {
                Some((_, method)) if args.len() == 1 => format!("{}.{method}", show(&args[0])),
                _ => applied(&program[*callee].name, args),
            },
            _ => "...".into(),
        },
        _ => "...".into(),
    }
}

fn binding(expr: &Expr) -> usize {
    match &expr.kind {
        ExprKind::Op(Op::Convert, args) => binding(&args[0]),
        ExprKind::Op(Op::Compare(_), _) => 0,
        ExprKind::Op(Op::Arithmetic(Arithmetic::Add | Arithmetic::Subtract), _) => 1,
        ExprKind::Op(Op::Arithmetic(_), _) => 2,
        _ => 3,
    }
}
