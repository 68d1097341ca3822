//! The names that Scala gives a program, and that quod has no model of. A name that is none of these, nor the
//! program's, nor possibly imported, is a mistake.

/// Of the packages `scala` and `java.lang`, and of `Predef`, as terms or as types.
const EVERYWHERE: &str = "\
    Any AnyRef AnyVal App Appendable ArrowAssoc AutoCloseable BigDecimal Boolean BufferedIterator Byte Char \
    CharSequence Character Class ClassLoader Cloneable Comparable Console DelayedInit Double DummyImplicit Dynamic \
    Either Enum Enumeration Equals Equiv Float Fractional Function IndexedSeq Int Integer Integral Iterable \
    IterableOnce Iterator LazyList Left Long Manifest Map Nothing Null Number Numeric Object Option Ordered Ordering \
    Pair PartialFunction PartialOrdering Process ProcessBuilder Product Proxy Range Right Runnable Runtime Seq \
    Serializable Set Short Singleton StackTraceElement Stream StrictMath String StringBuffer StringBuilder \
    StringContext Symbol System Thread ThreadLocal Throwable Traversable TraversableOnce Triple Unit Vector Void \
    :: +: :+ #:: <:< =:= beans classOf compat concurrent identity implicitly io javax language locally macro \
    manifest print printf println readInt readLine ref reflect runtime sys util \
    ClassManifest Compiler Immutable InheritableThreadLocal Mutable NoManifest OptManifest Package PartiallyOrdered \
    Readable Responder SecurityManager Specializable ThreadGroup augmentString classManifest com conforms jdk \
    optManifest org readBoolean readByte readChar readDouble readFloat readLong readShort sun unaugmentString \
    unwrapString wrapString xml summon valueOf CanEqual Conversion IArray Matchable Tuple EmptyTuple compiletime";

/// Of `scala.math`, Leon and `library/quod.scala`, which quod knows without an import.
const OF_LIBRARIES: &str = "\
    Array BigInt Call Fun Random Real acos asin atan cbrt choose cosh error forall hypot log10 round runTasks signum sinh tanh \
    toDegrees toRadians";

/// What each object and class inherits.
const OF_ANY_REF: &str = "\
    ## == != asInstanceOf clone eq equals finalize getClass hashCode isInstanceOf ne notify notifyAll synchronized \
    toString wait";

/// What each case class and case object has.
const OF_PRODUCTS: &str = "canEqual copy productArity productElement productIterator productPrefix";

/// What showing a value may call: `toString`, and what the inherited ones call.
pub const SHOWN_BY: [&str; 6] =
    ["toString", "hashCode", "productPrefix", "productIterator", "productArity", "productElement"];

/// What `Predef` and `library/quod.scala` add to every value.
const OF_ANY_VALUE: &str = "+ -> → * ==> because ensuring fmatch formatted holds in is withState";

/// Of the numbers, tuples, functions, options and collections of Scala, beside the operators.
const OF_SCALAS_TYPES: &str = "\
abs addString aggregate andThen appended appendedAll apply bitCount bitLength collect collectFirst combinations compare \
compareTo compose concat contains containsSlice copyToArray corresponds count curried diff distinct distinctBy drop \
dropRight dropWhile empty endsWith exists filter filterNot filterOrElse find findLast flatMap flatten fold foldLeft \
foldRight forall foreach gcd get getOrElse groupBy groupMap groupMapReduce grouped head headOption indexOf indexOfSlice \
indexWhere indices init inits intersect iterator knownSize last lastIndexOf lastIndexOfSlice lastIndexWhere lastOption \
lazyZip left length lengthCompare lengthIs lift map mapConserve max maxBy maxByOption maxOption merge min minBy \
minByOption minOption mkString mod modInverse modPow nonEmpty orElse orNull padTo partition partitionMap patch \
permutations pow prefixLength prepended prependedAll product reduce reduceLeft reduceLeftOption reduceOption reduceRight \
reduceRightOption reverse reverseIterator reverseMap right sameElements scan scanLeft scanRight search segmentLength \
sign signum size sizeCompare sizeIs slice sliding sortBy sortWith sorted span splitAt startsWith sum swap tail tails take \
takeRight takeWhile tapEach testBit to transpose tupled union unzip unzip3 update updated view withFilter zip zipAll \
zipWithIndex";

/// `Predef` converts each, as in `int2Integer`.
const PRIMITIVES: &str = "boolean byte char character double float int integer long short";

fn has(names: &str, word: &str) -> bool {
    names.split_whitespace().any(|name| name == word)
}

pub fn is_standard(word: &str) -> bool {
    let is_numbered = |stem| word.strip_prefix(stem).is_some_and(|count: &str| count.parse::<u8>().is_ok());
    has(EVERYWHERE, word)
        || has(OF_LIBRARIES, word)
        || ["Exception", "Error"].iter().any(|end| word.ends_with(end))
        || ["Wrapper", "ArrayOps"]
            .iter()
            .any(|end| word.ends_with(end) && word.starts_with(char::is_lowercase))
        || word.split_once('2').is_some_and(|(from, _)| has(PRIMITIVES, &from.to_lowercase()))
        || ["Function", "Product", "Tuple"].into_iter().any(is_numbered)
}

/// Whether a class has this member, though its text does not.
pub fn is_generated(word: &str, is_case: bool) -> bool {
    has(OF_ANY_REF, word) || is_case && has(OF_PRODUCTS, word)
}

/// Whether a class or an object may have this member, though its text does not.
pub fn may_be_given(word: &str) -> bool {
    // A `var` has a setter, and scalac's own names have a `$`.
    is_generated(word, true) || has(OF_ANY_VALUE, word) || word.ends_with("_=") || word.contains('$')
}

/// Whether a built-in type has this member only through a conversion, which one of the program's own can replace.
pub fn is_enrichment(word: &str) -> bool {
    word != "+" && word != "*" && has(OF_ANY_VALUE, word)
        || has("abs ceil floor max min postfix_* size to toBigInt until", word)
}

/// Whether one of Scala's own types may have this member, which would come before an extension.
pub fn may_be_member_of_scalas(word: &str) -> bool {
    let is_a_conversion =
        |prefix, kinds: &str| word.strip_prefix(prefix).is_some_and(|kind| has(kinds, kind));
    has(OF_SCALAS_TYPES, word)
        || is_generated(word, true)
        || !word.starts_with(char::is_alphabetic)
        || is_a_conversion(
            "is",
            "Defined DefinedAt Empty Left Right NaN ProbablePrime ValidInt ValidLong Whole",
        )
        || is_a_conversion(
            "to",
            "Array Buffer Byte Char Double Float IndexedSeq Int Iterable Iterator Left List Long Map Option Right Seq Set Short Stream Try Vector",
        )
}
