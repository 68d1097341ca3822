import quod.random._
import quod.tasks._

// A request and a refresh are posted together. The refresh empties the cache before it fills it again.
object Cache {
  var filled = true

  def refresh(): Unit = if (flip(0.3)) {
    filled = false
    async(refill())
  }

  def refill(): Unit = filled = true

  def request(): Unit = assert(filled || flip(0.99))

  def main(): Unit = {
    async(refresh())
    async(request())
  }
}
