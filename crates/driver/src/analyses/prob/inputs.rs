//! The call that draws a function's arguments, each value of their types as often. It writes them byte by byte as the
//! debug information lays them out, so it names no type and passes them as the compiler does.

use quod_llvm::debug::SourceType;
use quod_llvm::{Module, is_among};
use quod_math::{Natural, Rational};
use quod_report::Diagnostic;

use super::dialect::Dialect;
use crate::request::{Bound, Profile};

const MAX_NESTING: usize = 8;
const LONGEST: i128 = 1 << 16;
/// The chances for a string take room for each of its bytes.
const LONGEST_TEXT: i128 = 1024;
/// That of `malloc`.
const C_ALIGNMENT: u64 = 16;
const SURROGATES: (i128, i128) = (0xd800, 0x800);
/// The forms of a character in UTF-8 (Unicode, table 3-7): the ranges of its first two bytes, and its length.
const FORMS: [([i128; 2], [i128; 2], usize); 9] = [
    ([0x00, 0x7f], [0, 0], 1),
    ([0xc2, 0xdf], [0x80, 0xbf], 2),
    ([0xe0, 0xe0], [0xa0, 0xbf], 3),
    ([0xe1, 0xec], [0x80, 0xbf], 3),
    ([0xed, 0xed], [0x80, 0x9f], 3),
    ([0xee, 0xef], [0x80, 0xbf], 3),
    ([0xf0, 0xf0], [0x90, 0xbf], 4),
    ([0xf1, 0xf3], [0x80, 0xbf], 4),
    ([0xf4, 0xf4], [0x80, 0x8f], 4),
];

pub struct Call {
    pub text: String,
    /// The function, as a call names it.
    pub path: String,
    pub parameters: usize,
    pub dialect: Dialect,
    /// It is a function of C that returns an integer.
    pub gives_integer: bool,
    /// What `quod_chance` stands for.
    pub chances: Vec<Rational>,
}

/// Statements that write a value, and how many values they choose from if those are all equally likely.
struct Written {
    code: String,
    count: Option<Natural>,
}

/// What a parameter holds that has no uniform distribution, or what is wrong with an option.
enum Refusal {
    Holds(String),
    Needs(String),
}

type Outcome<T = Written> = Result<T, Refusal>;

struct Writer<'a> {
    dialect: Dialect,
    is_cpp: bool,
    asked: &'a Profile,
    chances: Vec<Rational>,
    /// The options that have applied to something.
    used: Vec<&'a Bound>,
    /// Each integer parameter, with the variable that holds it and its range.
    integers: Vec<(String, String, [i128; 2])>,
    names: usize,
}

