import quod.random._

// Over all min-heaps of up to five nodes with keys from 1 to 1000: is the second smallest key on the left?
object Heap {
  sealed trait Tree
  case object Empty extends Tree
  case class Node(key: Int, left: Tree, right: Tree) extends Tree

  def isHeap(tree: Tree, least: Int): Boolean = tree match {
    case Empty => true
    case Node(key, left, right) => least <= key && key <= 1000 && isHeap(left, key) && isHeap(right, key)
  }

  def leansLeft(@maxNodes(5) heap: Tree): Unit = {
    require(isHeap(heap, 1))
    heap match {
      case Node(_, Node(left, _, _), Node(right, _, _)) => assert(left <= right)
      case _ => ()
    }
  }
}
