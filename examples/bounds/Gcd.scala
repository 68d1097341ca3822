// Euclid's algorithm takes logarithmic time, since a remainder is at most half of the dividend.
import quod.lang._

object Gcd {
  def gcd(a: BigInt, b: BigInt): BigInt = {
    require(a >= b && b >= 0)
    if (b == 0) a else gcd(b, a % b)
  } ensuring (_ => rec <= ? * (log2(2 * a) + log2(2 * b)) + ? && steps <= ? * (log2(2 * a) + log2(2 * b)) + ?)

  def power(base: BigInt, exponent: BigInt): BigInt = {
    require(exponent >= 0)
    if (exponent <= 1) (if (exponent == 0) BigInt(1) else base)
    else if (exponent % 2 == 0) power(base * base, exponent / 2)
    else base * power(base * base, exponent / 2)
  } ensuring (_ => steps <= ? * log2(exponent) + ?)
}
