import quod.random._
import scala.math._

// Likely and rare events on continuous draws, for the benchmark beside plain Monte Carlo.
object Events {
  def square(x: Double): Double = x * x
  def side(): Double = uniform(-1.0, 1.0)

  def ellipsoid(): Unit = assert(square(side()) + 2 * square(side()) + 3 * square(side()) > 1)
  def ring(): Unit = assert(square(sqrt(square(side()) + square(side())) - 0.7) + square(side()) > 0.04)
  def funnel(): Unit = assert(sqrt(square(side()) + square(side())) > 0.3 * side())
  def wave(): Unit = assert(sin(6 * side()) * exp(side()) < 1 + square(side()))
  def stress(): Unit = assert(square(normal(0, 1)) + exponential(2) < 5)
  def twoStages(): Unit = assert(exponential(1) * exponential(3) < 3)
  def sixErrors(): Unit = {
    var energy = 0.0
    for (i <- 1 to 6) energy += square(normal(0, 1))
    assert(energy < 14)
  }

  def smallTarget(): Unit = assert(square(side() - 0.5) + square(side()) + square(side()) > 0.003)
  def longDrift(): Unit = assert(normal(0, 1) + normal(0, 2) + normal(0, 2) < 18)
  def twoSurges(): Unit = assert(normal(0, 1) * normal(0, 1) < 18)
}
