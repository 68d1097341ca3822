// The names that quod gives a program, defined for scalac. See docs/scala.md.
package quod

import scala.annotation.{StaticAnnotation, tailrec}
import scala.collection.mutable.ArrayBuffer
import scala.language.experimental.macros
import scala.language.implicitConversions
import scala.reflect.macros.blackbox
import scala.util.Random
import scala.util.control.ControlThrowable

package object lang {
  implicit lazy val postfixOps: scala.languageFeature.postfixOps = scala.language.postfixOps

  // Contracts. A word that has no value on the JVM ends the contract that it stands in, which then counts as met.

  private object NoValue extends ControlThrowable {
    override def getMessage: String = "costs, holes, caches and closure tests have a value only for quod"
  }

  private def met(condition: => Boolean): Boolean = try condition catch { case NoValue => true }

  def require(condition: => Boolean): Unit = Predef.require(met(condition))
  def require(condition: => Boolean, message: => Any): Unit = Predef.require(met(condition), message)
  def assert(condition: => Boolean): Unit = Predef.assert(met(condition))
  def assert(condition: => Boolean, message: => Any): Unit = Predef.assert(met(condition), message)
  def check(condition: => Boolean): Boolean = { assert(condition); true }
  def check(condition: => Boolean, message: => Any): Boolean = { assert(condition, message); true }
  def trivial: Boolean = true
  def decreases(measure: => Any): Unit = ()

  // It hides Predef's class of the same name.
  implicit class Ensuring[A](result: A) {
    def ensuring(condition: A => Boolean): A = { assert(condition(result), "postcondition"); result }
    def ensuring(condition: => Boolean): A = { assert(condition, "postcondition"); result }
  }

  implicit class Claim(claim: => Boolean) {
    def holds: Boolean = check(claim)
    def ==>(consequence: => Boolean): Boolean = !claim || consequence
    def because(reason: => Boolean): Boolean = reason && claim
  }

  // Resources and templates.

  def steps: BigInt = throw NoValue
  def steps(call: => Any): BigInt = throw NoValue
  def time: BigInt = throw NoValue
  def time(call: => Any): BigInt = throw NoValue
  def alloc: BigInt = throw NoValue
  def alloc(call: => Any): BigInt = throw NoValue
  def depth: BigInt = throw NoValue
  def depth(call: => Any): BigInt = throw NoValue
  def stack: BigInt = throw NoValue
  def stack(call: => Any): BigInt = throw NoValue
  def rec: BigInt = throw NoValue
  def rec(call: => Any): BigInt = throw NoValue
  def tpr: BigInt = throw NoValue
  def ticks: BigInt = throw NoValue
  def ticks(call: => Any): BigInt = throw NoValue
  def tick(amount: BigInt): Unit = ()

  def ? : BigInt = throw NoValue
  def ?(index: Int): BigInt = throw NoValue
  def tmpl(template: BigInt => Boolean): Boolean = throw NoValue
  def tmpl(template: (BigInt, BigInt) => Boolean): Boolean = throw NoValue
  def tmpl(template: (BigInt, BigInt, BigInt) => Boolean): Boolean = throw NoValue
  def tmpl(template: (BigInt, BigInt, BigInt, BigInt) => Boolean): Boolean = throw NoValue
  def tmpl(template: (BigInt, BigInt, BigInt, BigInt, BigInt) => Boolean): Boolean = throw NoValue

  // Caches and closures.

  final class Fun[T] private ()
  object Fun { def apply[T](call: => T): Fun[T] = throw NoValue }

  def cached(call: => Any): Boolean = throw NoValue
  def inSt[T]: Set[Fun[T]] = throw NoValue
  def outSt[T]: Set[Fun[T]] = throw NoValue
  def inState[T]: Set[Fun[T]] = throw NoValue
  def outState[T]: Set[Fun[T]] = throw NoValue
  def lift[T](value: => T): () => T = () => value

  implicit class Specified[V](value: => V) {
    def * : V = value
    def in[T](cache: Set[Fun[T]]): V = throw NoValue
    def withState[T](cache: Set[Fun[T]]): V = throw NoValue
    def is(closure: V): Boolean = throw NoValue
    def fmatch[A, R](cases: A => R): R = throw NoValue
    def fmatch[A, B, R](cases: (A, B) => R): R = throw NoValue
    def fmatch[A, B, C, R](cases: (A, B, C) => R): R = throw NoValue
    def fmatch[A, B, C, D, R](cases: (A, B, C, D) => R): R = throw NoValue
  }

  // Nondeterminism. `assume` is Predef's.

  def nondet(): Boolean = Random.nextBoolean()
  def nondetInt(lo: Int, hi: Int): Int = random.uniformInt(lo, hi)

  // Arithmetic.

  def max(x: BigInt, y: BigInt): BigInt = x.max(y)
  def max(x: Int, y: Int): Int = math.max(x, y)
  def max(x: Long, y: Long): Long = math.max(x, y)
  def max(x: Float, y: Float): Float = math.max(x, y)
  def max(x: Double, y: Double): Double = math.max(x, y)
  def min(x: BigInt, y: BigInt): BigInt = x.min(y)
  def min(x: Int, y: Int): Int = math.min(x, y)
  def min(x: Long, y: Long): Long = math.min(x, y)
  def min(x: Float, y: Float): Float = math.min(x, y)
  def min(x: Double, y: Double): Double = math.min(x, y)
  def abs(x: BigInt): BigInt = x.abs
  def abs(x: Int): Int = math.abs(x)
  def abs(x: Long): Long = math.abs(x)
  def abs(x: Float): Float = math.abs(x)
  def abs(x: Double): Double = math.abs(x)
  def log2(x: BigInt): BigInt = if (x <= 1) 0 else x.bitLength - 1
  def pow2(x: BigInt): BigInt = if (x <= 0) 1 else BigInt(1) << x.bigInteger.intValueExact

  implicit class ToBigInt[N](x: N)(implicit widen: N => BigInt) {
    def toBigInt: BigInt = widen(x)
  }

  // Boxed numbers are compared by reference first, which would let a NaN equal itself.
  private[lang] def same(a: Any, b: Any): Boolean = a match {
    case x: Double if x.isNaN => false
    case x: Float if x.isNaN  => false
    case _                    => a == b
  }

  // Lemmas on `++`, which quod proves.

  def appendAssoc[T](a: List[T], b: List[T], c: List[T]): Boolean = true
  def appendIndex[T](a: List[T], b: List[T], i: BigInt): Boolean = lemma(0 <= i && i < a.size + b.size)
  def appendUpdate[T](a: List[T], b: List[T], i: BigInt, y: T): Boolean = lemma(0 <= i && i < a.size + b.size)
  def appendInsert[T](a: List[T], b: List[T], i: BigInt, y: T): Boolean = lemma(0 <= i && i <= a.size + b.size)
  def appendTakeDrop[T](a: List[T], b: List[T], n: BigInt): Boolean = true

  private def lemma(precondition: Boolean): Boolean = { require(precondition); true }
}

