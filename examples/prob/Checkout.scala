import quod.random._

// Prices in cents. The total is an Int, so a large enough order wraps around.
object Checkout {
  def total(price: Int, quantity: Int, voucher: Int): Int = {
    val gross = price * quantity
    val tax = gross * 19 / 100
    gross + tax - voucher
  } ensuring (cents => cents >= 0)

  def instalment(cents: Int, months: Int): Int = cents / months

  // Nearly all orders are retail. One in ten thousand is wholesale.
  def anyOrder(): Int = {
    val quantity = oneOf(9999 -> uniformInt(1, 5), 1 -> uniformInt(6, 100))
    val voucher = if (flip(0.1)) 500 else 0
    val months = oneOf(999999 -> 3, 1 -> 0)
    instalment(total(uniformInt(199, 2000000), quantity, voucher), months)
  }

  // Every pair of indices in order, out of 2^64.
  def midpoint(low: Int, high: Int): Unit = {
    require(0 <= low && low <= high)
    val middle = (low + high) / 2
    assert(low <= middle && middle <= high)
  }
}
