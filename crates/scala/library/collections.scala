
// What follows stands for Scala's own library. `A.b` is the method `b` of its first parameter, whose class is `A`.

sealed abstract class Either[A, B]
case class Left[A, B](value: A) extends Either[A, B]
case class Right[A, B](value: B) extends Either[A, B]

def `Either.isLeft`[A, B](self: Either[A, B]): Boolean = self match {
  case Left(_) => true
  case _       => false
}

def `Either.isRight`[A, B](self: Either[A, B]): Boolean = !self.isLeft

def `Either.fold`[A, B, R](self: Either[A, B])(left: A => R, right: B => R): R = self match {
  case Left(a)  => left(a)
  case Right(b) => right(b)
}

def `Either.map`[A, B, R](self: Either[A, B])(f: B => R): Either[A, R] = self match {
  case Left(a)  => Left(a)
  case Right(b) => Right(f(b))
}

def `Either.flatMap`[A, B, R](self: Either[A, B])(f: B => Either[A, R]): Either[A, R] = self match {
  case Left(a)  => Left(a)
  case Right(b) => f(b)
}

def `Either.swap`[A, B](self: Either[A, B]): Either[B, A] = self match {
  case Left(a)  => Right(a)
  case Right(b) => Left(b)
}

def `Either.toOption`[A, B](self: Either[A, B]): Option[B] = self match {
  case Right(b) => Some(b)
  case _        => None()
}

def `Option.filter`[T](self: Option[T])(keep: T => Boolean): Option[T] = if (self.exists(keep)) self else None()

def `Option.withFilter`[T](self: Option[T])(keep: T => Boolean): Option[T] = self.filter(keep)

def `Option.forall`[T](self: Option[T])(test: T => Boolean): Boolean = self.isEmpty || self.exists(test)

def `Option.toList`[T](self: Option[T]): List[T] = self match {
  case Some(value) => List(value)
  case _           => Nil()
}

// At a type parameter these are the caller's. At any other type they are replaced.

@extern def `Ordering.lt`[T](a: T, b: T): Boolean = ??? ensuring (_ => steps <= 0 && alloc <= 0 && depth <= 0 && stack <= 0)
@extern def `Ordering.lteq`[T](a: T, b: T): Boolean = ??? ensuring (_ => steps <= 0 && alloc <= 0 && depth <= 0 && stack <= 0)
@extern def `Ordering.gt`[T](a: T, b: T): Boolean = ??? ensuring (_ => steps <= 0 && alloc <= 0 && depth <= 0 && stack <= 0)
@extern def `Ordering.gteq`[T](a: T, b: T): Boolean = ??? ensuring (_ => steps <= 0 && alloc <= 0 && depth <= 0 && stack <= 0)
@extern def `Ordering.equiv`[T](a: T, b: T): Boolean = ??? ensuring (_ => steps <= 0 && alloc <= 0 && depth <= 0 && stack <= 0)
@extern def `Ordering.compare`[T](a: T, b: T): Int = ??? ensuring (_ => steps <= 0 && alloc <= 0 && depth <= 0 && stack <= 0)

def `Ordering.max`[T: Ordering](a: T, b: T): T = if (a >= b) a else b

def `Ordering.min`[T: Ordering](a: T, b: T): T = if (a <= b) a else b

def `Ordering.ofIntegers`(a: BigInt, b: BigInt): Int = if (a < b) -1 else if (a == b) 0 else 1

// Gaps in the model. `assert(usual || gap())` leaves a contract and a run unknown unless `usual` holds, and means nothing
// to a bound. With `|| true` after it, Scala does not throw either, and only the value is in doubt.

@extern def `a range that is longer than Int.MaxValue, or ends at the limit of a Long`(): Boolean = ???
@extern def `a slice of what may be a range, whose length overflows`(): Boolean = ???
@extern def `a sum of negative zeros, whose sign depends on the version of Scala`(): Boolean = ???
@extern def `an array of no rows of negative length, which only some versions of Scala make`(): Boolean = ???
@extern def `a sort by what may throw, have effects or be no strict weak order`(): Boolean = ???

// Ranges. A limit of a type appears only beside a gap, since a bound could take it for their size.

