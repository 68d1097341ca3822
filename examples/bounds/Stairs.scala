// A dynamic program: the ways to climb n stairs, one or two at a time. With the table filled from below, each
// entry takes constant time.
import quod.lang._

object Stairs {
  // The cache invariant: the two entries that `ways(n)` needs are there.
  def ready(n: BigInt): Boolean = n >= 0 && (n < 2 || cached(ways(n - 1)) && cached(ways(n - 2)))

  @memoize
  def ways(n: BigInt): BigInt = {
    require(n >= 0)
    if (n < 2) BigInt(1) else ways(n - 1) + ways(n - 2)
  } ensuring (_ => !(ready(n) in inSt[BigInt]) || steps <= ?)

  def climb(n: BigInt): BigInt = {
    require(n >= 0)
    if (n > 0) climb(n - 1)
    ways(n)
  } ensuring (_ => cached(ways(n)) && ready(n + 1) && steps <= ? * n + ?)
}
