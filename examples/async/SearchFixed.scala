import quod.lang._
import quod.tasks._

// A search box looks up its text after each key. Each key first cancels the last lookup.
object SearchFixed {
  var hasText = false

  def lookUp(): Unit = assert(hasText)

  def key(): Unit = {
    cancel(lookUp())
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