package lang {
  class axiom extends StaticAnnotation
  class compose extends StaticAnnotation
  class extern extends StaticAnnotation
  class finite extends StaticAnnotation
  class ignore extends StaticAnnotation
  class induct extends StaticAnnotation
  class invisibleBody extends StaticAnnotation
  class invstate extends StaticAnnotation
  class library extends StaticAnnotation
  class memoize extends StaticAnnotation
  class monotonic extends StaticAnnotation
  class traceInduct extends StaticAnnotation
  class usePost extends StaticAnnotation

  sealed abstract class Option[+T] extends Product with Serializable {
    def isEmpty: Boolean = this == None
    def isDefined: Boolean = !isEmpty
    def nonEmpty: Boolean = !isEmpty
    def get: T = this match {
      case Some(value) => value
      case _           => throw new NoSuchElementException("None.get")
    }
    def getOrElse[U >: T](default: => U): U = if (isEmpty) default else get
    def map[R](f: T => R): Option[R] = if (isEmpty) None else Some(f(get))
    def flatMap[R](f: T => Option[R]): Option[R] = if (isEmpty) None else f(get)
    def exists(test: T => Boolean): Boolean = isDefined && test(get)
    def contains(wanted: Any): Boolean = exists(same(_, wanted))
  }

  final case class Some[+T](v: T) extends Option[T]

  // Both `None` and `None[T]()` work, as values and as patterns. So do `Nil` and `Nil[T]()`.
  case object None extends Option[Nothing] {
    def apply[T](): Option[T] = this
    def unapply(option: Option[Any]): Boolean = option.isEmpty
  }

  // Sizes and indices are BigInts. The work is done on Scala's own list, so that no method needs a deep stack.
  sealed abstract class List[+T] extends Product with Serializable {
    def toScala: scala.List[T] = foldLeft(scala.List.empty[T])((done, item) => item :: done).reverse

    def isEmpty: Boolean = this eq Nil
    def nonEmpty: Boolean = !isEmpty
    def size: BigInt = foldLeft(0L)((count, _) => count + 1)
    def length: BigInt = size
    def head: T = cell.h
    def tail: List[T] = cell.t
    def headOption: Option[T] = if (isEmpty) None else Some(head)
    def last: T = toScala.last
    def apply(index: BigInt): T = { Predef.require(index >= 0); drop(index).head }
    def ::[U >: T](item: U): List[U] = Cons(item, this)
    def ++[U >: T](back: List[U]): List[U] = reverse.reverseOnto(back)
    def :::[U >: T](front: List[U]): List[U] = front ++ this
    def :+[U >: T](item: U): List[U] = this ++ List(item)
    def +:[U >: T](item: U): List[U] = Cons(item, this)
    def reverseOnto[U >: T](done: List[U]): List[U] = foldLeft(done)((rest, item) => Cons(item, rest))
    def reverse: List[T] = reverseOnto(Nil)
    def take(count: BigInt): List[T] = List(toScala.take(count.max(0).min(Int.MaxValue).toInt): _*)
    @tailrec final def drop(count: BigInt): List[T] = if (count <= 0 || isEmpty) this else tail.drop(count - 1)
    def splitAt(count: BigInt): (List[T], List[T]) = (take(count), drop(count))
    def zip[R](others: List[R]): List[(T, R)] = List(toScala.zip(others.toScala): _*)
    def updated[U >: T](index: BigInt, item: U): List[U] = {
      Predef.require(0 <= index && index < size)
      take(index) ++ Cons(item, drop(index + 1))
    }
    def insertAt[U >: T](index: BigInt, item: U): List[U] = {
      Predef.require(0 <= index && index <= size)
      take(index) ++ Cons(item, drop(index))
    }
    def contains(wanted: Any): Boolean = exists(same(_, wanted))
    def map[R](f: T => R): List[R] = List(toScala.map(f): _*)
    def flatMap[R](f: T => List[R]): List[R] = List(toScala.flatMap(f(_).toScala): _*)
    def filter(keep: T => Boolean): List[T] = List(toScala.filter(keep): _*)
    def partition(test: T => Boolean): (List[T], List[T]) = {
      val (yes, no) = toScala.partition(test)
      (List(yes: _*), List(no: _*))
    }
    def forall(test: T => Boolean): Boolean = toScala.forall(test)
    def exists(test: T => Boolean): Boolean = toScala.exists(test)
    @tailrec final def foldLeft[R](start: R)(add: (R, T) => R): R =
      if (isEmpty) start else tail.foldLeft(add(start, head))(add)
    def foldRight[R](end: R)(add: (T, R) => R): R = reverse.foldLeft(end)((done, item) => add(item, done))

    private def cell: Cons[T] = this match {
      case Cons(first, rest) => Cons(first, rest)
      case _                 => throw new NoSuchElementException("the list is empty")
    }
  }

  final case class Cons[+T](h: T, t: List[T]) extends List[T]

  case object Nil extends List[Nothing] {
    def apply[T](): List[T] = this
    def unapply(list: List[Any]): Boolean = list.isEmpty
  }

  object List {
    def empty[T]: List[T] = Nil
    def apply[T](items: T*): List[T] = items.reverse.foldLeft(empty[T])((rest, item) => Cons(item, rest))
    def unapplySeq[T](list: List[T]): scala.Some[Seq[T]] = scala.Some(list.toScala)
  }

  object :: {
    def unapply[T](cell: Cons[T]): scala.Some[(T, List[T])] = scala.Some((cell.h, cell.t))
  }
}

