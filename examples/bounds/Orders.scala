// Ordinary Scala, with no contract. Try `quod bounds --infer`.
object Orders {
  case class Order(customer: Int, amount: BigInt)

  def total(orders: List[Order], customer: Int): BigInt =
    orders.filter(_.customer == customer).map(_.amount).sum

  def totals(orders: List[Order], customers: List[Int]): List[BigInt] =
    for (customer <- customers) yield total(orders, customer)

  def byCustomer(orders: List[Order]): List[Order] = orders.sortBy(_.customer)

  def position(sorted: Array[Int], customer: Int): Int = {
    var low = 0
    var high = sorted.length
    while (low < high) {
      val middle = low + (high - low) / 2
      if (sorted(middle) < customer) low = middle + 1 else high = middle
    }
    low
  }
}
