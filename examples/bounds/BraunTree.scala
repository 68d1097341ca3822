// A Braun tree is as balanced as a tree can be: each left child has as many nodes as the right one, or one more.
// So adding an item takes time logarithmic in the size.
import quod.lang._

object BraunTree {
  sealed trait Tree
  case object Leaf extends Tree
  case class Node(left: Tree, item: BigInt, right: Tree) extends Tree

  def size(t: Tree): BigInt = t match {
    case Leaf                 => 0
    case Node(left, _, right) => size(left) + 1 + size(right)
  }

  def balanced(t: Tree): Boolean = t match {
    case Leaf => true
    case Node(left, _, right) =>
      size(right) <= size(left) && size(left) <= size(right) + 1 && balanced(left) && balanced(right)
  }

  // Keeps the least item at the root, as a heap does.
  def add(x: BigInt, t: Tree): Tree = {
    require(balanced(t))
    t match {
      case Leaf                    => Node(Leaf, x, Leaf)
      case Node(left, item, right) =>
        if (x < item) Node(add(item, right), x, left) else Node(add(x, right), item, left)
    }
  } ensuring (res => balanced(res) && size(res) == size(t) + 1 && steps <= ? * log2(size(t) + 1) + ?)
}