// Scala counts a range in an `Int`, and some versions compute `end - from` in one. `reverse` negates the step.
def `Range.isShort`(from: BigInt, end: BigInt, step: BigInt, hasEnd: Boolean): Boolean = {
  val distance = if (step > 0) end - from else from - end
  step > Int.MinValue && (distance < Int.MaxValue || distance == Int.MaxValue && !hasEnd)
}

// `tail` and `init` take a step beyond an end.
def `Range.hasRoom`(end: BigInt, step: BigInt): Boolean = Long.MinValue <= end - abs(step) && end + abs(step) <= Long.MaxValue

def `Range.upInt`(from: Int, end: Int, step: BigInt, hasEnd: Boolean): List[Int] = {
  require(from <= end && step > 0)
  if (from == end && !hasEnd) Nil()
  else Cons(from, if (step + from <= end) `Range.upInt`((step + from).toInt, end, step, hasEnd) else Nil())
}

def `Range.downInt`(from: Int, end: Int, step: BigInt, hasEnd: Boolean): List[Int] = {
  require(from >= end && step < 0)
  if (from == end && !hasEnd) Nil()
  else Cons(from, if (step + from >= end) `Range.downInt`((step + from).toInt, end, step, hasEnd) else Nil())
}

def `Range.ofInt`(from: Int, end: Int, step: BigInt, hasEnd: Boolean): List[Int] = {
  assert(`Range.isShort`(from, end, step, hasEnd) ||
    `a range that is longer than Int.MaxValue, or ends at the limit of a Long`())
  if (step > 0 && from <= end) `Range.upInt`(from, end, step, hasEnd)
  else if (step < 0 && from >= end) `Range.downInt`(from, end, step, hasEnd)
  else Nil()
}

def `Range.upLong`(from: Long, end: Long, step: BigInt, hasEnd: Boolean): List[Long] = {
  require(from <= end && step > 0)
  if (from == end && !hasEnd) Nil()
  else Cons(from, if (step + from <= end) `Range.upLong`((step + from).toLong, end, step, hasEnd) else Nil())
}

def `Range.downLong`(from: Long, end: Long, step: BigInt, hasEnd: Boolean): List[Long] = {
  require(from >= end && step < 0)
  if (from == end && !hasEnd) Nil()
  else Cons(from, if (step + from >= end) `Range.downLong`((step + from).toLong, end, step, hasEnd) else Nil())
}

def `Range.ofLong`(from: Long, end: Long, step: BigInt, hasEnd: Boolean): List[Long] = {
  assert(`Range.isShort`(from, end, step, hasEnd) && `Range.hasRoom`(from, step) && `Range.hasRoom`(end, step) ||
    `a range that is longer than Int.MaxValue, or ends at the limit of a Long`())
  if (step > 0 && from <= end) `Range.upLong`(from, end, step, hasEnd)
  else if (step < 0 && from >= end) `Range.downLong`(from, end, step, hasEnd)
  else Nil()
}

def `Range.upBigInt`(from: BigInt, end: BigInt, step: BigInt, hasEnd: Boolean): List[BigInt] = {
  require(from <= end && step > 0)
  if (from == end && !hasEnd) Nil()
  else Cons(from, if (step + from <= end) `Range.upBigInt`(step + from, end, step, hasEnd) else Nil())
}

def `Range.downBigInt`(from: BigInt, end: BigInt, step: BigInt, hasEnd: Boolean): List[BigInt] = {
  require(from >= end && step < 0)
  if (from == end && !hasEnd) Nil()
  else Cons(from, if (step + from >= end) `Range.downBigInt`(step + from, end, step, hasEnd) else Nil())
}

def `Range.ofBigInt`(from: BigInt, end: BigInt, step: BigInt, hasEnd: Boolean): List[BigInt] = {
  assert(`Range.isShort`(from, end, step, hasEnd) ||
    `a range that is longer than Int.MaxValue, or ends at the limit of a Long`())
  if (step > 0 && from <= end) `Range.upBigInt`(from, end, step, hasEnd)
  else if (step < 0 && from >= end) `Range.downBigInt`(from, end, step, hasEnd)
  else Nil()
}

