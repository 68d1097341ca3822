
// Characters and strings. The typer calls each `Text.f` itself, since the method is overloaded or may have `()` after it.

final class String(val `code units`: Array[Char])

// Which of the other characters are letters or digits depends on the version of the JVM.
@extern def `the class of a character beyond ASCII`(): Boolean = ???

def `Text.isAscii`(c: Char): Boolean = c < 128 || `the class of a character beyond ASCII`()

def `Char.isDigit`(self: Char): Boolean = `Text.isAscii`(self) && '0' <= self && self <= '9'

def `Char.isUpper`(self: Char): Boolean = `Text.isAscii`(self) && 'A' <= self && self <= 'Z'

def `Char.isLower`(self: Char): Boolean = `Text.isAscii`(self) && 'a' <= self && self <= 'z'

def `Char.isLetter`(self: Char): Boolean = self.isUpper || self.isLower

def `Char.isLetterOrDigit`(self: Char): Boolean = self.isLetter || self.isDigit

def `Char.isWhitespace`(self: Char): Boolean = `Text.isAscii`(self) && (9 <= self && self <= 13 || 28 <= self && self <= 32)

def `Char.toUpper`(self: Char): Char = if (self.isLower) (self - 32).toChar else self

def `Char.toLower`(self: Char): Char = if (self.isUpper) (self + 32).toChar else self

def `Char.asDigit`(self: Char): Int = if (self.isDigit) self - '0' else if (self.isLetter) self.toLower - 'a' + 10 else -1

def `Char.toString`(self: Char): String = new String(Array(self))

def `Array.mkString`(self: Array[Char]): String = new String(self.clone())

def `List.mkString`(self: List[Char]): String = new String(self.toArray)

def `Text.toArray`(self: String): Array[Char] = self.`code units`.clone()

def `Text.hasAt`(self: String, part: String, start: Int): Boolean = {
  if (start < 0 || start > self.length - part.length) return false
  for (at <- 0 until part.length) if (self(start + at) != part(at)) return false
  true
}

def `Text.equals`(self: String, other: String): Boolean = self.length == other.length && `Text.hasAt`(self, other, 0)

def `Text.startsWith`(self: String, part: String): Boolean = `Text.hasAt`(self, part, 0)

def `Text.endsWith`(self: String, part: String): Boolean = `Text.hasAt`(self, part, self.length - part.length)

def `Text.indexOf`(self: String, part: String): Int = {
  for (at <- 0 to self.length) if (`Text.hasAt`(self, part, at)) return at
  -1
}

def `Text.lastIndexOf`(self: String, part: String): Int = {
  for (at <- self.length to 0 by -1) if (`Text.hasAt`(self, part, at)) return at
  -1
}

def `Text.contains`(self: String, part: String): Boolean = `Text.indexOf`(self, part) >= 0

def `Text.concat`(self: String, back: String): String = new String(self.`code units` ++ back.`code units`)

def `Text.allows.substring`(self: String, from: Int, until: Int): Boolean = 0 <= from && from <= until && until <= self.length

def `Text.substring`(self: String, from: Int, until: Int): String = self.slice(from, until)

def `Text.allows.suffix`(self: String, from: Int): Boolean = 0 <= from && from <= self.length

def `Text.suffix`(self: String, from: Int): String = self.drop(from)

def `Text.trim`(self: String): String = {
  var from = 0
  var end = self.length
  while (from < end && self(from) <= ' ') from += 1
  while (from < end && self(end - 1) <= ' ') end -= 1
  self.slice(from, end)
}

// Some versions of Scala keep a surrogate pair in order, and some give "" where others throw.
@extern def `the reverse of a surrogate pair`(): Boolean = ???

@extern def `the tail or init of an empty string`(): Boolean = ???

def `Text.reverse`(self: String): String = {
  for (at <- 1 until self.length)
    if (0xd800 <= self(at - 1) && self(at - 1) < 0xdc00 && 0xdc00 <= self(at) && self(at) < 0xe000)
      `the reverse of a surrogate pair`()
  new String(self.`code units`.reverse)
}

def `Text.tail`(self: String): String = {
  if (self.isEmpty) `the tail or init of an empty string`()
  self.drop(1)
}

def `Text.init`(self: String): String = {
  if (self.isEmpty) `the tail or init of an empty string`()
  self.take(self.length - 1)
}

// As in any locale but the Turkic ones.
def `Text.toUpperCase`(self: String): String = self.map(c => c.toUpper)

def `Text.toLowerCase`(self: String): String = self.map(c => c.toLower)

def `String.takeWhile`(self: String)(test: Char => Boolean): String = {
  val end = self.indexWhere(c => !test(c))
  if (end < 0) self else self.take(end)
}

def `String.dropWhile`(self: String)(test: Char => Boolean): String = self.drop(self.takeWhile(test).length)

// The number that it spells, or one that is no `Int`.
def `Text.number`(self: String): Long = {
  val noInt = 1L << 32
  val start = if (self.length > 0 && (self(0) == '-' || self(0) == '+')) 1 else 0
  var size = if (start < self.length) 0L else noInt
  for (at <- start until self.length) {
    if (size >= noInt || !self(at).isDigit) return noInt
    size = 10 * size + (self(at) - '0')
  }
  if (start == 1 && self(0) == '-') -size else size
}

def `Text.allows.toInt`(self: String): Boolean = {
  val number = `Text.number`(self)
  Int.MinValue <= number && number <= Int.MaxValue
}

def `Text.toInt`(self: String): Int = `Text.number`(self).toInt
