// The infinite stream of squares. Reaching the n-th takes linear time, and revisiting it allocates nothing.
import quod.lang._

object Squares {
  private case class Stream(head: BigInt, rest: () => Stream) {
    lazy val tail: Stream = rest()
  }

  private def from(k: BigInt): Stream = Stream(k * k, () => from(k + 1))

  private def forced(s: Stream, n: BigInt): Boolean = n <= 0 || cached(s.tail) && forced(s.tail*, n - 1)

  private def nth(s: Stream, n: BigInt): BigInt = {
    require(n >= 0)
    if (n == 0) s.head else nth(s.tail, n - 1)
  } ensuring (_ => steps <= ? * n + ?)

  private def revisit(s: Stream, n: BigInt): BigInt = {
    require(n >= 0 && forced(s, n))
    if (n == 0) s.head else revisit(s.tail, n - 1)
  } ensuring (_ => alloc <= ?)

  def square(n: BigInt): BigInt = {
    require(n >= 0)
    nth(from(0), n)
  } ensuring (_ => steps <= ? * n + ?)
}
