import quod.tasks._

// Only one robot steps aside. The other waits, which ends if the scheduler is fair.
object DoorwayFixed {
  var aLeft = true
  val bLeft = true

  def a(): Unit =
    if (aLeft == bLeft) async(moveA())

  def b(): Unit =
    if (aLeft == bLeft) async(b())

  def moveA(): Unit = {
    aLeft = !aLeft
    async(a())
  }

  def main(): Unit = {
    async(a())
    async(b())
  }
}
