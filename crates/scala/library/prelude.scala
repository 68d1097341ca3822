// The library that every program sees. A program's own names shadow these.
// quod trusts none of it: each function is proved again at the types that a program uses.

def max(x: BigInt, y: BigInt): BigInt = if (x >= y) x else y

def min(x: BigInt, y: BigInt): BigInt = if (x <= y) x else y

def abs(x: BigInt): BigInt = if (x < 0) -x else x

// Rounds down, and is 0 below 2.
@monotonic
def log2(x: BigInt): BigInt = {
  if (x <= 1) BigInt(0) else 1 + log2(x / 2)
} ensuring (res => res >= 0 && steps <= ? * res + ?)

// Is 1 below 0.
@monotonic
def pow2(x: BigInt): BigInt = {
  if (x <= 0) BigInt(1) else 2 * pow2(x - 1)
} ensuring (res => res >= 1 && res > x && steps <= ? * max(x, 0) + ?)

sealed abstract class Option[T] {
  def isEmpty: Boolean = this match {
    case None() => true
    case _      => false
  }

  def isDefined: Boolean = !isEmpty

  def nonEmpty: Boolean = !isEmpty

  def get: T = {
    require(isDefined)
    this match { case Some(value) => value }
  }

  def map[R](f: T => R): Option[R] = this match {
    case Some(value) => Some(f(value))
    case None()      => None()
  }

  def flatMap[R](f: T => Option[R]): Option[R] = this match {
    case Some(value) => f(value)
    case None()      => None()
  }

  def exists(test: T => Boolean): Boolean = this match {
    case Some(value) => test(value)
    case None()      => false
  }

  def contains(wanted: T): Boolean = this match {
    case Some(value) => value == wanted
    case None()      => false
  }
}
case class Some[T](v: T) extends Option[T]
case class None[T]() extends Option[T]

sealed abstract class List[T] {
  def size: BigInt = (this match {
    case Nil()         => BigInt(0)
    case Cons(_, rest) => 1 + rest.size
  }) ensuring (res => res >= 0 && steps <= ? * res + ? && stack <= ? * res + ? && depth <= ? * res + ? && alloc <= ?)

  def length: BigInt = size

  def isEmpty: Boolean = this match {
    case Nil() => true
    case _     => false
  }

  def nonEmpty: Boolean = !isEmpty

  def head: T = {
    require(nonEmpty)
    this match { case Cons(first, _) => first }
  }

  def tail: List[T] = {
    require(nonEmpty)
    this match { case Cons(_, rest) => rest }
  }

  def headOption: Option[T] = this match {
    case Nil()          => None()
    case Cons(first, _) => Some(first)
  }

  def last: T = {
    require(nonEmpty)
    this match {
      case Cons(only, Nil()) => only
      case Cons(_, rest)     => rest.last
    }
  }

  def apply(index: BigInt): T = {
    require(0 <= index && index < size)
    this match { case Cons(first, rest) => if (index == 0) first else rest(index - 1) }
  }

  def ++(back: List[T]): List[T] = (this match {
    case Nil()             => back
    case Cons(first, rest) => Cons(first, rest ++ back)
  }) ensuring (res => res.size == size + back.size && (back != Nil[T]() || res == this))

  def :::(front: List[T]): List[T] = front ++ this

  def :+(item: T): List[T] = this ++ Cons(item, Nil())

  def +:(item: T): List[T] = Cons(item, this)

  def splitAt(count: BigInt): (List[T], List[T]) = (take(count), drop(count))

  def zip[R](others: List[R]): List[(T, R)] = ((this, others) match {
    case (Cons(first, rest), Cons(other, more)) => Cons((first, other), rest.zip(more))
    case _                                      => Nil[(T, R)]()
  }) ensuring (res => res.size == min(size, others.size))

  def partition(test: T => Boolean): (List[T], List[T]) = (this match {
    case Nil() => (this, this)
    case Cons(first, rest) =>
      val passes = test(first)
      val (yes, no) = rest.partition(test)
      if (passes) (Cons(first, yes), no) else (yes, Cons(first, no))
  }) ensuring (res => res._1.size + res._2.size == size)

  def flatMap[R](f: T => List[R]): List[R] = this match {
    case Nil()             => Nil()
    case Cons(first, rest) => f(first) ++ rest.flatMap(f)
  }

  def reverseOnto(done: List[T]): List[T] = (this match {
    case Nil()             => done
    case Cons(first, rest) => rest.reverseOnto(Cons(first, done))
  }) ensuring (res => res.size == size + done.size)

  def reverse: List[T] = reverseOnto(Nil()) ensuring (res => res.size == size)

