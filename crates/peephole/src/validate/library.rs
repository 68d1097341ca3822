//! What LLVM knows of the C library by name.

use quod_llvm::effects::{CallSite, Capture, Effects, ModRef};
use quod_llvm::op::{Flags, FloatOp, OnNan, Op, Rounding};
use quod_llvm::{Instruction, Type};
use quod_smt::bits::{Op as Bits, Terms};

use super::calls::Request;
use super::function::Function;
use super::graph::SOURCE;
use super::operations::Kind;
use super::validator::{Step, Validator};
use super::value::{Scalar, Value};

/// A function's name, then a letter for its result and for each parameter, and what it does to memory.
///
/// `i` is an `int`, `n` a `size_t`, `f` a float, `v` nothing and `p` any pointer. The function reads a string at `s`,
/// reads `n` bytes at `r`, and writes at `w`. It keeps none of those, unless the letter is a capital, in which case the
/// result may point there. `a` is a new object.
#[derive(Clone, Copy)]
pub struct Known(&'static str, &'static str, &'static str);

const READS: &str = "argmem:read";
const WRITES: &str = "argmem:readwrite";
const ALLOCATES: &str = "inaccessiblemem:readwrite,errnomem:write";
const FREES: &str = "argmem:readwrite,inaccessiblemem:readwrite";

const KNOWN: &[Known] = &[
    Known("strlen", "ns", READS),
    Known("strcmp strcoll strcasecmp", "iss", READS),
    Known("strncmp", "irrn", READS),
    Known("memcmp bcmp", "irrn", READS),
    Known("strchr strrchr", "pSi", READS),
    Known("memchr memrchr", "pRin", READS),
    Known("strstr strpbrk", "pSs", READS),
    Known("strspn strcspn", "nss", READS),
    Known("strcpy stpcpy strcat", "pWs", WRITES),
    Known("memcpy memmove", "pWrn", WRITES),
    Known("memset", "pWin", WRITES),
    Known("malloc", "an", ALLOCATES),
    Known("calloc", "ann", ALLOCATES),
    Known("realloc", "awn", "argmem:readwrite,inaccessiblemem:readwrite,errnomem:write"),
    Known("free", "vw", FREES),
    Known("fabs fabsf floor floorf ceil ceilf trunc truncf round roundf rint rintf nearbyint nearbyintf", "ff", "none"),
    Known("fmin fminf fmax fmaxf copysign copysignf", "fff", "none"),
    Known("abs ffs toascii isascii isdigit", "ii", "none"),
    Known("labs llabs", "nn", "none"),
];

pub fn find(function: &Function, name: &str, site: CallSite) -> Option<Known> {
    let (attributes, signature) = (&function.header.attributes, &site.call.signature);
    let is_banned = site.has("nobuiltin") && !site.has("builtin")
        || attributes.string("no-builtins").or(attributes.string(&format!("no-builtin-{name}"))).is_some();
    let fits = |(letter, ty): (char, &Type)| match letter {
        'v' => *ty == Type::Void,
        'i' => *ty == Type::Int(32),
        'n' => *ty == Type::Int(function.module.layout.index_bits(0)),
        'f' => *ty == Type::Float(if name.ends_with('f') { quod_llvm::FloatType::FLOAT } else { quod_llvm::FloatType::DOUBLE }),
        _ => *ty == Type::POINTER,
    };
    let (own, known) = KNOWN.iter().find_map(|known| Some((known.0.split(' ').find(|one| *one == name)?, known)))?;
    let types = [&signature.result].into_iter().chain(&signature.parameters);
    let is_it = !is_banned && !signature.variadic && known.1.len() == 1 + signature.parameters.len() && known.1.chars().zip(types).all(fits);
    is_it.then_some(Known(own, known.1, known.2))
}

impl Known {
    pub fn describe(self, request: &mut Request) {
        // The order of strings depends on the locale.
        let effects = Effects::parse(if matches!(self.0, "strcoll" | "strcasecmp") { "read" } else { self.2 });
        request.effects = request.effects.meet(effects);
        request.promises.extend(["nounwind", "willreturn", "mustprogress", "nocallback", "nosync", "norecurse"]);
        request.promises.extend((!matches!(self.0, "free" | "realloc")).then_some("nofree"));
        request.promises.extend(self.1.starts_with('a').then_some(["noalias", "noundef"]).into_iter().flatten());
        for (letter, argument) in self.1.chars().skip(1).zip(&mut request.arguments).filter(|one| one.1.ty.is_pointer()) {
            argument.access = argument.access.meet(ModRef { reads: true, writes: letter.eq_ignore_ascii_case(&'w') });
            let kept = if letter.is_uppercase() { argument.capture[1] } else { Capture::default() };
            argument.capture = [Capture::default(), kept];
            argument.is_returned |= letter == 'W' && self.0 != "stpcpy";
        }
    }
}

impl<'a> Validator<'a> {
    /// Adds what is known of the function, and of what the source must have passed to it.
    pub fn describe_library_call(&mut self, known: Known, request: &mut Request) -> Step<()> {
        known.describe(request);
        let args: Vec<Scalar> = request.arguments.iter().map(|one| one.value[0]).collect();
        request.allocates = match known.0 {
            "malloc" => Some((args[0].bits, Some(self.graph.undef(8)))),
            "calloc" => Some((self.graph.terms.mul(args[0].bits, args[1].bits), Some(self.graph.constant(0, 8)))),
            "realloc" => Some((args[1].bits, None)),
            _ => None,
        };
        for (letter, &argument) in known.1.chars().skip(1).zip(&args).filter(|_| self.side == SOURCE).collect::<Vec<_>>() {
            let count = args[args.len() - 1].bits;
            match letter.to_ascii_lowercase() {
                's' => self.require_dereferenceable(argument, 1, false),
                'w' if known.1 == "pWs" => self.require_dereferenceable(argument, 1, false),
                'r' => {
                    let size = if known.0.ends_with("cmp") && known.0 != "strncmp" { count } else { self.graph.size(1) };
                    let claims = [self.graph.is_defined(argument), self.graph.terms.is_nonzero(argument.bits), self.is_dereferenceable(argument, size)];
                    let (holds, is_empty) = (self.graph.terms.all(claims), self.graph.terms.is_zero(count));
                    let holds = self.graph.terms.or(is_empty, holds);
                    self.require(holds, "");
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The result of a function that is modelled on these arguments.
    pub fn library_call(&mut self, known: Known, instruction: &'a Instruction, args: &[Value]) -> Step<Option<Value>> {
        let (first, ty) = (args[0][0], &instruction.ty);
        let op = match known.0.trim_end_matches(if known.1.starts_with('f') { "f" } else { "\0" }) {
            "memcpy" | "memmove" => return self.transfer(instruction, args, known.0 == "memmove").map(|()| Some(args[0].clone())),
            "memset" => {
                let byte = self.resize(args[1][0], 8);
                return self.fill(instruction, first, byte, args[2][0]).map(|()| Some(args[0].clone()));
            }
            "free" if self.graph.terms.word(first.bits) == Some(0) && self.graph.is_defined(first) == Terms::TRUE => return Ok(Some([].into())),
            "abs" | "labs" | "llabs" => return self.operate(&Op::Abs, Flags::STRICT, args, &instruction.operands, ty).map(Some),
            "toascii" | "isascii" | "isdigit" | "ffs" => return Ok(Some([self.on_character(known.0, first)].into())),
            "fabs" => FloatOp::Abs,
            "copysign" => FloatOp::CopySign,
            "floor" => FloatOp::Integral(Rounding::Down),
            "ceil" => FloatOp::Integral(Rounding::Up),
            "trunc" => FloatOp::Integral(Rounding::TowardZero),
            "round" => FloatOp::Integral(Rounding::NearestAway),
            "rint" | "nearbyint" => FloatOp::Integral(Rounding::NearestEven),
            "fmin" => FloatOp::Min(OnNan::IgnoreQuiet),
            "fmax" => FloatOp::Max(OnNan::IgnoreQuiet),
            _ => return Ok(self.on_strings(known, args)?.map(|scalar| [scalar].into())),
        };
        // C leaves the order of the two zeros open.
        let flags = instruction.flags | if matches!(op, FloatOp::Min(_) | FloatOp::Max(_)) { Flags::NSZ } else { Flags::NONE };
        self.operate(&Op::Float(op), flags, args, &instruction.operands, ty).map(Some)
    }

    fn on_character(&mut self, name: &str, argument: Scalar) -> Scalar {
        use quod_llvm::op::{Binary, Orders, Sign};
        let number = |this: &mut Self, value: i32| this.graph.constant(value, 32);
        let below = |this: &mut Self, start: i32, count: i32| {
            let (start, count) = (number(this, start), number(this, count));
            let moved = this.binary(Binary::Sub, Flags::NONE, argument, start);
            this.graph.combine(&super::operations::compare(Sign::Unsigned, Orders::LESS), &[moved, count])
        };
        let test = match name {
            "toascii" => {
                let mask = number(self, 127);
                return self.binary(Binary::And, Flags::NONE, argument, mask);
            }
            "isascii" => below(self, 0, 128),
            "isdigit" => below(self, 48, 10),
            _ => {
                let (is_zero, [zero, one]) = (below(self, 0, 1), [0, 1].map(|value| number(self, value)));
                let zeros = self.graph.combine(&Kind::Integer(Op::TrailingZeros, Flags::NONE, 32), &[argument]);
                let position = self.binary(Binary::Add, Flags::NONE, zeros, one);
                return self.graph.combine(&Kind::Select, &[is_zero, zero, position]);
            }
        };
        self.resize(test, 32)
    }

    /// The bytes of a string that is all constants, without its end.
    fn constant_string(&mut self, pointer: Scalar) -> Step<Option<Vec<u8>>> {
        const MAX_LENGTH: u64 = 1024;
        if self.graph.is_defined(pointer) != Terms::TRUE || self.graph.object(pointer.object).is_none() {
            return Ok(None);
        }
        self.load_constants(pointer)?;
        let (region, one, mut bytes) = (self.region(pointer.object)?, self.graph.size(1), vec![]);
        for offset in 0..MAX_LENGTH {
            let address = self.graph.terms.with(Bits::Add, pointer.bits, offset);
            let place = self.graph.place(pointer.object, address, one, 0);
            match self.graph.read_constant(self.state.memory[region], place) {
                Some(0) => return Ok(Some(bytes)),
                Some(byte) => bytes.push(byte as u8),
                None => break,
            }
        }
        Ok(None)
    }

    fn on_strings(&mut self, known: Known, args: &[Value]) -> Step<Option<Scalar>> {
        let (first, word) = (args[0][0], self.graph.word);
        if known.1.ends_with('n') && known.0.ends_with("cmp") && args[2][0] == self.graph.constant(0, word) {
            return Ok(Some(self.graph.constant(0, 32)));
        }
        if !known.1[1..].starts_with(['s', 'S']) {
            return Ok(None);
        }
        let Some(text) = self.constant_string(first)? else { return Ok(None) };
        let other = if known.1.ends_with("s") && args.len() == 2 { self.constant_string(args[1][0])? } else { None };
        let character = args.get(1).and_then(|arg| self.graph.terms.word(arg[0].bits).filter(|_| self.graph.is_defined(arg[0]) == Terms::TRUE));
        let whole = || text.iter().copied().chain([0]).collect::<Vec<u8>>();
        let position = match (known.0, other, character) {
            ("strlen", ..) => return Ok(Some(self.graph.constant(text.len(), word))),
            ("strspn" | "strcspn", Some(set), _) => {
                let count = text.iter().take_while(|byte| set.contains(byte) == (known.0 == "strspn")).count();
                return Ok(Some(self.graph.constant(count, word)));
            }
            ("strchr", _, Some(wanted)) => whole().iter().position(|&byte| byte == wanted as u8),
            ("strrchr", _, Some(wanted)) => whole().iter().rposition(|&byte| byte == wanted as u8),
            ("strpbrk", Some(set), _) => text.iter().position(|byte| set.contains(byte)),
            ("strstr", Some(part), _) => (0..=text.len()).find(|&at| text[at..].starts_with(&part)),
            _ => return Ok(None),
        };
        let null = self.graph.constant(0, word);
        Ok(Some(match position {
            Some(at) => self.offset(first, at as u64),
            None => self.as_pointer(null),
        }))
    }
}
