import quod.lang._
import quod.tasks._

// A shop charges a card when the user clicks "Pay". The user may click any number of times.
object Checkout {
  var paid = false

  def charge(): Unit = {
    assert(!paid)
    paid = true
  }

  def click(): Unit =
    if (!paid) async(charge())

  def user(): Unit = {
    async(click())
    if (nondet()) async(user())
  }

  def main(): Unit = async(user())
}