pub fn call(
    module: &Module,
    function: quod_llvm::GlobalId,
    path: &str,
    asked: &Profile,
) -> Result<Call, Diagnostic> {
    let subprogram = module.subprogram(function).map(|node| SourceType { module, node });
    let list = |of: Option<SourceType<'_>>, field| {
        Vec::from_iter(
            of.and_then(|of| of.at(field)).into_iter().flat_map(|list| list.node.operands()).cloned(),
        )
    };
    let (types, variables) =
        (list(subprogram.and_then(|it| it.at("type")), "types"), list(subprogram, "retainedNodes"));
    let name = |position: usize| {
        let mut all = variables.iter().filter_map(|variable| SourceType::of(module, variable));
        let own =
            all.find(|variable| variable.bits("arg") == position as u64).map(|variable| variable.name());
        own.filter(|name| !name.is_empty()).map_or(format!("_{position}"), String::from)
    };
    // A variadic function has a last parameter of no type.
    let parameters =
        types.iter().enumerate().skip(1).filter_map(|(at, ty)| Some((name(at), SourceType::of(module, ty)?)));
    let parameters: Vec<_> = parameters.collect();
    let dialect = if module.is_rust(function) { Dialect::Rust } else { Dialect::C };
    let is_cpp = module.language(function).contains("C_plus_plus");
    let mut writer =
        Writer { dialect, is_cpp, asked, chances: vec![], used: vec![], integers: vec![], names: 0 };
    let (mut statements, mut arguments) = (String::new(), vec![String::new(); parameters.len()]);
    // A length may be a later parameter.
    for is_first in [true, false] {
        for (at, (name, ty)) in
            parameters.iter().enumerate().filter(|it| is_integer(it.1.1.plain()) == is_first)
        {
            arguments[at] = writer.argument(name, *ty, &mut statements).map_err(|refusal| match refusal {
                Refusal::Needs(message) => Diagnostic::general(message),
                Refusal::Holds(what) => Diagnostic::general(format!(
                    "the parameter `{name}` holds {what}, which has no uniform distribution"
                ))
                .hint("draw it in a function of your own, and name that as --entry"),
            })?;
        }
    }
    for (option, bounds) in [("--range", &asked.ranges), ("--len", &asked.lengths)] {
        if let Some(unused) =
            bounds.iter().find(|&bound| !writer.used.iter().any(|&used| std::ptr::eq(used, bound)))
        {
            let names: Vec<_> = parameters.iter().map(|it| it.0.as_str()).collect();
            let hint = if names.is_empty() {
                "the entry has no parameters".into()
            } else {
                format!("the parameters are {}", names.join(", "))
            };
            return Err(
                Diagnostic::general(format!("{option} {} applies to nothing", unused.name)).hint(hint)
            );
        }
    }
    let result = types.first().and_then(|ty| SourceType::of(module, ty));
    if result.is_some_and(|ty| ty.name().starts_with("{async_")) {
        return Err(Diagnostic::general("the entry returns a future, which nothing would poll")
            .hint("poll it in a function of your own, and name that as --entry"));
    }
    let gives_integer = dialect == Dialect::C && result.is_some_and(|ty| is_integer(ty.plain()));
    Ok(Call {
        text: dialect.call(path, &statements, &arguments, gives_integer && path == "main"),
        gives_integer,
        path: path.into(),
        parameters: arguments.len(),
        dialect,
        chances: writer.chances,
    })
}

fn encoding<'m>(ty: SourceType<'m>) -> &'m str {
    ty.node.text("encoding").trim_start_matches("DW_ATE_")
}

fn is_integer(ty: SourceType) -> bool {
    is_among(encoding(ty), "signed signed_char unsigned unsigned_char")
        && matches!(ty.size(), 1 | 2 | 4 | 8)
        && !is_bit_precise(ty)
}

/// Its size counts its padding too.
fn is_bit_precise(ty: SourceType) -> bool {
    ty.node.kind == "DIBasicType" && ty.name().contains("_BitInt")
}

/// Of a type of Rust, whose allocator must get a block back with the very same.
fn alignment_of(ty: SourceType) -> u64 {
    match ty.bits("align") / 8 {
        0 => size_of(ty).max(1),
        stated => stated,
    }
}

/// A type of C, without its qualifiers.
fn spelling(declared: SourceType) -> String {
    let ty = declared.plain();
    match ty.tag() {
        "pointer_type" => "void *".into(),
        _ if declared.tag() == "typedef" => declared.name().into(),
        _ if let Some(alias) = declared
            .at("baseType")
            .filter(|alias| alias.tag() == "typedef" && declared.tag() != "enumeration_type") =>
        {
            alias.name().into()
        }
        "structure_type" => format!("struct {}", ty.name()),
        "enumeration_type" => format!("enum {}", ty.name()),
        _ => ty.name().to_owned(),
    }
}

/// A pointer of Rust has no size in the debug information.
fn size_of(ty: SourceType) -> u64 {
    if ty.tag() == "pointer_type" { 8 } else { ty.size() }
}

pub fn whole(text: &str) -> Option<i128> {
    match text.strip_prefix("0x") {
        Some(digits) => i128::from_str_radix(digits, 16).ok(),
        None => text.replace('_', "").parse().ok(),
    }
}

fn holds<T>(what: impl Into<String>) -> Outcome<T> {
    Err(Refusal::Holds(what.into()))
}

impl<'a> Writer<'a> {
    fn fresh(&mut self) -> String {
        self.names += 1;
        format!("quod_{}", self.names)
    }