def `List.sum`(self: List[Int]): Int = self.foldLeft(0)(_ + _)
def `List.sum`(self: List[Long]): Long = self.foldLeft(0L)(_ + _)
def `List.sum`(self: List[BigInt]): BigInt = self.foldLeft(BigInt(0))(_ + _)
def `List.sum`(self: List[Double]): Double = self.foldLeft(0.0)(_ + _)

// `Seq.b` stands in for `List.b` where the list may be another sequence. A range is summed by a formula, so only the
// total can overflow.
def `Seq.sum`(self: List[Int]): Int = self.foldLeft(BigInt(0))(_ + _).toInt
def `Seq.sum`(self: List[Long]): Long = self.foldLeft(BigInt(0))(_ + _).toLong
def `Seq.sum`(self: List[BigInt]): BigInt = self.foldLeft(BigInt(0))(_ + _)
def `Seq.sum`(self: List[Double]): Double = {
  assert(self.isEmpty || !`Double.isNegativeZero`(self.foldLeft(-0.0)(_ + _)) ||
    `a sum of negative zeros, whose sign depends on the version of Scala`() || true)
  self.foldLeft(0.0)(_ + _)
}

def `Double.isNegativeZero`(x: Double): Boolean = x == 0 && atan2(x, -1) < 0

def `Seq.slice`[T](self: List[T])(from: Int, until: Int): List[T] = {
  assert(BigInt(until) - from >= Int.MinValue || `a slice of what may be a range, whose length overflows`())
  self.take(until).drop(from)
}

def `List.product`(self: List[Int]): Int = self.foldLeft(1)(_ * _)
def `List.product`(self: List[Long]): Long = self.foldLeft(1L)(_ * _)
def `List.product`(self: List[BigInt]): BigInt = self.foldLeft(BigInt(1))(_ * _)

def `List.reduceLeft`[T](self: List[T])(add: (T, T) => T): T = self.tail.foldLeft(self.head)(add)

def `List.reduce`[T](self: List[T])(add: (T, T) => T): T = self.reduceLeft(add)

def `List.max`[T: Ordering](self: List[T]): T = self.reduceLeft((a, b) => a max b)

def `List.min`[T: Ordering](self: List[T]): T = self.reduceLeft((a, b) => a min b)

def `List.maxBy`[T, K: Ordering](self: List[T])(key: T => K): T =
  self.map(item => (item, key(item))).reduceLeft((a, b) => if (b._2 > a._2) b else a)._1

def `List.minBy`[T, K: Ordering](self: List[T])(key: T => K): T =
  self.map(item => (item, key(item))).reduceLeft((a, b) => if (b._2 < a._2) b else a)._1

def `List.count`[T](self: List[T])(test: T => Boolean): Int = self.filter(test).size.toInt

def `List.filterNot`[T](self: List[T])(test: T => Boolean): List[T] = self.filter(item => !test(item))

def `List.find`[T](self: List[T])(test: T => Boolean): Option[T] = self.dropWhile(item => !test(item)).headOption

def `List.foreach`[T, R](self: List[T])(f: T => R): Unit = self match {
  case Cons(first, rest) => f(first); rest.foreach(f)
  case _                 => ()
}

def `List.span`[T](self: List[T])(test: T => Boolean): (List[T], List[T]) = self match {
  case Cons(first, rest) if test(first) =>
    val (front, back) = rest.span(test)
    (Cons(first, front), back)
  case _ => (Nil[T](), self)
}

def `List.takeWhile`[T](self: List[T])(test: T => Boolean): List[T] = self.span(test)._1

def `List.dropWhile`[T](self: List[T])(test: T => Boolean): List[T] = self match {
  case Cons(first, rest) if test(first) => rest.dropWhile(test)
  case _                                => self
}

def `List.init`[T](self: List[T]): List[T] = if (self.tail.isEmpty) Nil() else Cons(self.head, self.tail.init)

def `List.flatten`[T](self: List[List[T]]): List[T] = self.flatMap(items => items)

def `List.slice`[T](self: List[T])(from: Int, until: Int): List[T] = self.take(until).drop(from)