// Draws come from scala.util.Random, so Random.setSeed repeats a run.
package object random {
  def uniformInt(lo: Int, hi: Int): Int = (lo + below(BigInt(hi) - lo + 1)).toInt
  def uniform(lo: Double, hi: Double): Double = lo + (hi - lo) * Random.nextDouble()
  def normal(mean: Double, sd: Double): Double = mean + sd * Random.nextGaussian()
  def exponential(rate: Double): Double = -math.log1p(-Random.nextDouble()) / rate
  def flip(p: Double): Boolean = Random.nextDouble() < p

  // By rejection, from a proposal that suits the interval (Robert, Statistics and Computing, 1995).
  def truncatedNormal(mean: Double, sd: Double, lo: Double, hi: Double): Double = {
    require(sd > 0 && lo < hi)
    @tailrec def standard(from: Double, to: Double): Double = {
      val nearest = math.max(from, 0.0)
      val (x, keep) =
        if (to - from <= 1 / math.max(from, 1.0)) {
          val x = uniform(from, to)
          (x, math.exp((nearest * nearest - x * x) / 2))
        } else if (from > 1) {
          val x = from + exponential(from)
          (x, math.exp(-(x - from) * (x - from) / 2))
        } else (Random.nextGaussian(), 1.0)
      if (from <= x && x <= to && flip(keep)) x else standard(from, to)
    }
    val (from, to) = ((lo - mean) / sd, (hi - mean) / sd)
    mean + sd * (if (to <= 0) -standard(-to, -from) else standard(from, to))
  }

  def oneOf[T](choices: (Int, T)*): T = {
    require(choices.forall(_._1 >= 0))
    val ends = choices.scanLeft(BigInt(0))(_ + _._1).tail
    val drawn = below(ends.last)
    choices(ends.indexWhere(drawn < _))._2
  }

  @tailrec private def below(limit: BigInt): BigInt = {
    require(limit > 0)
    val drawn = BigInt(limit.bitLength, Random)
    if (drawn < limit) drawn else below(limit)
  }
}

