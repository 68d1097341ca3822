import quod.lang._
import quod.tasks._

// Each night a job copies a file, checks the copy, and deletes the original once either is done.
object Backup {
  var checked = false

  def copy(copied: Event): Unit = copied.sync()

  def check(verified: Event): Unit = {
    checked = true
    verified.sync()
  }

  def delete(): Unit = {
    assert(checked)
    async(night())
  }

  def night(): Unit = {
    val copied = new Event
    val verified = new Event
    checked = false
    async(copy(copied))
    async(check(verified), on = Set(copied))
    async(delete(), on = Set(copied, verified))
  }

  def main(): Unit = async(night())
}
