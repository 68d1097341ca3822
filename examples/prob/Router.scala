import quod.lang._
import quod.random._

// A router picks one of two links. It cannot see the load, only a probe that is sometimes wrong.
object Router {
  def deliver(): Unit = {
    val load = uniformInt(0, 99)
    var warnings = 0
    if (load + uniformInt(-20, 20) > 60) warnings += 1
    val takesBackup = nondet()
    val delay = if (takesBackup) uniformInt(40, 80) else load
    assert(delay <= 70)
  }
}