def `List.numbered`[T](self: List[T])(from: Int): List[(T, Int)] = self match {
  case Cons(first, rest) => Cons((first, from), rest.numbered(from + 1))
  case _                 => Nil()
}

def `List.zipWithIndex`[T](self: List[T]): List[(T, Int)] = self.numbered(0)

def `List.indices`[T](self: List[T]): List[Int] = 0 until self.size.toInt

def `List.toList`[T](self: List[T]): List[T] = self

def `List.toSeq`[T](self: List[T]): List[T] = self

def `List.toArray`[T](self: List[T]): Array[T] =
  if (self.isEmpty) Array[T]()
  else {
    val items = `Array.ofOne`(self.size.toInt, self.head)
    var at = 0
    for (item <- self) { items(at) = item; at += 1 }
    items
  }

def `List.toVector`[T](self: List[T]): Vector[T] = new Vector(self.toArray)

// Of two that are equal, the front's comes first.
def `List.merged`[T](self: List[T])(back: List[T], precedes: (T, T) => Boolean): List[T] = (self, back) match {
  case (Cons(a, as), Cons(b, bs)) => if (precedes(b, a)) Cons(b, self.merged(bs, precedes)) else Cons(a, as.merged(back, precedes))
  case (Nil(), _)                 => back
  case _                          => self
}

def `List.mergeSorted`[T](self: List[T])(precedes: (T, T) => Boolean): List[T] = self match {
  case Cons(_, Cons(_, _)) =>
    val half = self.size / 2
    self.take(half).mergeSorted(precedes).merged(self.drop(half).mergeSorted(precedes), precedes)
  case _ => self
}

// Whether `first` precedes just the items that come after a rise, and none precedes it.
def `List.risesFrom`[T](self: List[T])(first: T, last: T, hasRisen: Boolean, precedes: (T, T) => Boolean): Boolean = self match {
  case Cons(item, rest) =>
    val isAbove = hasRisen || precedes(last, item)
    precedes(first, item) == isAbove && !precedes(item, first) && rest.risesFrom(first, item, isAbove, precedes)
  case _ => true
}

def `List.isRanked`[T](self: List[T])(precedes: (T, T) => Boolean): Boolean = self match {
  case Cons(first, rest) => rest.risesFrom(first, first, false, precedes) && rest.isRanked(precedes)
  case _                 => true
}

// Whether it is a strict weak order on these items, so that all stable sorts agree.
def `List.sortsAlike`[T](self: List[T])(precedes: (T, T) => Boolean): Boolean = self.mergeSorted(precedes).isRanked(precedes)

// `sorts.rs` fits the assertion of each sort to the comparison at each call.
def `List.sortWith`[T](self: List[T])(precedes: (T, T) => Boolean): List[T] = {
  assert(self.sortsAlike(precedes) || `a sort by what may throw, have effects or be no strict weak order`())
  self.mergeSorted(precedes)
}

def `List.sorted`[T: Ordering](self: List[T]): List[T] = {
  val precedes = (a: T, b: T) => a < b
  assert(self.sortsAlike(precedes) || `a sort by what may throw, have effects or be no strict weak order`())
  self.mergeSorted(precedes)
}

def `List.sortBy`[T, K: Ordering](self: List[T])(key: T => K): List[T] = {
  val precedes = (a: T, b: T) => key(a) < key(b)
  assert(self.sortsAlike(precedes) || `a sort by what may throw, have effects or be no strict weak order`())
  self.mergeSorted(precedes)
}

// A guard of a `for` is tested just before each item is used.
final class Filtered[T](val items: List[T], val keep: T => Boolean)

def `List.withFilter`[T](self: List[T])(keep: T => Boolean): Filtered[T] = new Filtered(self, keep)

def `Filtered.withFilter`[T](self: Filtered[T])(also: T => Boolean): Filtered[T] = {
  val keep = self.keep
  new Filtered(self.items, (item: T) => keep(item) && also(item))
}

def `Filtered.flatMap`[T, R](self: Filtered[T])(f: T => List[R]): List[R] = {
  val keep = self.keep
  self.items.flatMap(item => if (keep(item)) f(item) else Nil[R]())
}

