import quod.lang._
import quod.tasks._

// Every customer has a thread, and there are two seats. The test and the sale are one step.
object SeatsFixed {
  var free = 2

  def book(): Unit = {
    atomic {
      if (free > 0) free -= 1
    }
    assert(free >= 0)
  }

  def listen(): Unit = {
    async(book(), in = new Buffer)
    if (nondet()) async(listen())
  }

  def main(): Unit = async(listen())
}
