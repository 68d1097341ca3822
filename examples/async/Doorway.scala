import quod.tasks._

// Two robots meet in a doorway. Each steps aside if the other is in its way, and looks again.
object Doorway {
  var aLeft = true
  var bLeft = true

  def a(): Unit =
    if (aLeft == bLeft) {
      async(moveA())
    }

  def b(): Unit =
    if (aLeft == bLeft) {
      async(moveB())
    }

  def moveA(): Unit = {
    aLeft = !aLeft
    async(a())
  }

  def moveB(): Unit = {
    bLeft = !bLeft
    async(b())
  }

  def main(): Unit = {
    async(a())
    async(b())
  }
}
