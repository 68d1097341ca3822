// Any number of uploads go to a queue, and a counter says how many are under way.
import quod.lang._
import quod.tasks._

object UploadsFixed {
  val network = new Queue
  var underWay: BigInt = 0

  def finish(): Unit = atomic {
    assert(underWay > 0)
    underWay -= 1
  }

  def user(): Unit = {
    atomic {
      underWay += 1
      async(finish(), network)
    }
    if (nondet()) async(user())
  }

  def main(): Unit = async(user())
}
