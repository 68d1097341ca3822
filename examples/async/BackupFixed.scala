import quod.lang._
import quod.tasks._

// Each night a job copies a file, checks the copy, and deletes the original after the check.
object BackupFixed {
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
    async(delete(), on = Set(verified))
  }

  def main(): Unit = async(night())
}
