// Merge sort takes time n log n. quod infers that `merge` and `sort` keep the number of items.
import quod.lang._

object MergeSort {
  // The logarithm, rounded up.
  @monotonic
  def levels(n: BigInt): BigInt = if (n <= 1) BigInt(0) else 1 + levels(n - n / 2)

  def merge(a: List[BigInt], b: List[BigInt]): List[BigInt] = ((a, b) match {
    case (x :: xs, y :: ys) => if (x <= y) x :: merge(xs, b) else y :: merge(a, ys)
    case (_ :: _, _)        => a
    case _                  => b
  }) ensuring (_ => steps <= ? * (a.size + b.size) + ?)

  def sort(items: List[BigInt]): List[BigInt] = {
    val n = items.size
    if (n <= 1) items else merge(sort(items.take(n / 2)), sort(items.drop(n / 2)))
  } ensuring (_ => steps <= ? * (items.size * levels(items.size)) + ? * items.size + ?)
}
