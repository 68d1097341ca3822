import quod.lang._
import quod.random._

// Five protocols with finitely many states, after the models of the PRISM benchmark suite.
object Protocols {
  // Bounded retransmission: a file fails if one of its frames gets no acknowledgement within so many repeats.
  def transfer(frames: Int, repeats: Int): Unit = {
    var acknowledged = 0
    var left = repeats
    while (acknowledged < frames) {
      if (flip(0.98) && flip(0.99)) { acknowledged += 1; left = repeats }
      else { assert(left > 0); left -= 1 }
    }
  }

  // Crowds: a message takes a random walk among the members, and a corrupt one notes who passed it on.
  // Anonymity fails if they note the sender, member 0, twice.
  def crowds(messages: Int, members: Int): Unit = {
    val noted = new Array[Int](members)
    for (message <- 1 to messages) {
      var holder = 0
      var isOnItsWay = true
      while (isOnItsWay) {
        if (flip(0.091)) { noted(holder) += 1; isOnItsWay = false }
        else { holder = uniformInt(0, members - 1); isOnItsWay = flip(0.8) }
      }
      assert(noted(0) <= 1)
    }
  }

  def nand(a: Boolean, b: Boolean): Boolean = if (flip(0.02)) a && b else !(a && b)

  // One stage of NAND multiplexing: each wire meets a random one from a copy of the bundle.
  def restore(wires: Int, stimulated: Int): Int = {
    var out = 0
    var inCopy = stimulated
    for (left <- wires to 1 by -1) {
      val other = uniformInt(1, left) <= inCopy
      if (other) inCopy -= 1
      if (nand(wires - left < stimulated, other)) out += 1
    }
    out
  }

  def multiplex(wires: Int, units: Int): Unit = {
    var stimulated = 0
    for (wire <- 1 to wires) if (nand(flip(0.9), flip(0.9))) stimulated += 1
    for (stage <- 1 to 2 * units) stimulated = restore(wires, stimulated)
    assert(stimulated * 10 < wires)
  }

  // Herman's ring: a process holds a token if its bit equals that of the one before it. All start with one.
  def ring(size: Int, rounds: Int): Unit = {
    var bits = 0
    def before(all: Int): Int = (all << 1 | all >> (size - 1)) & ((1 << size) - 1)
    for (round <- 1 to rounds) {
      var pending = before(bits)
      for (at <- 0 until size) {
        val own = 1 << at
        val bit = if (((bits ^ pending) & own) != 0) pending & own else if (flip(0.5)) own else 0
        bits = bits & ~own | bit
        pending &= ~own
      }
    }
    val tokens = ~(bits ^ before(bits)) & ((1 << size) - 1)
    assert((tokens & (tokens - 1)) == 0)
  }

  // The shared coin of Aspnes and Herlihy. The scheduler picks the next process, and tries to make them disagree.
  sealed trait Phase
  case object Tossing extends Phase
  case class Writing(change: Int) extends Phase
  case object Reading extends Phase
  case class Decided(heads: Boolean) extends Phase

  def coin(processes: Int, k: Int): Unit = {
    val phases = Array.fill[Phase](processes)(Tossing)
    var sum = 0
    var heads = 0
    var tails = 0
    while (heads + tails < processes) {
      // The scheduler counts only those that have not decided.
      var skipped = nondetInt(0, processes - heads - tails - 1)
      var p = -1
      while (skipped >= 0) {
        p += 1
        phases(p) match { case Decided(_) => (); case _ => skipped -= 1 }
      }
      phases(p) = phases(p) match {
        case Tossing => if (flip(0.5)) Writing(1) else Writing(-1)
        case Writing(change) => sum += change; Reading
        case _ if sum >= k * processes => heads += 1; Decided(true)
        case _ if sum <= -k * processes => tails += 1; Decided(false)
        case _ => Tossing
      }
    }
    assert(heads == 0 || tails == 0)
  }

  def smallTransfer(): Unit = transfer(16, 2)
  def largeTransfer(): Unit = transfer(4096, 10)
  def smallCrowd(): Unit = crowds(3, 5)
  def largeCrowd(): Unit = crowds(6, 15)
  def smallMultiplexer(): Unit = multiplex(10, 1)
  def largeMultiplexer(): Unit = multiplex(40, 3)
  def smallRing(): Unit = ring(7, 50)
  def largeRing(): Unit = ring(13, 200)
  def smallCoin(): Unit = coin(2, 2)
  def largeCoin(): Unit = coin(4, 8)
}