    /// The last of the options for the longest start of a path such as `timer.timeout`.
    fn option(&mut self, options: &'a [Bound], path: &str) -> Option<&'a Bound> {
        let applies = |bound: &&Bound| {
            path.strip_prefix(&bound.name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let bound = options.iter().filter(applies).max_by_key(|bound| bound.name.len())?;
        self.used.extend(options.iter().filter(|other| other.name == bound.name));
        Some(bound)
    }

    /// That of the option, which must be within `all`.
    fn range(&mut self, path: &str, all: [i128; 2]) -> Outcome<Option<[i128; 2]>> {
        let Some(Bound { name, low, high }) = self.option(&self.asked.ranges, path) else { return Ok(None) };
        let range =
            whole(low).zip(whole(high)).filter(|&(low, high)| all[0] <= low && low <= high && high <= all[1]);
        let wrong = || {
            format!(
                "--range {name}={low}..{high} must be of rising integers from {} to {}, for `{path}`",
                all[0], all[1]
            )
        };
        range.map(|range| Some(range.into())).ok_or_else(|| Refusal::Needs(wrong()))
    }

    fn integer_range(&mut self, path: &str, ty: SourceType) -> Outcome<[i128; 2]> {
        let bits = 8 * ty.size().min(8);
        let all = if encoding(ty).starts_with("signed") {
            [-1 << (bits - 1), (1 << (bits - 1)) - 1]
        } else {
            [0, (1 << bits) - 1]
        };
        Ok(self.range(path, all)?.unwrap_or(all))
    }

    /// The expression for an argument, after some more statements.
    fn argument(&mut self, name: &str, declared: SourceType, statements: &mut String) -> Outcome<String> {
        let (dialect, variable, ty) = (self.dialect, self.fresh(), declared.plain());
        if is_integer(ty) {
            let [low, high] = self.integer_range(name, ty)?;
            statements.push_str(&dialect.declare(&variable, &dialect.draw(low, high)));
            self.integers.push((name.into(), variable.clone(), [low, high]));
            return Ok(match dialect {
                Dialect::Rust => format!("{variable} as _"),
                // At another type, an overload may fit better.
                Dialect::C if self.is_cpp => format!("({}){variable}", ty.name()),
                Dialect::C => variable,
            });
        } else if dialect == Dialect::Rust {
            let code = self.value(name, ty, "quod_at", 0)?.code;
            statements.push_str(&format!("let {variable} = quod_make(|quod_at| {{\n{code}}});\n"));
            return Ok(variable);
        }
        let spelt = spelling(declared);
        let code = self.value(name, ty, &format!("(char *)&{variable}"), 0)?.code;
        if self.is_cpp && ty.tag() == "structure_type" {
            // A variable of the type would run its constructor.
            statements.push_str(&format!(
                "char {variable}[sizeof({spelt})] __attribute__((aligned({C_ALIGNMENT})));\n{code}"
            ));
            return Ok(format!("*({spelt} *)(void *){variable}"));
        }
        statements.push_str(&format!("{spelt} {variable};\n{code}"));
        Ok(match ty.at("baseType").filter(|_| self.is_cpp && ty.tag() == "pointer_type") {
            Some(target) => format!("({} *){variable}", spelling(target)),
            None => variable,
        })
    }

    fn integer(&mut self, at: &str, size: u64, [low, high]: [i128; 2]) -> Written {
        let code = self.dialect.put_integer(at, size, &self.dialect.draw(low, high));
        Written { code, count: Some(((high - low + 1) as u128).into()) }
    }

    fn value(&mut self, path: &str, ty: SourceType, at: &str, nesting: usize) -> Outcome {
        let (dialect, size, name) = (self.dialect, ty.size(), ty.name());
        let is_reference = ["&", "alloc::boxed::Box<"].iter().any(|start| name.starts_with(start));
        Ok(match (ty.tag(), encoding(ty)) {
            _ if nesting > MAX_NESTING => return holds("a recursive type"),
            _ if ty.node.kind == "DIBasicType" && size == 0 && name != "!" => {
                Written { code: String::new(), count: Some(Natural::ONE) }
            }
            _ if is_bit_precise(ty) => return holds("a `_BitInt`"),
            _ if ty.has_flag("TypePassByReference") && !ty.is_standard() => {
                return holds(format!(
                    "a `{name}` with virtual methods, or its own way to be copied or destroyed"
                ));
            }
            _ if dialect == Dialect::C
                && ty.fields().chain([ty]).any(|part| part.bits("align") > 8 * C_ALIGNMENT) =>
            {
                return holds(format!("a type that is aligned to more than {C_ALIGNMENT} bytes"));
            }
            _ if is_integer(ty) => self.integer_range(path, ty).map(|range| self.integer(at, size, range))?,
            (_, "signed" | "unsigned") if size == 16 => match self
                .range(path, [if encoding(ty) == "signed" { i64::MIN.into() } else { 0 }, i64::MAX.into()])?
            {
                Some(range) => self.integer(at, size, range),
                None => {
                    let halves = ["0", "8"]
                        .map(|half| self.integer(&dialect.at(at, half), 8, [0, u64::MAX.into()]).code);
                    Written { code: halves.concat(), count: Some(Natural::ONE << 128) }
                }
            },
            (_, "boolean") => self.integer(at, size, [0, 1]),
            (_, "UTF") if dialect == Dialect::Rust => self.character(path, at)?,
            (_, "float") if matches!(size, 4 | 8) => {
                let ends = self
                    .option(&self.asked.ranges, path)
                    .and_then(|bound| bound.low.parse().ok().zip(bound.high.parse().ok()));
                let Some((low, high)) =
                    ends.filter(|&(low, high): &(f64, f64)| low <= high && (high - low).is_finite())
                else {
                    return Err(Refusal::Needs(format!(
                        "`{path}` is a float, and needs a --range of rising numbers, as in {path}=0..1.5"
                    )));
                };
                Written {
                    code: dialect.put_float(at, size, &format!("quod_real({low:?}, {high:?})")),
                    count: None,
                }
            }
            ("enumeration_type", _) => {
                let values = ty.elements().map(|enumerator| enumerator.node.number("value"));
                let Some(mut values) = values.collect::<Option<Vec<i128>>>() else {
                    return holds(format!("a `{name}`"));
                };
                values.sort_unstable();
                values.dedup();
                let one = |&value: &i128| Written {
                    code: dialect.put_constant(at, size, value),
                    count: Some(Natural::ONE),
                };
                match values[..] {
                    [low, .., high] if size <= 8 && high - low < values.len() as i128 => {
                        self.integer(at, size, [low, high])
                    }
                    _ if size == 0 => Written { code: String::new(), count: Some(values.len().into()) },
                    _ => self.one_of(values.iter().map(one).collect())?,
                }
            }
            ("array_type", _) if let Some(element) = ty.base() => {
                let count = ty.elements().map(|range| range.bits("count")).fold(1, u64::saturating_mul);
                if i128::from(count) > LONGEST {
                    return holds(format!("an array of no known length, or of more than {LONGEST} elements"));
                }
                let Written { code, count: each } =
                    self.elements(path, element, at, &count.to_string(), nesting)?;
                Written { code, count: each.map(|each| each.pow(count as usize)) }
            }
            ("pointer_type", _)
                if let Some(target) =
                    ty.base().filter(|_| is_reference || name.is_empty() && nesting == 0) =>
            {
                let is_one = is_reference
                    || target.tag() == "structure_type" && self.option(&self.asked.lengths, path).is_none();
                if !is_one {
                    return self.sequence(path, target, at, &[], target.name() == "char", nesting);
                }
                let block = self.fresh();
                let Written { code, count } = self.value(path, target, &block, nesting + 1)?;
                let allocation = dialect.allocate(&block, &size_of(target).to_string(), alignment_of(target));
                Written { code: allocation + &code + &dialect.put_pointer(at, &block), count }
            }
            ("pointer_type", _) if name.is_empty() && nesting == 0 => {
                return Err(Refusal::Needs(format!(
                    "`{path}` points to `void`, so draw its bytes in a function of your own"
                )));
            }
            ("structure_type", _)
                if is_reference || ty.is_standard() && is_among(ty.stem(), "Vec String") =>
            {
                let (pointer, counts) =
                    (ty.first_pointer(), if is_reference { &["length"][..] } else { &["len", "cap"] });
                let element = match ty.stem() {
                    _ if is_reference => pointer.and_then(|pointer| pointer.1.base()),
                    "String" => ty.member("vec").and_then(|vector| vector.1.argument(0)),
                    _ => ty.argument(0),
                };
                let target = name
                    .trim_start_matches("alloc::boxed::Box<")
                    .trim_start_matches('&')
                    .trim_start_matches("mut ");
                let is_text = name == "String" || target == "str" || target.starts_with("str,");
                let counts: Option<Vec<String>> =
                    counts.iter().map(|name| Some(dialect.at(at, &ty.member(name)?.0.to_string()))).collect();
                match (pointer, element, counts) {
                    (Some((offset, _)), Some(element), Some(counts))
                        if !is_reference || is_text || target.starts_with('[') =>
                    {
                        self.sequence(
                            path,
                            element,
                            &dialect.at(at, &offset.to_string()),
                            &counts,
                            is_text,
                            nesting,
                        )?
                    }
                    _ => return holds(format!("a `{name}`")),
                }
            }
            // The library's other types rule some values out.
            ("structure_type", _)
                if ty.is_standard()
                    && !is_among(
                        ty.stem(),
                        "Option Result Range RangeTo RangeFrom Bound Wrapping Saturating Reverse PhantomData",
                    ) =>
            {
                return holds(format!("a `{}`", ty.stem()));
            }
            ("structure_type", _)
                if let Some(variants) = ty.elements().find(|part| part.tag() == "variant_part") =>
            {
                let mut all = vec![];
                for variant in variants
                    .elements()
                    .filter(|variant| variant.base().is_some_and(|fields| fields.is_inhabited(0)))
                {
                    let mut written = self.fields(path, variant.base().unwrap_or(variant), at, nesting)?;
                    if let Some((tag, value)) =
                        variants.at("discriminator").zip(variant.node.number("extraData"))
                    {
                        written.code += &dialect.put_constant(
                            &dialect.at(at, &tag.offset().to_string()),
                            tag.size(),
                            value,
                        );
                    }
                    all.push(written);
                }
                self.one_of(all)?
            }
            ("structure_type", _) if !ty.has_flag("FwdDecl") => self.fields(path, ty, at, nesting)?,
            ("union_type", _) => return holds("a union"),
            ("pointer_type", _) => return holds("a pointer"),
            _ => return holds(format!("a `{name}`")),
        })
    }

    fn character(&mut self, path: &str, at: &str) -> Outcome {
        let [low, high] = self.range(path, [0, char::MAX as i128])?.unwrap_or([0, char::MAX as i128]);
        let parts = [[low, high.min(SURROGATES.0 - 1)], [low.max(SURROGATES.0 + SURROGATES.1), high]];
        let parts = parts
            .into_iter()
            .filter(|range| range[0] <= range[1])
            .map(|range| self.integer(at, 4, range))
            .collect();
        self.one_of(parts)
    }

    fn fields(&mut self, path: &str, ty: SourceType, at: &str, nesting: usize) -> Outcome {
        let mut all = Written { code: String::new(), count: Some(Natural::ONE) };
        for field in ty.fields() {
            let Some(inner) = field.base().filter(|_| !field.has_flag("BitField")) else {
                return holds("a bit-field");
            };
            let (path, at) = (
                format!("{path}.{}", field.name().trim_start_matches("__")),
                self.dialect.at(at, &field.offset().to_string()),
            );
            let Written { code, count } = self.value(&path, inner, &at, nesting + 1)?;
            all = Written { code: all.code + &code, count: all.count.zip(count).map(|(a, b)| a * b) };
        }
        Ok(all)
    }

    /// The count is that of one element.
    fn elements(
        &mut self,
        path: &str,
        element: SourceType,
        at: &str,
        count: &str,
        nesting: usize,
    ) -> Outcome {
        let index = self.fresh();
        let place = self.dialect.at(at, &format!("{index} * {}", size_of(element)));
        let one = self.value(path, element, &place, nesting + 1)?;
        Ok(Written { code: self.dialect.repeat(&index, count, &one.code), ..one })
    }

    /// Each in proportion to its values.
    fn one_of(&mut self, mut options: Vec<Written>) -> Outcome {
        let Some(mut rest) = options.pop() else { return holds("a type with no values") };
        for option in options.into_iter().rev() {
            let Some((own, others)) = option.count.zip(rest.count) else {
                return holds("a real number or a sequence in only some of its values");
            };
            let code = format!(
                "if (quod_odds({}) != 0) {{\n{}}} else {{\n{}}}\n",
                self.chances.len(),
                option.code,
                rest.code
            );
            self.chances.push(Rational::from_parts(own.clone().into(), &own + &others));
            rest = Written { code, count: Some(own + others) };
        }
        Ok(rest)
    }

    /// Writes a pointer to some elements at `at`, and their number at each of the `counts`.
    fn sequence(
        &mut self,
        path: &str,
        element: SourceType,
        at: &str,
        counts: &[String],
        is_text: bool,
        nesting: usize,
    ) -> Outcome {
        let (dialect, [length, block]) = (self.dialect, [(); 2].map(|()| self.fresh()));
        let Some(Bound { name, low, high }) = self.option(&self.asked.lengths, path) else {
            return Err(Refusal::Needs(format!(
                "`{path}` needs a length, as in --len {path}=8, {path}=0..8, or {path}=n for a parameter n"
            )));
        };
        let parameter = self.integers.iter().find(|it| it.0 == *low && low == high);
        let range = parameter.map(|it| it.2).or(whole(low).zip(whole(high)).map(<[_; 2]>::from));
        let most = if is_text && dialect == Dialect::Rust { LONGEST_TEXT } else { LONGEST };
        let Some([shortest, longest]) =
            range.filter(|range| 0 <= range[0] && range[0] <= range[1] && range[1] <= most)
        else {
            return Err(Refusal::Needs(format!(
                "--len {name} must be from 0 to {most}, or a parameter with such a --range"
            )));
        };
        let is_terminated = is_text && dialect == Dialect::C && parameter.is_none();
        let mut code =
            dialect.declare(&length, &parameter.map_or(dialect.draw(shortest, longest), |it| it.1.clone()));
        let size = format!("{length} * {} + {}", size_of(element), u8::from(is_terminated));
        code += &dialect.allocate(&block, &size, alignment_of(element));
        if is_terminated {
            let (index, range) = (self.fresh(), self.range(path, [1, 255])?.unwrap_or([1, 255]));
            code +=
                &dialect.repeat(&index, &length, &self.integer(&dialect.at(&block, &index), 1, range).code);
            code += &dialect.put_integer(&dialect.at(&block, &length), 1, "0");
        } else if is_text && dialect == Dialect::Rust {
            code += &match self.range(path, [0, 127])? {
                Some(ascii) => {
                    let index = self.fresh();
                    dialect.repeat(&index, &length, &self.integer(&dialect.at(&block, &index), 1, ascii).code)
                }
                None => self.text(&block, &length, longest as usize),
            };
        } else {
            code += &self.elements(path, element, &block, &length, nesting)?.code;
        }
        code += &dialect.put_pointer(at, &block);
        code.extend(counts.iter().map(|count| dialect.put_integer(count, 8, &length)));
        Ok(Written { code, count: None })
    }

    /// Valid UTF-8. Each character takes a form in proportion to the strings that go on with it.
    fn text(&mut self, block: &str, length: &str, longest: usize) -> String {
        let (dialect, done, first) = (self.dialect, self.fresh(), self.chances.len());
        let bytes = |&(lead, second, size): &([i128; 2], [i128; 2], usize)| {
            [lead, second, [0x80, 0xbf], [0x80, 0xbf]].into_iter().take(size)
        };
        let mut strings = vec![Natural::ONE];
        for left in 1..=longest {
            let starting = |form| {
                let rest =
                    left.checked_sub(bytes(form).len()).map_or(Natural::ZERO, |rest| strings[rest].clone());
                bytes(form).fold(rest, |count, [low, high]| count * (high - low + 1) as u64)
            };
            let counts = FORMS.each_ref().map(starting);
            let share = |at: usize| {
                Rational::from_parts(
                    counts[at].clone().into(),
                    counts[at..].iter().sum::<Natural>().max(Natural::ONE),
                )
            };
            self.chances.extend((0..FORMS.len()).map(share));
            strings.push(counts.iter().sum());
        }
        let mut code = format!("{}while ({done} < {length}) {{\n", dialect.declare(&done, "0"));
        for (at, form) in FORMS.iter().enumerate() {
            code += &format!(
                "if (quod_odds({first} + ({length} - {done} - 1) * {} + {at}) != 0) {{\n",
                FORMS.len()
            );
            for (offset, range) in bytes(form).enumerate() {
                code += &self.integer(&dialect.at(block, &format!("{done} + {offset}")), 1, range).code;
            }
            code += &format!("{done} += {};\n}} else ", form.2);
        }
        code + "{}\n}\n"
    }
}
