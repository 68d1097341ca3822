import quod.random._
import scala.math.max

// A server clears two requests a tick, and up to three arrive.
object Backlog {
  val Capacity = 12

  def after(ticks: Int): Int = {
    var waiting = 0
    for (tick <- 1 to ticks) {
      waiting = max(0, waiting + uniformInt(0, 3) - 2)
      assert(waiting <= Capacity)
    }
    waiting
  }

  def fiveTicks(): Int = after(5)

  def fortyTicks(): Int = after(40)

  // Sends until a packet gets through, and must not need more than five tries.
  def resend(): Unit = {
    var tries = 1
    while (flip(0.2)) tries += 1
    assert(tries <= 5)
  }
}