  def take(count: BigInt): List[T] = (this match {
    case Cons(first, rest) if count > 0 => Cons(first, rest.take(count - 1))
    case _                              => Nil[T]()
  }) ensuring (res => res.size == (if (count <= 0) 0 else if (count < size) count else size))

  def drop(count: BigInt): List[T] = (this match {
    case Cons(_, rest) if count > 0 => rest.drop(count - 1)
    case _                          => this
  }) ensuring (res => res.size == (if (count <= 0) size else if (count < size) size - count else 0))

  def updated(index: BigInt, item: T): List[T] = {
    require(0 <= index && index < size)
    this match {
      case Cons(first, rest) => if (index == 0) Cons(item, rest) else Cons(first, rest.updated(index - 1, item))
    }
  } ensuring (res => res.size == size)

  def insertAt(index: BigInt, item: T): List[T] = {
    require(0 <= index && index <= size)
    this match {
      case Cons(first, rest) if index > 0 => Cons(first, rest.insertAt(index - 1, item))
      case _                              => Cons(item, this)
    }
  } ensuring (res => res.size == size + 1)

  def contains(wanted: T): Boolean = this match {
    case Nil()             => false
    case Cons(first, rest) => first == wanted || rest.contains(wanted)
  }

  def map[R](f: T => R): List[R] = (this match {
    case Nil()             => Nil[R]()
    case Cons(first, rest) => Cons(f(first), rest.map(f))
  }) ensuring (res => res.size == size)

  def filter(keep: T => Boolean): List[T] = (this match {
    case Nil()             => this
    case Cons(first, rest) => if (keep(first)) Cons(first, rest.filter(keep)) else rest.filter(keep)
  }) ensuring (res => res.size <= size)

  def forall(test: T => Boolean): Boolean = this match {
    case Nil()             => true
    case Cons(first, rest) => test(first) && rest.forall(test)
  }

  def exists(test: T => Boolean): Boolean = this match {
    case Nil()             => false
    case Cons(first, rest) => test(first) || rest.exists(test)
  }

  def foldLeft[R](start: R)(add: (R, T) => R): R = this match {
    case Nil()             => start
    case Cons(first, rest) => rest.foldLeft(add(start, first))(add)
  }

  def foldRight[R](end: R)(add: (T, R) => R): R = this match {
    case Nil()             => end
    case Cons(first, rest) => add(first, rest.foldRight(end)(add))
  }
}
case class Cons[T](h: T, t: List[T]) extends List[T]
case class Nil[T]() extends List[T]

// Lemmas on `++`. Each says that an operation on `a ++ b` acts on `a` below `a.size`, and on `b` from there.

def appendAssoc[T](a: List[T], b: List[T], c: List[T]): Boolean = {
  (a match {
    case Nil()         => true
    case Cons(_, rest) => appendAssoc(rest, b, c)
  }) && (a ++ b) ++ c == a ++ (b ++ c)
}.holds

def appendIndex[T](a: List[T], b: List[T], i: BigInt): Boolean = {
  require(0 <= i && i < a.size + b.size)
  (a match {
    case Cons(_, rest) if i > 0 => appendIndex(rest, b, i - 1)
    case _                      => true
  }) && (a ++ b)(i) == (if (i < a.size) a(i) else b(i - a.size))
}.holds

def appendUpdate[T](a: List[T], b: List[T], i: BigInt, y: T): Boolean = {
  require(0 <= i && i < a.size + b.size)
  (a match {
    case Cons(_, rest) if i > 0 => appendUpdate(rest, b, i - 1, y)
    case _                      => true
  }) && (a ++ b).updated(i, y) == (if (i < a.size) a.updated(i, y) ++ b else a ++ b.updated(i - a.size, y))
}.holds

def appendInsert[T](a: List[T], b: List[T], i: BigInt, y: T): Boolean = {
  require(0 <= i && i <= a.size + b.size)
  (a match {
    case Cons(_, rest) if i > 0 => appendInsert(rest, b, i - 1, y)
    case _                      => true
  }) && (a ++ b).insertAt(i, y) == (if (i < a.size) a.insertAt(i, y) ++ b else a ++ b.insertAt(i - a.size, y))
}.holds

def appendTakeDrop[T](a: List[T], b: List[T], n: BigInt): Boolean = {
  (a match {
    case Cons(_, rest) if n > 0 => appendTakeDrop(rest, b, n - 1)
    case _                      => true
  }) &&
  (a ++ b).take(n) == (if (n < a.size) a.take(n) else if (n > a.size) a ++ b.take(n - a.size) else a) &&
  (a ++ b).drop(n) == (if (n < a.size) a.drop(n) ++ b else if (n > a.size) b.drop(n - a.size) else b)
}.holds
