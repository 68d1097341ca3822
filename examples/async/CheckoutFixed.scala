import quod.lang._
import quod.tasks._

// The first click disables the button, without waiting for the charge.
object CheckoutFixed {
  var enabled = true
  var paid = false

  def charge(): Unit = {
    assert(!paid)
    paid = true
  }

  def click(): Unit =
    if (enabled) {
      enabled = false
      async(charge())
    }

  def user(): Unit = {
    async(click())
    if (nondet()) async(user())
  }

  def main(): Unit = async(user())
}
