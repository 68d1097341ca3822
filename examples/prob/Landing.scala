import quod.random._
import scala.math.{cos, sin, sqrt}

// A drone lands with errors in its position fix and its heading, while a gust pushes it east. Lengths are in metres.
object Landing {
  def miss(): Double = {
    val heading = normal(0.0, 0.05)
    val east = normal(0.0, 0.3) + 4 * sin(heading) + exponential(8.0)
    val north = normal(0.0, 0.3) + 4 * (1 - cos(heading))
    sqrt(east * east + north * north)
  }

  def onThePad(): Unit = assert(miss() <= 1.0)

  def insideTheFence(): Unit = assert(miss() <= 3.0)
}
