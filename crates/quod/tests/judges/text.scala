// Each function is run on every string of up to three characters from `First` to `Last`.
object Text {
  def number(s: String): Unit = assert(s.toInt % 7 != -1)
  def edges(s: String): Unit = assert((s + "214748364").substring(1).toInt < ("-214748364" + s.take(1)).toInt * -1)
  def slices(s: String): Unit = assert(s.substring(s.indexOf('0'), s.lastIndexOf("1") + 1).length != 1)
  def searches(s: String): Unit = assert(s.startsWith("+") != s.endsWith("9") || s.contains("-.") || s.indexOf("") > 0)
  def copies(s: String): Unit = {
    val units = s.toCharArray
    units(0) = '5'
    assert(units.mkString != s && s.reverse != s.drop(1) :+ s.head)
  }
  def classes(s: String): Unit = {
    val t = s.map(c => (c * 5 % 128).toChar)
    assert(t.count(_.isLetterOrDigit) + t.count(_.isWhitespace) + t.trim.length != 4 + t.toUpperCase.count(_.isUpper))
  }
  def digits(s: String): Unit = assert(s.map(c => (c + 50).toChar.asDigit).sum % 3 != 0 || s.takeWhile(_.isDigit).isEmpty())
  def bytes(s: String): Unit = {
    var sum: Byte = -100
    for (c <- s) sum = (sum * 3 + c).toByte
    assert(sum > Byte.MinValue / 2 && (sum >>> 28) + (sum & 0xff) != 200 && sum.toChar < 65500 || ~sum == 'd')
  }
  def cases(s: String): Unit = s.charAt(1) match {
    case '+' | '-' => assert(s.last - '0' > 3)
    case 48 => assert(s(0).toString + '\n' == "\t0\n".tail)
    case c => assert((c * 1500.5).toChar > '\u4000' || s.sorted == s.filter(_ != '\''))
  }

  val First = 43
  val Last = 57
}
