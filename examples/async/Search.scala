import quod.lang._
import quod.tasks._

// A search box looks up its text after each key. Clearing the box leaves the lookups behind.
object Search {
  var hasText = false

  def lookUp(): Unit = assert(hasText)

  def key(): Unit = {
    if (nondet()) {
      hasText = true
      async(lookUp())
    } else {
      hasText = false
    }
    async(key())
  }

  def main(): Unit = async(key())
}
