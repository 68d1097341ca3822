import quod.lang._
import quod.tasks._

// Every customer has a thread, and there are two seats. Another thread can run between the test and the sale.
object Seats {
  var free = 2

  def book(): Unit = {
    if (free > 0) free -= 1
    assert(free >= 0)
  }

  def listen(): Unit = {
    async(book(), in = new Buffer)
    if (nondet()) async(listen())
  }

  def main(): Unit = async(listen())
}
