// A lazy selection sort finds the k-th least item in time k * n, without sorting the rest.
import quod.lang._

object KthMinimum {
  private sealed trait Sorted
  private case object Done extends Sorted
  private case class Next(item: BigInt, later: () => Sorted) extends Sorted {
    lazy val rest: Sorted = later()
  }

  // Gives the least of `least` and `items`, and all the others.
  private def select(least: BigInt, items: List[BigInt]): (BigInt, List[BigInt]) = (items match {
    case first :: others =>
      val (found, left) = select(if (first < least) first else least, others)
      (found, (if (first < least) least else first) :: left)
    case _ => (least, items)
  }) ensuring (res => res._2.size == items.size && steps <= ? * items.size + ?)

  // How many items are still to be sorted, read off the closure without running it.
  private def waiting(s: Sorted): BigInt = s match {
    case Next(_, later) => later fmatch[List[BigInt], BigInt] {
      case items if later.is(() => sort(items)) => items.size
      case _                                    => BigInt(0)
    }
    case Done => 0
  }

  private def sort(items: List[BigInt]): Sorted = (items match {
    case first :: others =>
      val (least, left) = select(first, others)
      Next(least, () => sort(left))
    case _ => Done
  }) ensuring (res => waiting(res) <= items.size && steps <= ? * items.size + ?)

  private def skip(s: Sorted, k: BigInt): Option[BigInt] = {
    require(k >= 0)
    s match {
      case next: Next => if (k == 0) Some(next.item) else skip(next.rest, k - 1)
      case Done       => None[BigInt]()
    }
  } ensuring (_ => steps <= ? * (k * waiting(s)) + ? * k + ?)

  def kth(items: List[BigInt], k: BigInt): Option[BigInt] = {
    require(k >= 0)
    skip(sort(items), k)
  } ensuring (_ => steps <= ? * (k * items.size) + ? * items.size + ? * k + ?)
}