def `Filtered.map`[T, R](self: Filtered[T])(f: T => R): List[R] = self.flatMap(item => List(f(item)))

def `List.tabulate`[T](length: Int)(f: Int => T): List[T] = (0 until length).map(f)

def `List.ofEach`[T](length: Int, item: () => T): List[T] =
  if (length <= 0) Nil() else Cons(item(), `List.ofEach`(length - 1, item))

// An array that is never written.
final class Vector[T](val items: Array[T])

def `Vector.++`[T](self: Vector[T])(back: Vector[T]): Vector[T] = new Vector(self.items ++ back.items)

// An array has no `toArray` here, since that copies it in some versions of Scala and not in others.
def `Vector.toArray`[T](self: Vector[T]): Array[T] = self.items.clone()

def `Array.ofOne`[T](length: Int, item: T): Array[T] = Array.fill(length)(item)

def `Array.tabulate`[T](length: Int)(f: Int => T): Array[T] =
  if (length <= 0) Array[T]()
  else {
    val items = `Array.ofOne`(length, f(0))
    for (at <- 1 until length) items(at) = f(at)
    items
  }

def `Array.ofRows`[T](rows: Int, columns: Int, zero: T): Array[Array[T]] = {
  require(rows == 0 || rows > 0 && columns >= 0)
  assert(columns >= 0 || `an array of no rows of negative length, which only some versions of Scala make`())
  `Array.tabulate`(rows)(_ => `Array.ofOne`(columns, zero))
}

def `Array.isEmpty`[T](self: Array[T]): Boolean = self.length == 0

def `Array.nonEmpty`[T](self: Array[T]): Boolean = self.length > 0

def `Array.head`[T](self: Array[T]): T = self(0)

def `Array.last`[T](self: Array[T]): T = self(self.length - 1)

def `Array.indices`[T](self: Array[T]): List[Int] = 0 until self.length

def `Array.map`[T, R](self: Array[T])(f: T => R): Array[R] = `Array.tabulate`(self.length)(at => f(self(at)))

def `Array.clone`[T](self: Array[T])(): Array[T] = self.map(item => item)

def `Array.toVector`[T](self: Array[T]): Vector[T] = new Vector(self.clone())

def `Array.toList`[T](self: Array[T]): List[T] = {
  var items: List[T] = Nil()
  for (at <- self.length - 1 to 0 by -1) items = Cons(self(at), items)
  items
}

def `Array.slice`[T](self: Array[T])(from: Int, until: Int): Array[T] = {
  val first = from max 0
  val end = until min self.length
  `Array.tabulate`(if (end > first) end - first else 0)(at => self(first + at))
}

def `Array.take`[T](self: Array[T])(count: Int): Array[T] = self.slice(0, count)

def `Array.drop`[T](self: Array[T])(count: Int): Array[T] = self.slice(count, self.length)

def `Array.tail`[T](self: Array[T]): Array[T] = { require(self.nonEmpty); self.drop(1) }

def `Array.init`[T](self: Array[T]): Array[T] = { require(self.nonEmpty); self.take(self.length - 1) }

def `Array.reverse`[T](self: Array[T]): Array[T] = `Array.tabulate`(self.length)(at => self(self.length - 1 - at))

def `Array.++`[T](self: Array[T])(back: Array[T]): Array[T] =
  `Array.tabulate`(self.length + back.length)(at => if (at < self.length) self(at) else back(at - self.length))

def `Array.:+`[T](self: Array[T])(item: T): Array[T] = self ++ Array(item)

def `Array.+:`[T](self: Array[T])(item: T): Array[T] = Array(item) ++ self

def `Array.updated`[T](self: Array[T])(index: Int, item: T): Array[T] = {
  val items = self.clone()
  items(index) = item
  items
}

def `Array.foldLeft`[T, R](self: Array[T])(start: R)(add: (R, T) => R): R = {
  var total = start
  for (item <- self) total = add(total, item)
  total
}

def `Array.foreach`[T, R](self: Array[T])(f: T => R): Unit = for (item <- self) f(item)

