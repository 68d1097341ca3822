object Settings {
  // The value in a setting such as "port=80".
  def value(setting: String): Int = {
    require(setting.contains('='))
    setting.substring(setting.indexOf('=') + 1).toInt
  }

  // The value of a hexadecimal digit, which forgets the capitals.
  def hexDigit(c: Char): Int = {
    require(c < 128 && (c.isDigit || 'a' <= c.toLower && c.toLower <= 'f'))
    if (c.isDigit) c - '0' else c - 'a' + 10
  } ensuring (res => 0 <= res && res < 16)
}
