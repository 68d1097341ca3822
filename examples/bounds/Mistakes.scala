// Three claims that are not proved, and what quod says about each.
import quod.lang._

object Mistakes {
  // The claim is false.
  def sumTo(n: BigInt): BigInt = {
    require(n >= 0)
    if (n == 0) n else n + sumTo(n - 1)
  } ensuring (_ => steps <= 4 * n + 10)

  // The cost follows the distance from `first`, which may be far below zero.
  def sumRange(first: BigInt, last: BigInt): BigInt = {
    require(first <= last)
    if (first == last) last
    else first + sumRange(first + 1, last)
  } ensuring (_ => steps <= ? * last + ?)

  // The sum can wrap around.
  def middle(low: Int, high: Int): Int = {
    require(0 <= low && low <= high)
    (low + high) / 2
  }
}
