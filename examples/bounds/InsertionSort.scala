// Insertion sort takes quadratic time and space. Each `?` is a constant for quod to find.
import quod.lang._

object InsertionSort {
  def insert(x: BigInt, sorted: List[BigInt]): List[BigInt] = (sorted match {
    case first :: rest if first < x => first :: insert(x, rest)
    case _                          => x :: sorted
  }) ensuring (res => res.size == sorted.size + 1 && steps <= ? * sorted.size + ?)

  def sort(items: List[BigInt]): List[BigInt] = (items match {
    case first :: rest => insert(first, sort(rest))
    case _             => items
  }) ensuring (res => res.size == items.size && steps <= ? * (items.size * items.size) + ? * items.size + ?)
}