def `Array.indexWhere`[T](self: Array[T])(test: T => Boolean): Int = {
  for (at <- self.indices) if (test(self(at))) return at
  -1
}

def `Array.exists`[T](self: Array[T])(test: T => Boolean): Boolean = self.indexWhere(test) >= 0

def `Array.forall`[T](self: Array[T])(test: T => Boolean): Boolean = self.indexWhere(item => !test(item)) < 0

def `Array.indexOf`[T](self: Array[T])(wanted: T): Int = self.indexWhere(item => item == wanted)

def `Array.contains`[T](self: Array[T])(wanted: T): Boolean = self.indexOf(wanted) >= 0

def `Array.count`[T](self: Array[T])(test: T => Boolean): Int = self.foldLeft(0)((count, item) => if (test(item)) count + 1 else count)

def `Array.filter`[T](self: Array[T])(keep: T => Boolean): Array[T] =
  self.foldLeft(List[T]())((kept, item) => if (keep(item)) Cons(item, kept) else kept).reverse.toArray

final class FilteredArray[T](val items: Array[T], val keep: T => Boolean)

def `Array.withFilter`[T](self: Array[T])(keep: T => Boolean): FilteredArray[T] = new FilteredArray(self, keep)

def `FilteredArray.withFilter`[T](self: FilteredArray[T])(also: T => Boolean): FilteredArray[T] = {
  val keep = self.keep
  new FilteredArray(self.items, (item: T) => keep(item) && also(item))
}

def `FilteredArray.map`[T, R](self: FilteredArray[T])(f: T => R): Array[R] = {
  val keep = self.keep
  self.items.foldLeft(List[R]())((made, item) => if (keep(item)) Cons(f(item), made) else made).reverse.toArray
}

final class FilteredVector[T](val filtered: FilteredArray[T])

def `Vector.withFilter`[T](self: Vector[T])(keep: T => Boolean): FilteredVector[T] = new FilteredVector(self.items.withFilter(keep))

def `FilteredVector.withFilter`[T](self: FilteredVector[T])(also: T => Boolean): FilteredVector[T] =
  new FilteredVector(self.filtered.withFilter(also))

def `FilteredVector.map`[T, R](self: FilteredVector[T])(f: T => R): Vector[R] = new Vector(self.filtered.map(f))

def `Array.sum`(self: Array[Int]): Int = self.foldLeft(0)(_ + _)
def `Array.sum`(self: Array[Long]): Long = self.foldLeft(0L)(_ + _)
def `Array.sum`(self: Array[BigInt]): BigInt = self.foldLeft(BigInt(0))(_ + _)
def `Array.sum`(self: Array[Double]): Double = {
  assert(self.isEmpty || !`Double.isNegativeZero`(self.foldLeft(-0.0)(_ + _)) ||
    `a sum of negative zeros, whose sign depends on the version of Scala`() || true)
  self.foldLeft(0.0)(_ + _)
}

def `Array.reduceLeft`[T](self: Array[T])(add: (T, T) => T): T = {
  var total = self(0)
  for (at <- 1 until self.length) total = add(total, self(at))
  total
}

def `Array.max`[T: Ordering](self: Array[T]): T = self.reduceLeft((a, b) => a max b)

def `Array.min`[T: Ordering](self: Array[T]): T = self.reduceLeft((a, b) => a min b)

def `Array.sortWith`[T](self: Array[T])(precedes: (T, T) => Boolean): Array[T] = {
  assert(self.toList.sortsAlike(precedes) || `a sort by what may throw, have effects or be no strict weak order`())
  self.toList.mergeSorted(precedes).toArray
}

def `Array.sorted`[T: Ordering](self: Array[T]): Array[T] = {
  val precedes = (a: T, b: T) => a < b
  assert(self.toList.sortsAlike(precedes) || `a sort by what may throw, have effects or be no strict weak order`())
  self.toList.mergeSorted(precedes).toArray
}

// A value in the message of an exception. It is refused at a type with a `toString` of its own.
def `Any.toString`[T](value: T): Unit = ()

// It follows the condition of a check whose message runs code, which the JVM does before it throws.
def `Predef.message`(): Boolean = true