package random {
  class maxNodes(n: Int) extends StaticAnnotation
}

// One thread runs every buffer's tasks, each to its end, in a random order.
package object tasks {
  private case class Task(call: Call, in: Buffer, on: Set[Event])

  private val pending = ArrayBuffer.empty[Task]
  private var current = new Buffer

  def currentBuffer: Buffer = current
  def atomic(body: => Unit): Unit = body
  def async(call: Call, in: Buffer = currentBuffer, on: Set[Event] = Set()): Unit = pending += Task(call, in, on)

  def cancel(call: Call, in: Buffer = currentBuffer): Unit = {
    val kept = pending.filterNot(task => task.call == call && task.in == in)
    pending.clear()
    pending ++= kept
  }

  // Runs `main`, then tasks until none is ready or `limit` have run. Returns how many have.
  def runTasks(main: => Unit, limit: Long = Long.MaxValue): Long = {
    @tailrec def from(done: Long): Long = {
      val awake = pending.indices.filter(index => pending(index).on.isEmpty || pending(index).on.exists(_.fired))
      val ready = awake.filter { index =>
        val in = pending(index).in
        !in.isInstanceOf[Queue] || awake.find(pending(_).in == in).contains(index)
      }
      if (ready.isEmpty || done >= limit) done
      else {
        val task = pending.remove(ready(Random.nextInt(ready.size)))
        current = task.in
        task.call.run()
        from(done + 1)
      }
    }
    pending.clear()
    current = new Buffer
    main
    from(0)
  }
}

package tasks {
  class Buffer
  class Queue extends Buffer

  // `runTasks` has one thread, so a task cannot wait there for another to release it.
  class Lock {
    private var held = false
    def acquire(): Unit = if (held) throw new IllegalStateException("the lock is held") else held = true
    def release(): Unit = held = false
  }

  class Event {
    private[tasks] var fired = false
    def sync(): Unit = fired = true
  }

  // Calls are equal if their methods and arguments are.
  final case class Call(method: String, arguments: List[Any])(val run: () => Unit)

  // `async(h(x))` reads `x` now and calls `h` later, which a by-name parameter cannot do.
  object Call {
    implicit def capture(call: Unit): Call = macro split

    def split(c: blackbox.Context)(call: c.Tree): c.Tree = {
      import c.universe._
      val q"$method(...$lists)" = call
      val isCall = method.symbol != null && method.symbol.isMethod && !method.symbol.asMethod.isSetter
      if (!isCall) return q"_root_.quod.tasks.Call(${call.pos.toString}, _root_.scala.Nil)(() => ${c.untypecheck(call)})"
      val names = lists.map(_.map(_ => TermName(c.freshName("argument"))))
      val values = names.flatten.zip(lists.flatten).map { case (name, value) => q"val $name = ${c.untypecheck(value)}" }
      val identity = method.symbol.fullName + method.symbol.typeSignature
      val later = q"() => ${c.untypecheck(method)}(...${names.map(_.map(Ident(_)))})"
      q"{ ..$values; _root_.quod.tasks.Call($identity, _root_.scala.List[Any](..${names.flatten}))($later) }"
    }
  }
}
